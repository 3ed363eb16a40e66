"""Messages that have arrived and wait to be reported."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import NamedTuple

MAX_MESSAGES = 10_000
MAX_BYTES = 16 << 20


class Arrival(NamedTuple):
    number: int
    topic: str
    payload: bytes
    retained: bool


class Inbox:
    """In order, up to a bound. Past it the oldest give way, but never the newest of their topic.

    So a storm on one topic costs only its own values in between, and every tag ends at the right value.
    """

    def __init__(self, on_drop: Callable[[], None]) -> None:
        self.arrivals = 0
        self.changed = asyncio.Event()
        self._on_drop = on_drop
        self._queue: deque[Arrival] = deque()
        self._queued_bytes = 0
        self._pushed_out: OrderedDict[str, Arrival] = OrderedDict()

    def put(self, topic: str, payload: bytes, retained: bool) -> None:
        self.arrivals += 1
        self._queue.append(Arrival(self.arrivals, topic, payload, retained))
        self._queued_bytes += len(payload)
        while len(self._queue) > MAX_MESSAGES or self._queued_bytes > MAX_BYTES:
            oldest = self._oldest()
            if self._pushed_out.pop(oldest.topic, None) is not None:
                self._on_drop()
            self._pushed_out[oldest.topic] = oldest
        self.changed.set()

    def take(self) -> Arrival | None:
        if self._pushed_out:
            return self._pushed_out.popitem(last=False)[1]
        return self._oldest() if self._queue else None

    def _oldest(self) -> Arrival:
        arrival = self._queue.popleft()
        self._queued_bytes -= len(arrival.payload)
        return arrival
