"""`tagEdge`: fires once when a condition becomes true, and again only after the value has been back."""

from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal

from tagwright.actors.edge import Edge, EdgeWatch
from tagwright.actors.triggers.watching import Watching, WatchingSpec
from tagwright.actors.workflow.state import WorkflowState
from tagwright.actors.workflow.ticket import Ticket
from tagwright.runtime.messages import Message
from tagwright.runtime.store import Record, Table

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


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
        self._watch = EdgeWatch(self)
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
        self._watch.look_again(self.tag)

    def on_stop(self) -> None:
        super().on_stop()
        self._watch.stop()

    def on_receive(self, message: Message) -> None:
        state = self._state
        finding = self._watch.take(message, self.spec, armed=state.armed)
        if finding == "back":
            state.arm()
        elif finding is not None:
            state.store("due")
        if finding == "crossed":
            state.armed, state.crossing = False, _Crossing(state, self)
            self.fire(self._watch.latest, state.crossing)

    def left_s(self) -> float | None:
        return self._watch.left_s()

    def describe(self) -> dict[str, Any]:
        return {"armed": self._state.armed, "holding": self._watch.is_holding}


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
        if state.trigger is not self._trigger:
            # A save has dropped the run, and the new definition takes over.
            state.trigger.look_again()
