"""The events that wait for a busy workflow, oldest first."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


class Backlog:
    __slots__ = ("_events", "_workflow")

    def __init__(self, workflow: "WorkflowActor") -> None:
        self._workflow = workflow
        self._events: deque[Message] | None = None  # an empty deque is 600 bytes, and most are never used

    def __len__(self) -> int:
        return len(self._events or ())

    def add(self, event: Message) -> None:
        self._events = self._events or deque()
        self._events.append(event)

    def take(self) -> Message:
        assert self._events
        return self._events.popleft()

    def replace(self, key: str, reason: str) -> None:
        """Make room for a newer event of the same trigger."""
        self.drop(reason, lambda event: event[1] == key)

    def drop(self, reason: str, which: Callable[[Message], bool] = bool) -> None:
        """Record events as skipped."""
        dropped = [event for event in self._events or () if which(event)]
        if dropped:
            self._events = deque(event for event in self._events or () if not which(event))
        for event in dropped:
            self._workflow.skip(event, reason)
