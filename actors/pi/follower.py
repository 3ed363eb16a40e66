"""The actor of a `piWebApi` trigger: it starts one run for each event, in order, as the workflow has room."""

import asyncio
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from tagwright.actors.causes import BACKFILL, root
from tagwright.actors.pi.backfill import Backfill
from tagwright.actors.pi.bookmarks import Bookmarks, rows_of
from tagwright.actors.pi.connection import spec_of
from tagwright.actors.pi.events import Source
from tagwright.actors.pi.stream import StreamActor
from tagwright.actors.records.shape import MISSED, pack_input
from tagwright.actors.triggers.trigger import Trigger
from tagwright.drivers.pi.position import Position, Seam
from tagwright.drivers.pi.values import Value, timestamp_of
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.triggers.pi_web_api import PiWebApiSpec
    from tagwright.actors.workflow.actor import WorkflowActor

# Events that all triggers together may keep waiting. What one has no room for, it reads from the archive.
WAITING_EVENTS, LEAST_WAITING_EVENTS = 100_000, 1000
PAGE_VALUES, LEAST_PAGE_VALUES = 1000, 100
ROOM_AGAIN_S = 0.05
# Backfilled values that all triggers together remember, and the polls with events after which they need not.
SEAM_VALUES, LEAST_SEAM_VALUES, SEAM_POLLS = 500_000, 200, 5


class Gap(NamedTuple):
    """Events may be missing here."""

    source: Source
    end: Any = None
    """Where a first subscription starts."""


class Follower(Trigger["PiWebApiSpec"]):
    def __init__(self, spec: "PiWebApiSpec", workflow: "WorkflowActor", index: int, key: str) -> None:
        super().__init__(spec, workflow, index, key)
        self._row = rows_of(workflow.spec)[index]
        self._bookmarks = self.plant.service(Bookmarks)
        self._bookmark = self._bookmarks.open(self._row)
        self._backfilled = self._missed = self._runs = 0

    def on_start(self) -> None:
        spec = self.spec
        self._waiting: deque[Value | Gap] = deque()
        self._source: Source | None = None
        self._dropping = self._backfilling = False
        self._polls_since_gap = 0
        self._arrived = asyncio.Event()
        self._stream = StreamActor.of(self.plant, spec.connection, spec.stream)
        device = spec_of(self.plant, spec.connection)
        assert device is not None
        is_first = self._bookmark.path != device.streams_by_name[spec.stream].pi_path
        self._stream.join(self.mailbox, needs_end=is_first)
        self.supervisor.spawn(self, self._work())

    def on_stop(self) -> None:
        self._stream.leave(self.mailbox)
        # A stop leaves the definition as it is, and a pause does not.
        if self._row not in rows_of(self.workflow.spec).values():
            self._bookmarks.discard(self._row)

    def on_receive(self, message: Message) -> None:
        waiting = self._waiting
        match message:
            case ("begun", path, web_id, end):
                self._source = Source(self.spec.connection, self.spec.stream, path, web_id)
                self._add_gap(Gap(self._source, end))
            case ("events", events) if self._source is not None:
                if self._dropping or len(waiting) >= max(self._share(), LEAST_WAITING_EVENTS):
                    self._add_gap(Gap(self._source))
                else:
                    waiting += events
                    self._polls_since_gap += 1
        self._dropping = self._dropping and self.mailbox.waiting > 0
        self._arrived.set()

    def on_dropped(self, message: Message, reason: str) -> None:
        self._dropping = True

    def _share(self) -> int:
        return WAITING_EVENTS // len(self._bookmarks)

    def _add_gap(self, gap: Gap) -> None:
        last = self._waiting[-1] if self._waiting else None
        if isinstance(last, Gap) and last.end is None and last.source.pi_path == gap.source.pi_path:
            self._waiting.pop()
        self._waiting.append(gap)

    async def _work(self) -> None:
        bookmark, waiting = self._bookmark, self._waiting
        await bookmark.until_idle()
        while True:
            while not waiting:
                if self._polls_since_gap >= SEAM_POLLS and not self.mailbox.waiting:
                    bookmark.seam.forget()
                self._arrived.clear()
                await self._arrived.wait()
            if isinstance(item := waiting.popleft(), Gap):
                source = item.source
                await self._bridge(item)
                self._polls_since_gap = 0
            elif await self._is_new(source, item):
                await self._run(source, item, backfilled=False)

    async def _is_new(self, source: Source, event: Value) -> bool:
        seam = self._bookmark.seam
        if seam.is_in_doubt(event, self._bookmark.position) and await self._archive(source).comes_next(event):
            return True
        return not seam.repeats(event)

    def _archive(self, source: Source) -> Backfill:
        device, first_live = self.plant.devices[source.connection], partial(self._first_live, source)
        return Backfill(device, source.web_id, self._bookmark, first_live, self._record_missed)

    async def _bridge(self, gap: Gap) -> None:
        bookmark, source = self._bookmark, gap.source
        if bookmark.path != source.pi_path:
            return self._start_at(gap)
        self._backfilling = True
        page_values = min(max(self._share(), LEAST_PAGE_VALUES), PAGE_VALUES)
        seam_values = max(SEAM_VALUES // len(self._bookmarks), LEAST_SEAM_VALUES)
        async for value in self._archive(source).values(self.spec.backfill_hours, page_values):
            bookmark.seam.trim(seam_values, (item for item in self._waiting if not isinstance(item, Gap)))
            await self._run(source, value, backfilled=True)
            self._backfilled += 1
        self._backfilling = False

    def _start_at(self, gap: Gap) -> None:
        if gap.end is None:  # The stream got another path just after this trigger had joined it.
            self._source = None
            self._waiting.clear()
            return self._stream.join(self.mailbox, needs_end=True)
        bookmark, (position, newest) = self._bookmark, gap.end
        bookmark.path, bookmark.seam = gap.source.pi_path, Seam()
        bookmark.move(Position(*position))
        bookmark.seam.open(bookmark.position, newest)

    def _first_live(self, source: Source) -> Value | None:
        """The oldest waiting event that lengthens the stream."""
        for item in self._waiting:
            if isinstance(item, Gap):
                if item.source.pi_path != source.pi_path:
                    break
            elif item[1]["action"] == "Add" and item[0] >= self._bookmark.position.ticks:
                return item
        return None

    async def _run(self, source: Source, value: Value, *, backfilled: bool) -> None:
        """Returns when the event has had its run. One that is skipped or cut off is offered again."""
        bookmark, variables = self._bookmark, source.variables(value[1], backfilled=backfilled)
        withheld = backfilled and not self.spec.backfill_writes
        cause = (self._stream.path, None, 0, root(BACKFILL) if withheld else None)
        event = (variables, cause, pack_input(variables, cause))
        while True:
            if self.workflow.admits(self.key):
                bookmark.running = value
                self.fire(event, bookmark)
                await bookmark.until_idle()
                if bookmark.was_handled:
                    self._runs += 1
                    return await self.plant.dispatcher.pace()
            await self.clock.sleep(ROOM_AGAIN_S)

    def _record_missed(self, first: int, last: int, count: int | None, why: str) -> None:
        self._missed += 1
        runs, owner = self.plant.runs, self.workflow.path
        fields = {
            "error": f"values of {self.spec.stream} were not delivered: {why}",
            "missedFrom": timestamp_of(first),
            "scheduledFor": timestamp_of(last),
            "missedCount": count,
        }
        packed_input = pack_input({}, root(self._stream.path))
        runs.add(
            (owner, runs.next_id(), self.clock.now(), MISSED, 0.0, self.spec.kind, packed_input, (), fields)
        )

    def describe(self) -> dict[str, Any]:
        bookmark = self._bookmark
        return {
            "armed": self._source is not None and self._stream.problem is None,
            "problem": self._stream.problem,
            "position": bookmark.path and timestamp_of(bookmark.position.ticks),
            "backfilling": self._backfilling,
            "waiting": len(self._waiting),
            "fired": self._runs,
            "backfilled": self._backfilled,
            "gapsMissed": self._missed,
        }
