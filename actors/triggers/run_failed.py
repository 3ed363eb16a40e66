"""`runFailed`: fires when a run of another workflow, a handler, a job or an alarm fails."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator

from tagwright.actors.causes import links
from tagwright.actors.plant.known import id_from
from tagwright.actors.triggers.trigger import Subscribed, TriggerSpec, supply
from tagwright.actors.workflow.run import Step
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope

MAX_ESCALATIONS = 3

# All are always there, so that `{{ workflow or job }}` works.
_NOTHING_FAILED = dict.fromkeys(("workflow", "job", "handler", "alarm", "runId", "error"))


class RunFailedSpec(TriggerSpec):
    kind: Literal["runFailed"]
    of: Annotated[tuple[str, ...], BeforeValidator(lambda of: [of] if isinstance(of, str) else of)] = ()

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "RunFailed":
        return RunFailed(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step:
        return lambda run: supply(run, _NOTHING_FAILED)


class RunFailed(Subscribed[RunFailedSpec]):
    def on_start(self) -> None:
        super().on_start()
        self._wanted = {*self.spec.of, *map(id_from, self.spec.of)}

    def topic(self) -> Topic:
        return self.plant.runs.failures

    def on_receive(self, message: Message) -> None:
        _, owner, run_id, error, cause = message
        kind, _, name = owner.partition("/")
        if owner == self.workflow.path or (self._wanted and name not in self._wanted):
            return
        # Two notifiers that both fail would otherwise set each other off, and three would multiply.
        reacted = [link[1] for link in links(cause) if link[0].startswith("failure/")]
        if self.path not in reacted and len(reacted) < MAX_ESCALATIONS:
            variables = _NOTHING_FAILED | {kind: name, "runId": run_id, "error": error}
            self.fire_with(variables, (f"failure/{name}", self.path, cause[2], cause))
