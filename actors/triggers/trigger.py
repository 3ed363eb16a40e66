"""What every trigger has. A kind is a subclass of `TriggerSpec` in this package that fixes `kind`."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, TypeVar

from pydantic import Field, model_validator

from tagwright.actors.causes import Cause, root
from tagwright.actors.condition import TagCondition
from tagwright.actors.records.shape import clipped, pack_input
from tagwright.actors.steps.step import OnError, Steps
from tagwright.actors.workflow.run import Event, Run, Step
from tagwright.actors.workflow.state import WorkflowState
from tagwright.actors.workflow.ticket import Ticket, WhenBusy
from tagwright.runtime.actor import Actor
from tagwright.runtime.messages import FrozenMap, Message, pack, unpack
from tagwright.runtime.model import Flag, Kinds, Model
from tagwright.runtime.store import Table
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope

QueueLimit = Annotated[int, Field(ge=1, le=100_000)]
CLOCK = root("clock")


class TriggerSpec(Model):
    kind: str
    label: str = ""
    description: str = ""
    enabled: Flag = True
    on_error: OnError | None = None
    when_busy: WhenBusy = "queue"
    queue_limit: QueueLimit | None = None
    while_: TagCondition | None = Field(None, alias="while")
    steps: Steps | None = None

    @model_validator(mode="after")
    def _give_label(self) -> Self:
        self.label = self.label or self.kind
        return self

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "Trigger[Any]":
        """By default one that never fires."""
        return Trigger(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step | None:
        """A step that gives a run this trigger's variables, when no event of its own started that run."""
        return None

    def branches(self, scope: "Scope") -> Step | None:
        """Steps that follow the chain, but not for Run now."""
        return None


TRIGGER_KINDS = Kinds(TriggerSpec, "tagwright.actors.triggers")
S = TypeVar("S", bound=TriggerSpec)


def supply(run: Run, variables: Mapping[str, Any]) -> None:
    """For `by_hand`. What the run was given as parameters wins."""
    progress, (given, cause, packed_input) = run.progress, run.event
    if progress.parameters is None:  # Of several chains, the record has what the first began with.
        progress.parameters = given
        packed_input = pack({**unpack(packed_input), "input": clipped({**variables, **given})})
    run.event = (FrozenMap({**variables, **progress.parameters}), cause, packed_input)
    run.assign(run.event[0])


class Trigger(Actor, Generic[S]):
    def __init__(self, spec: S, workflow: "WorkflowActor", index: int, key: str) -> None:
        owner = workflow.path.removeprefix("workflow/")
        super().__init__(workflow.supervisor, f"trigger/{owner}/{index}")
        self.spec = spec
        self.plant = workflow.plant
        self.workflow = workflow
        self.target = workflow.mailbox
        self.key = key

    def fire(self, event: Event, ticket: Ticket | None = None) -> None:
        self.target.tell(("event", self.key, event, ticket and self.workflow.issue(ticket)))

    def fire_with(self, variables: Mapping[str, Any], cause: Cause = CLOCK, **fields: Any) -> None:
        """`fields` go to the top level of the run's record."""
        self.fire((FrozenMap(variables), cause, pack_input(variables, cause, **fields)))

    def on_receive(self, message: Message) -> Any:
        return None

    @property
    def saved(self) -> Table:
        """For state that outlives a restart, under the workflow's path and a space."""
        return self.plant.service(WorkflowState).of_triggers


class Subscribed(Trigger[S]):
    """A trigger that gets the messages of one topic."""

    @abstractmethod
    def topic(self) -> Topic: ...

    def on_start(self) -> None:
        self._topic = self.topic()
        self._topic.subscribe(self.mailbox)

    def on_stop(self) -> None:
        # During a restart the messages wait in the mailbox.
        if self.mailbox.state == "stopped":
            self._topic.unsubscribe(self.mailbox)
