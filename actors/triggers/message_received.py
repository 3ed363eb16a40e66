"""`messageReceived`: fires on a message of one name."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field, ValidationInfo, field_validator

from tagwright.actors.messaging import Messages
from tagwright.actors.plant.known import known
from tagwright.actors.triggers.trigger import Trigger, TriggerSpec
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
            self.target.tell(("event", self.key, *message[1:]))

    def on_dropped(self, message: Message, reason: str) -> None:
        number = message[2] if message[0] == "message" else None
        self.workflow.skip(("event", self.key, message[1], number), reason)
