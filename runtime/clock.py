"""The one source of time. Wall time names moments and may jump; monotonic time measures waits."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Any, Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    def __init__(self) -> None:
        # Attributes, not methods: every run reads the time, and this saves a call.
        self.now: Callable[[], float] = time.time
        self.monotonic: Callable[[], float] = time.monotonic

    def call_later(self, delay_s: float, callback: Callable[..., object], *args: Any) -> Timer:
        return asyncio.get_running_loop().call_later(delay_s, callback, *args)

    def hold(self, work: asyncio.Future[Any]) -> None:
        """Declare work in another thread or process. Virtual time stands still until it is done."""

    async def sleep(self, delay_s: float) -> None:
        woken = asyncio.get_running_loop().create_future()
        timer = self.call_later(delay_s, lambda: None if woken.done() else woken.set_result(None))
        try:
            await woken
        finally:
            timer.cancel()

    async def wait_out(self, work: asyncio.Future[Any], timeout_s: float) -> None:
        """Let time pass until the work is done or the time is up. Virtual time moves by itself here."""
        await asyncio.wait([work], timeout=timeout_s)

    @asynccontextmanager
    async def timeout(self, delay_s: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, on this clock."""
        async with asyncio.timeout(None) as scope:
            timer = self.call_later(delay_s, scope.reschedule, 0)
            try:
                yield
            finally:
                timer.cancel()


def rfc3339(moment: float, zone: tzinfo = UTC) -> str:
    """A wall time as users see it, to the millisecond."""
    return _text_of(int(moment * 1000 + 0.001), zone)


@lru_cache(maxsize=16)  # The tags of one poll share their millisecond.
def _text_of(milliseconds: int, zone: tzinfo) -> str:
    moment = datetime.fromtimestamp(milliseconds / 1000, zone)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
