"""One queue of deliveries for all actors, worked off on the asyncio loop in short slices."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any, Protocol

from tagwright.runtime.messages import Message

log = logging.getLogger(__name__)

SLICE_S = 0.003
BACKLOG_LIMIT = 1000

Delivery = tuple[Callable[[Message, Any], None], Message, Any]


class Sink(Protocol):
    """What takes the actors' output, and may fall behind: the store."""

    def catch_up(self, worked_s: float, more_waits: bool) -> None:
        """Called between slices, with the time that the last one took and whether messages still wait."""

    def is_behind(self) -> bool: ...


class Dispatcher:
    def __init__(self, sink: Sink | None = None) -> None:
        self.queue: deque[Delivery] = deque()
        self._loop = asyncio.get_running_loop()
        self._sink = sink
        self._turn_booked = False
        self._slice_ends = 0.0
        self._worked_s = 0.0

    def wake(self) -> None:
        """See to it that the queue is worked off."""
        if not self._turn_booked:
            self._turn_booked = True
            self._slice_ends = perf_counter() + SLICE_S
            self._loop.call_soon(self._turn)

    async def pace(self) -> None:
        """A source calls this after each input. It delivers what it can now, and waits out any backlog."""
        self.wake()
        if not self._work():
            await asyncio.sleep(0)
        while len(self.queue) > BACKLOG_LIMIT:
            await asyncio.sleep(0)
        while self._sink is not None and self._sink.is_behind():
            await asyncio.sleep(0.001)

    async def drain(self) -> None:
        """Return once no message is waiting."""
        await asyncio.sleep(0)
        while self.queue:
            await asyncio.sleep(0)

    def _turn(self) -> None:
        self._turn_booked = False
        if self._sink is not None:
            worked_s, self._worked_s = self._worked_s, 0.0
            self._sink.catch_up(worked_s, bool(self.queue))
        if self.queue:
            self.wake()
            self._work()

    def _work(self) -> bool:
        """Deliver until the queue is empty or the slice is over. Tells whether time was left."""
        queue, ends = self.queue, self._slice_ends
        began = now = perf_counter()
        while queue:
            deliver, message, extra = queue.popleft()
            try:
                deliver(message, extra)
            except Exception:
                log.exception("A delivery failed")
            now = perf_counter()
            if now >= ends:
                break
        self._worked_s += now - began
        return now < ends
