"""A clock that moves only when told to, and leaps from one timer to the next."""

import asyncio
import heapq
import itertools
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from tagwright.runtime.clock import Clock, Timer


class _VirtualTimer:
    __slots__ = ("callback",)

    def __init__(self, callback: Callable[[], object]) -> None:
        self.callback: Callable[[], object] | None = callback

    def cancel(self) -> None:
        self.callback = None


class VirtualClock(Clock):
    def __init__(self, start: str = "2027-01-01T00:00:00Z") -> None:
        # Whole microseconds, so that a week of small steps adds up exactly.
        self._elapsed_us = 0
        self._wall_offset_us = round(datetime.fromisoformat(start).timestamp() * 1e6)
        self._timers: list[tuple[int, int, _VirtualTimer]] = []
        self._order = itertools.count()
        self._moving = asyncio.Lock()
        self._held: set[asyncio.Future[Any]] = set()
        self.now = lambda: (self._wall_offset_us + self._elapsed_us) / 1e6
        self.monotonic = lambda: self._elapsed_us / 1e6

    def call_later(self, delay_s: float, callback: Callable[..., object], *args: Any) -> Timer:
        timer = _VirtualTimer(partial(callback, *args))
        due_us = self._elapsed_us + max(0, round(delay_s * 1e6))
        heapq.heappush(self._timers, (due_us, next(self._order), timer))
        return timer

    def hold(self, work: asyncio.Future[Any]) -> None:
        self._held.add(work)
        work.add_done_callback(self._held.discard)

    def step_wall(self, by_s: float) -> None:
        """Set the wall clock forward or back, as NTP or a person would. Timers do not notice."""
        self._wall_offset_us += round(by_s * 1e6)

    async def advance(self, by_s: float) -> None:
        """Let time pass. Everything that a timer sets off runs before the next timer is due."""
        await self.wait_out(asyncio.Future(), by_s)

    async def wait_out(self, work: asyncio.Future[Any], timeout_s: float) -> None:
        # Two at once would each wait for the other to be idle.
        async with self._moving:
            await self._move_until(work, self._elapsed_us + round(timeout_s * 1e6))

    async def _move_until(self, work: asyncio.Future[Any], end_us: int) -> None:
        await self._until_idle()
        while not work.done() and self._timers and self._timers[0][0] <= end_us:
            self._elapsed_us, _, timer = heapq.heappop(self._timers)
            if timer.callback is not None:
                timer.callback()
            # As on the real loop, all timers of one moment fire before anything that they set off.
            if not self._timers or self._timers[0][0] > self._elapsed_us:
                await self._until_idle()
        if not work.done():
            self._elapsed_us = end_us

    async def _until_idle(self) -> None:
        # asyncio has no public way to ask whether other callbacks are ready to run.
        ready = asyncio.get_running_loop()._ready  # type: ignore[attr-defined]
        while ready or self._held:
            if ready:
                await asyncio.sleep(0)
            else:
                await asyncio.wait(self._held)
