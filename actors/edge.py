"""A condition that holds for a while and ends once the value is well back: for `tagEdge` and alarms."""

from typing import Literal

from pydantic import Field

from tagwright.actors.causes import root
from tagwright.actors.condition import TagCondition
from tagwright.actors.tag import TagActor
from tagwright.actors.workflow.run import Event
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Timer
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Milliseconds

Finding = Literal["holding", "crossed", "back"]


class Edge(TagCondition):
    for_ms: Milliseconds = 0
    hysteresis: float = Field(0, ge=0)

    def is_back(self, number: float) -> bool:
        """Whether the value has left the condition by the hysteresis."""
        distance = round(abs(number - self.threshold), 12)
        return not self.holds_for(number) and (self.operator == "!=" or distance >= self.hysteresis)

    def way_back(self) -> str:
        """The condition that re-arms an self."""
        path, threshold, gap = self.path, self.threshold, self.hysteresis
        if not gap or self.operator == "!=":
            opposite = {"=": "!=", "!=": "=", ">": "<=", "<": ">=", ">=": "<", "<=": ">"}[self.operator]
            return f"{path} {opposite} {threshold}"
        below, above = f"{path} <= {threshold - gap:.15g}", f"{path} >= {threshold + gap:.15g}"
        return {"=": f"{below} or {above}", ">": below, "<": above}[self.operator[0]]


class EdgeWatch:
    """Reads an actor's `("update", number, event)` and `("held", serial)` messages for it."""

    __slots__ = ("_actor", "_due_at", "_holds", "_timer", "latest")

    latest: Event
    """The update behind the last finding."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._timer: Timer | None = None
        self._holds = 0

    @property
    def is_holding(self) -> bool:
        """The condition is true, and `forMs` has not passed yet."""
        return self._timer is not None

    def left_s(self) -> float | None:
        """Of `forMs`, while it is holding."""
        return max(0, self._due_at - self._actor.clock.monotonic()) if self.is_holding else None

    def take(self, message: Message, edge: Edge, *, armed: bool) -> Finding | None:
        """An edge is armed until it has `crossed`, and again once it is `back`. Bad quality is neither."""
        if message[0] == "held":
            if not self.is_holding or message[1] != self._holds:
                return None
            self._timer = None
            return "crossed"
        _, number, self.latest = message
        if not armed:
            return "back" if number is not None and edge.is_back(number) else None
        if not edge.holds_for(number):
            self.stop()
            return None if number is None else "back"
        if not edge.for_ms:
            return "crossed"
        if self.is_holding:
            return None
        self._holds += 1
        self._due_at = self._actor.clock.monotonic() + edge.for_ms / 1000
        self._timer = self._actor.remind(edge.for_ms / 1000, ("held", self._holds))
        return "holding"

    def look_again(self, tag: TagActor) -> None:
        """A memory tag reports nothing at a start, nor does any tag when a definition is saved or resumed."""
        sample = tag.sample
        if (number := tag.number(sample)) is not None:
            event = tag.event(sample, sample[0], False, sample[3] or root("restart"))
            self._actor.mailbox.post(("update", number, event))

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
