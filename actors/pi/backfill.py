"""Filling a gap from PI's archive, a page at a time, and recording what stays unfilled."""

from collections.abc import AsyncIterator, Callable

from tagwright.actors.device import DeviceActor
from tagwright.actors.pi.bookmarks import Bookmark
from tagwright.actors.pi.connection import when_online
from tagwright.drivers.pi.errors import Trouble
from tagwright.drivers.pi.position import Page, Position, begins_with, up_to
from tagwright.drivers.pi.values import TICKS_PER_S, Value, ticks_at
from tagwright.runtime.errors import Refusal

# Live events wait meanwhile, so an archive that keeps failing is given up after about two minutes.
RETRY_PAUSES_S = (1, 2, 4, 8, 15, 30, 30, 30)

# The first and the last time of a gap that is not filled, its number of values if known, and why.
OnMissed = Callable[[int, int, int | None, str], None]


class Backfill:
    def __init__(
        self,
        device: DeviceActor,
        web_id: str,
        bookmark: Bookmark,
        first_live: Callable[[], Value | None],
        on_missed: OnMissed,
    ) -> None:
        self._device = device
        self._web_id = web_id
        self._bookmark = bookmark
        self._first_live = first_live
        self._on_missed = on_missed

    async def values(self, hours: float, page_values: int) -> AsyncIterator[Value]:
        """Those after the bookmark. The caller moves it past each one before taking the next."""
        bookmark = self._bookmark
        now = ticks_at((await when_online(self._device)).archive.server_now())
        horizon = now - round(hours * 3600 * TICKS_PER_S)
        why = f"they are older than backfillHours, {hours:g}" if hours else "backfillHours is 0"
        is_last = False
        while not is_last:
            try:
                known, fresh, is_last = up_to(await self._read(page_values), self._first_live())
            except Refusal as refusal:
                self._leap(bookmark.position.ticks, self._end(now), f"PI's archive cannot be read: {refusal}")
                return
            bookmark.seam.open(bookmark.position, known)
            if old := [value for value in fresh if not hours or value[0] < horizon]:
                if len(old) == len(fresh) and not is_last:
                    self._leap(old[0][0], horizon if hours else self._end(now), why)
                    is_last = not hours
                    continue
                self._on_missed(old[0][0], old[-1][0], len(old), why)
                bookmark.move(bookmark.position.after_all(old))
            for value in fresh[len(old) :]:
                yield value
                bookmark.seam.cover(value)

    async def comes_next(self, event: Value) -> bool:
        """Whether the archive has this value right after the bookmark."""
        try:
            return begins_with(await self._read(1), event)
        except Refusal:
            return False

    def _end(self, now: int) -> int:
        return live[0] if (live := self._first_live()) else now

    def _leap(self, first: int, to: int, why: str) -> None:
        """Leave out values without counting them, which could take hours."""
        self._on_missed(first, max(first, to), None, why)
        self._bookmark.move(max(self._bookmark.position, Position(to)))

    async def _read(self, page_values: int) -> Page:
        pauses_s = iter(RETRY_PAUSES_S)
        while True:
            archive = (await when_online(self._device)).archive
            try:
                return await archive.page_after(self._web_id, self._bookmark.position, page_values)
            except Trouble:
                if (pause_s := next(pauses_s, None)) is None:
                    raise
                await self._device.clock.sleep(pause_s)
                if not self._device.online:
                    pauses_s = iter(RETRY_PAUSES_S)  # No live events come either, so waiting costs nothing.
