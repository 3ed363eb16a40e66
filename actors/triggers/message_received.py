"""`messageReceived`: fires on a message of one name."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from pydantic import Field, ValidationInfo, field_validator

from tagwright.actors.mesh.origin import origin_in
from tagwright.actors.messaging import Messages
from tagwright.actors.plant.known import known
from tagwright.actors.triggers.trigger import Trigger, TriggerSpec
from tagwright.actors.workflow.run import Run
from tagwright.actors.workflow.scope import sequence
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


class MessageReceivedSpec(TriggerSpec):
    kind: Literal["messageReceived"]
    name: str = Field("", max_length=200, validate_default=True)
    when_busy: Literal["skip", "queue"] = "skip"

    @field_validator("name")
    @classmethod
    def _not_blank(cls, name: str, info: ValidationInfo) -> str:
        if not name.strip() and not known(info).draft:
            raise ValueError("give the name of the message to listen for")
        return name

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "MessageReceived":
        return MessageReceived(self, workflow, index, key)


class MessageReceived(Trigger[MessageReceivedSpec]):
    """Takes `("message", event, ticket number)` and `("refused", event, reason)`."""

    def on_start(self) -> None:
        self.plant.service(Messages).listen(self.spec.name, self)

    def on_stop(self) -> None:
        self.plant.service(Messages).leave(self.spec.name, self)

    def refusal(self) -> str | None:
        return self.workflow.backlog.refusal(self.key)

    def on_receive(self, message: Message) -> None:
        if message[0] == "refused":  # The sender has not counted it, so it must not run after all.
            self.workflow.skip(("event", self.key, message[1], None), message[2])
        else:
            key = self._key_for_peers() if "fromPeer" in message[1][0] else self.key
            self.target.tell(("event", key, *message[1:]))

    def _key_for_peers(self) -> str:
        """The same chain, after a line in the log that says where the message is from."""
        key, chains = f"{self.key}/from peer", self.workflow.chains
        if key not in chains and (chain := chains.get(self.key)) is not None:
            chains[key] = replace(chain, steps=sequence([_log_origin, chain.steps]))
        return key

    def on_dropped(self, message: Message, reason: str) -> None:
        number = message[2] if message[0] == "message" else None
        self.workflow.skip(("event", self.key, message[1], number), reason)


def _log_origin(run: Run) -> None:
    if (origin := origin_in(run.cause)) is not None:
        run.trail.append((" log", origin.sentence(run.variables["messageName"])))
