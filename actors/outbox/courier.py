"""The actor that delivers one destination's items: in order, and again and again through an outage."""

import asyncio
import logging
import math
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tagwright.actors.outbox.item import Item
from tagwright.actors.outbox.overtaking import Declined, Overtaking
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import FAILED, clipped, pack_input
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Timer, rfc3339
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.outbox.outbox import Outbox

log = logging.getLogger(__name__)

FIRST_RETRY_S, MAX_RETRY_S = 0.5, 30.0
EXPIRED_AT_ONCE = 1000


class Later(Unavailable):
    """The destination is not to be tried again before some time has passed."""

    def __init__(self, message: str, after_s: float) -> None:
        super().__init__(message)
        self.after_s = after_s


class Courier(Actor, ABC):
    """Any message means "try now"."""

    def __init__(self, plant: Plant, outbox: "Outbox", destination: str) -> None:
        super().__init__(plant.supervisor, f"outbox/{destination}")
        self.plant = plant
        self.outbox = outbox
        self.destination = destination
        self.items: OrderedDict[str, Item] = OrderedDict()
        self.size = 0
        self.problem: str | None = None
        self._since: float | None = None
        self._deadlines: dict[str, float] = {}
        self._first_deadline = math.inf
        self._retry_s = FIRST_RETRY_S
        self._attempt: asyncio.Task[None] | None = None
        self._timer: Timer | None = None
        self._last_delivered = ""
        self._overtaking = Overtaking(self)

    @abstractmethod
    async def deliver(self, first: Item) -> None:
        """Send it, and perhaps some that follow, and call `delivered` or `give_up` for each.

        Raises `Unavailable` if it is worth another try, and any other `Refusal` if `first` is not.
        """

    def shown(self, item: Item) -> dict[str, Any]:
        """For the record of a failure, so that what was lost can be sent by hand."""
        return {name: clipped(value) for name, value in item.content.items()}

    def on_start(self) -> None:
        if self.items:
            self.hurry()

    def on_stop(self) -> None:
        self._attempt = None
        self._stop_timer()

    def take(self, item: Item) -> None:
        if not self.items:
            self.hurry()
        self.items[item.id] = item
        self.size += item.size
        # Not by the wall clock, or its first setting after a boot would expire all that waits.
        left_s = item.lifetime_s - max(0, self.clock.now() - item.queued_at)
        self._deadlines[item.id] = deadline = self.clock.monotonic() + left_s
        self._first_deadline = min(self._first_deadline, deadline)

    def hurry(self) -> None:
        """End the pause before the next try."""
        self.mailbox.post(("send",), urgent=True)

    def is_delivering(self) -> bool:
        return bool(self.items) and self.problem is None and self.mailbox.state == "running"

    def on_receive(self, message: Message) -> None:
        if self._attempt is not None:
            return
        self._stop_timer()
        if self.clock.monotonic() >= self._first_deadline and not self._expire():
            self.hurry()
        elif self.items:
            self._attempt = self.supervisor.spawn(self, self._try())

    async def _try(self) -> None:
        first = next(iter(self.items.values()), None)
        try:
            if first is not None:
                await self._send_or_go_past(first)
        except Unavailable as outage:
            self._attempt = None
            return self._wait_out(outage)
        self._attempt = None
        self._recover()
        if self.items:
            self.hurry()

    async def _send_or_go_past(self, first: Item) -> None:
        try:
            await self.send(first)
        except Declined:
            await self._overtaking.go_past(first)
            if first.id in self.items:
                raise

    async def send(self, item: Item) -> bool:
        """Gives whether it was delivered. Unless it raises, the item has left this line."""
        try:
            await self.deliver(item)
        except Unavailable:
            raise
        except Refusal as refusal:
            self.give_up([item], str(refusal))
        return self._last_delivered == item.id

    def is_wanted(self, item: Item) -> bool:
        return self._deadlines.get(item.id, -math.inf) > self.clock.monotonic()

    def _wait_out(self, outage: Unavailable) -> None:
        if self.problem is None:
            log.warning("The outbox keeps what is for %s: %s", self.destination, outage)
            self._since = self.clock.now()
        self.problem = str(outage)
        delay_s = max(self._retry_s, outage.after_s if isinstance(outage, Later) else 0)
        self._retry_s = min(self._retry_s * 2, MAX_RETRY_S)
        self._timer = self.remind(delay_s, ("send",))

    def _recover(self) -> None:
        if self.problem is not None:
            log.info("The outbox delivers to %s again", self.destination)
        self.problem, self._since, self._retry_s = None, None, FIRST_RETRY_S

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _expire(self) -> bool:
        """Gives whether it has dealt with all that is overdue."""
        now, overdue, self._first_deadline = self.clock.monotonic(), list[Item](), math.inf
        for item_id, deadline in self._deadlines.items():
            if deadline > now:
                self._first_deadline = min(self._first_deadline, deadline)
            elif len(overdue) < EXPIRED_AT_ONCE:
                overdue.append(self.items[item_id])
            else:
                self._first_deadline = now
                break
        by_owner: dict[str, list[Item]] = {}
        for item in overdue:
            by_owner.setdefault(item.owner, []).append(item)
        for items in by_owner.values():
            self.give_up(items, "it expired" + (f" while {self.problem}" if self.problem else " unsent"))
        return self._first_deadline > now

    def remove(self, item: Item) -> bool:
        """Gives false if it has gone already: a person may give one up while it is being sent."""
        if self.items.pop(item.id, None) is None:
            return False
        del self._deadlines[item.id]
        self._overtaking.forget(item)
        self.size -= item.size
        self.outbox.forget(item)
        return True

    def delivered(self, item: Item) -> None:
        self._last_delivered = item.id
        self.outbox.delivered += self.remove(item)
        self.concluded(item, None)

    def give_up(self, items: Sequence[Item], reason: str) -> None:
        """They are all of one workflow or alarm, which gets one failed record for them."""
        if items := [item for item in items if self.remove(item)]:
            self.record_failure(items, reason)
        for item in items:
            self.concluded(item, reason)

    def concluded(self, item: Item, error: str | None) -> None:
        """For a kind that has more to record."""

    def record_failure(self, items: Sequence[Item], reason: str) -> None:
        self.outbox.given_up += len(items)
        first, runs = items[0], self.plant.runs
        (owner, queued_by, depth, _), run_id = first.cause, runs.next_id()
        more = f" and {len(items) - 1:,} more" if len(items) > 1 else ""
        error = f"the outbox gave up on {first.title} of run {queued_by}{more}: {reason}"
        given = {"destination": self.destination, "queuedAt": rfc3339(first.queued_at), "items": len(items)}
        trail = [(" request", {"outboxId": first.id, **self.shown(first)})]
        packed = pack_input(given, first.cause)
        record = (owner, run_id, self.clock.now(), FAILED, 0.0, "outbox", packed, trail, {"error": error})
        runs.add(record)
        cause = (owner, run_id, depth + 1, first.cause)
        if (workflow := self.plant.workflows.get(owner)) is not None:
            workflow.report(record, cause)
        else:
            runs.announce_failure(record, cause)

    def describe(self) -> dict[str, Any]:
        oldest = next(iter(self.items.values()), None)
        return {
            "destination": self.destination,
            "waiting": len(self.items),
            "bytes": self.size,
            "oldest": oldest and rfc3339(oldest.queued_at),
            "problem": oldest and self.problem,
            "since": rfc3339(self._since) if oldest and self._since is not None else None,
        }
