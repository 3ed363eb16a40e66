"""`tagEdge`: fires once when a condition becomes true, and again only after the value has been back."""

from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tagwright.actors.causes import root
from tagwright.actors.condition import TagCondition
from tagwright.actors.triggers.watching import Watching, WatchingSpec
from tagwright.actors.workflow.run import Event
from tagwright.actors.workflow.state import WorkflowState
from tagwright.actors.workflow.ticket import Ticket
from tagwright.runtime.clock import Timer
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Milliseconds
from tagwright.runtime.store import Record, Table

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


class Edge(TagCondition):
    for_ms: Milliseconds = 0
    hysteresis: float = Field(0, ge=0)

    def is_back(self, number: float) -> bool:
        """Whether the value has left the condition by the hysteresis."""
        distance = round(abs(number - self.threshold), 12)
        return not self.holds_for(number) and (self.operator == "!=" or distance >= self.hysteresis)


class TagEdgeSpec(Edge, WatchingSpec):
    kind: Literal["tagEdge"]

    def meaning(self) -> str:
        return f"{self.in_words()} {self.for_ms} {self.hysteresis} {self.label}"

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "TagEdge":
        return TagEdge(self, workflow, index, key)


class TagEdge(Watching[TagEdgeSpec]):
    """Its stored state is nothing (armed), `due` (seen, but no run has dealt with it yet) or `handled`."""

    def on_start(self) -> None:
        super().on_start()
        row = self._row()
        self._state = state = self.plant.service(WorkflowState).own(
            self.workflow.path, row, lambda: _EdgeState(self.saved, row)
        )
        state.trigger = self
        self._timer: Timer | None = None
        self._holds = 0
        self._latest: Event | None = None
        if self.saved.get(row) is not None:
            self.look_again()

    def _row(self) -> str:
        """By meaning and not by position, so that adding another trigger to the workflow fires nothing."""
        assert self.workflow.spec is not None
        spec = self.spec
        earlier = takewhile(lambda each: each is not spec, self.workflow.spec.triggers)
        edges = (each for each in earlier if type(each) is TagEdgeSpec and each.path == spec.path)
        twins = sum(each.meaning() == spec.meaning() for each in edges)
        return f"{self.workflow.path} edge {spec.meaning()} {twins}"

    def look_again(self) -> None:
        """A memory tag reports nothing at a start, nor does any tag when its workflow is saved or resumed."""
        sample = self.tag.sample
        if (number := self.tag.number(sample)) is not None:
            event = self.tag.event(sample, sample[0], False, sample[3] or root("restart"))
            self.mailbox.post(("update", number, event))

    def on_stop(self) -> None:
        super().on_stop()
        self._stop_timer()

    def on_receive(self, message: Message) -> None:
        match message:
            case ("update", number, event):
                self._look_at(number, event)
            case ("held", hold) if self._timer is not None and hold == self._holds:
                self._timer = None
                self._fire()

    def _look_at(self, number: float | None, event: Event) -> None:
        spec, state = self.spec, self._state
        if not state.armed:
            if number is not None and spec.is_back(number):
                state.arm()
        elif not spec.holds_for(number):
            self._stop_timer()
            if number is not None:
                state.arm()
        else:
            self._latest = event
            if self._timer is None:
                state.store("due")
                if spec.for_ms:
                    self._holds += 1
                    self._timer = self.remind(spec.for_ms / 1000, ("held", self._holds))
                else:
                    self._fire()

    def _fire(self) -> None:
        assert self._latest is not None
        state = self._state
        state.armed, state.crossing = False, _Crossing(state, self)
        self.fire(self._latest, state.crossing)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def describe(self) -> dict[str, Any]:
        return {"armed": self._state.armed, "holding": self._timer is not None}


class _EdgeState:
    """It outlives its trigger, because the run for a crossing may outlast a pause or a save."""

    trigger: TagEdge

    def __init__(self, table: Table, row: str) -> None:
        self.store = partial(table.put, row)
        self._forget = partial(table.delete, row)
        self.armed = table.get(row) != "handled"
        self.crossing: _Crossing | None = None

    def arm(self) -> None:
        self.armed, self.crossing = True, None
        self._forget()


class _Crossing(Ticket):
    def __init__(self, state: _EdgeState, trigger: TagEdge) -> None:
        self._state = state
        self._trigger = trigger

    def on_end(self, record: Record, handled: bool) -> None:
        """Not a message, so that the state is stored in one commit with the run's record."""
        state = self._state
        if state.crossing is not self or self._trigger.workflow.spec is None:
            return
        if handled:
            return state.store("handled")
        state.armed = True
        if (
            state.trigger is not self._trigger
        ):  # A save has dropped the run, and the new definition takes over.
            state.trigger.look_again()
