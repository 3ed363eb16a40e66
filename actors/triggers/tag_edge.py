"""`tagEdge`: fires once when a condition becomes true, and again only after the value has been back."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from tagwright.actors.causes import root
from tagwright.actors.condition import TagCondition
from tagwright.actors.triggers.watching import Watching, WatchingSpec
from tagwright.actors.workflow.run import Event
from tagwright.actors.workflow.ticket import Ticket
from tagwright.runtime.clock import Timer
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Milliseconds
from tagwright.runtime.store import Record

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

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "TagEdge":
        return TagEdge(self, workflow, index, key)


class TagEdge(Watching[TagEdgeSpec]):
    """Its stored state is nothing (armed), `due` (seen, but no run has dealt with it yet) or `handled`."""

    def on_start(self) -> None:
        super().on_start()
        spec = self.spec
        # By meaning and not by position, so that adding another trigger to the workflow fires nothing again.
        self._row = (
            f"{self.workflow.path} edge {spec.in_words()} {spec.for_ms} {spec.hysteresis} {spec.label}"
        )
        state = self.saved.get(self._row)
        self._armed = state != "handled"
        self._crossing: _Crossing | None = None
        self._timer: Timer | None = None
        self._latest: Event | None = None
        # A memory tag reports nothing at a start, nor does any tag when its workflow is resumed.
        if (number := self.tag.number(self.tag.sample)) is not None and (state == "due" or not self._armed):
            sample = self.tag.sample
            event = self.tag.event(sample, sample[0], False, sample[3] or root("restart"))
            self.mailbox.post(("update", number, event))

    def on_stop(self) -> None:
        super().on_stop()
        self._stop_timer()

    def on_receive(self, message: Message) -> None:
        match message:
            case ("update", number, event):
                self._look_at(number, event)
            case ("held",) if self._timer is not None:
                self._timer = None
                self._fire()

    def _look_at(self, number: float | None, event: Event) -> None:
        spec = self.spec
        if not self._armed:
            if number is not None and spec.is_back(number):
                self._armed, self._crossing = True, None
                self.saved.delete(self._row)
        elif not spec.holds_for(number):
            self._stop_timer()
            if number is not None:
                self.saved.delete(self._row)
        else:
            self._latest = event
            if self._timer is None:
                self.saved.put(self._row, "due")
                if spec.for_ms:
                    self._timer = self.remind(spec.for_ms / 1000, ("held",))
                else:
                    self._fire()

    def _fire(self) -> None:
        assert self._latest is not None
        self._armed, self._crossing = False, _Crossing(self)
        self.fire(self._latest, self._crossing)

    def settle(self, crossing: "_Crossing", handled: bool) -> None:
        """Not a message, so that the state is stored in one commit with the run's record."""
        if crossing is not self._crossing:
            return
        if not handled:
            self._armed = True
        elif self.workflow.spec is not None:
            self.saved.put(self._row, "handled")

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def describe(self) -> dict[str, Any]:
        return {"armed": self._armed, "holding": self._timer is not None}


class _Crossing(Ticket):
    def __init__(self, trigger: TagEdge) -> None:
        self._trigger = trigger

    def on_end(self, record: Record, handled: bool) -> None:
        self._trigger.settle(self, handled)
