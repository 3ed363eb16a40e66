"""What becomes of an event whose workflow cannot start it at once: `whenBusy`, and the queue."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from tagwright.actors.records.shape import SKIPPED
from tagwright.actors.workflow.chain import Chain
from tagwright.actors.workflow.ticket import WhenBusy
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.workflow.actor import WorkflowActor

CHANGED = "the workflow was changed"
LENGTHS = "queue lengths"


class Backlog:
    """Between two runs, or while one only waits for the disk, a workflow is not busy and skips nothing.

    Events that come then are `undecided`. They take their turn, unless a run before them has to wait.
    """

    __slots__ = ("_queued", "_workflow", "undecided")

    def __init__(self, workflow: "WorkflowActor") -> None:
        self._workflow = workflow
        # An empty deque is 600 bytes, and most are never used.
        self._queued: deque[Message] | None = None
        self.undecided: deque[Message] | None = None

    def __len__(self) -> int:
        return len(self._queued or ()) + len(self.undecided or ())

    def refusal(self, key: str, when_busy: WhenBusy | None = None) -> str | None:
        """Why an event for this chain would be skipped now."""
        chain, waiting = self._workflow.chains.get(key), self._workflow.waiting
        if chain is None:
            return CHANGED
        if (when_busy or chain.when_busy) == "skip" and waiting is not None and waiting.is_waiting():
            return waiting.busy_with()
        return _full(chain) if len(self) >= chain.queue_limit else None

    def hold(self, message: Message) -> None:
        workflow = self._workflow
        if (chain := workflow.chains.get(message[1])) is None:
            workflow.skip(message, CHANGED)
        elif workflow.waiting is not None and workflow.waiting.is_waiting():
            self.decide()
            self._apply_when_busy(message, chain)
        elif len(self) >= (chain.queue_limit if workflow.waiting else workflow.mailbox_limit):
            workflow.skip(message, _full(chain))
        else:
            self.undecided = self.undecided or deque()
            self.undecided.append(message)
            self._count(message, 1)

    def decide(self) -> None:
        """A run has begun to wait."""
        undecided, self.undecided = self.undecided, None
        for message in undecided or ():
            self._count(message, -1)
            self.hold(message)

    def _apply_when_busy(self, message: Message, chain: Chain) -> None:
        workflow, (_, key, _, number) = self._workflow, message
        ticket = workflow.tickets.get(number)
        when_busy = (ticket and ticket.when_busy) or chain.when_busy
        if when_busy in ("latest", "restart"):
            self.drop("a newer event replaced it", lambda event: event[1] == key)
        if (refusal := self.refusal(key, when_busy)) is not None:
            return workflow.skip(message, refusal)
        if when_busy == "restart" and workflow.waiting is not None:
            workflow.waiting.cancel("cancelled: a newer event replaced this run")
        self._queued = self._queued or deque()
        self._queued.append(message)
        self._count(message, 1)

    def take(self) -> Message:
        events = self._queued or self.undecided
        assert events
        event = events.popleft()
        self._count(event, -1)
        return event

    def _count(self, event: Message, change: int) -> None:
        """The events themselves are only in memory, but a crash must not lose them without a word."""
        lengths = self._workflow.plant.store.tables[LENGTHS]
        key = f"{self._workflow.path} {event[1].partition('/')[0]}"
        if count := (lengths.get(key) or 0) + change:
            lengths.put(key, count)
        else:
            lengths.delete(key)

    def drop(self, reason: str, which: Callable[[Message], bool] = bool) -> None:
        """Record events as skipped."""
        dropped: list[Message] = []
        for events in filter(None, (self._queued, self.undecided)):
            dropped += filter(which, events)
            kept = [event for event in events if not which(event)]
            events.clear()
            events += kept
        for event in dropped:
            self._count(event, -1)
            self._workflow.skip(event, reason)


def record_lost_queues(plant: "Plant") -> None:
    """At a start: what a crash took from each queue becomes a skip for each kind of trigger."""
    lengths = plant.store.tables[LENGTHS]
    for key, count in lengths.items():
        owner, _, trigger = key.rpartition(" ")
        extra = {"error": "the service stopped unexpectedly while these were queued", "count": count}
        plant.runs.add(
            (owner, plant.runs.next_id(), plant.clock.now(), SKIPPED, 0.0, trigger, b"", (), extra)
        )
        lengths.delete(key)


def _full(chain: Chain) -> str:
    return f"the workflow was busy and its queue was full, at {chain.queue_limit:,}"
