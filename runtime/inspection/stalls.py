"""Catching whoever holds up the loop. That takes a thread, since the loop cannot look while it is held."""

import asyncio
import sys
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from types import FrameType
from typing import NamedTuple

from tagwright.runtime.actor import Actor

# These times are real even under a virtual clock.
KNOCK_EVERY_S = 0.05
LOOK_EVERY_S = 0.025
STALL_S = 0.1


class Stall(NamedTuple):
    owner: str | None
    """The path of the actor whose handler was running, or else the name of the task."""
    place: str
    held_s: float


class StallWatch:
    """Made on the loop, where `report` is called too."""

    def __init__(self, report: Callable[[Stall], None]) -> None:
        self._report = report
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="stall watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        try:
            while not self._closed.wait(KNOCK_EVERY_S):
                if (stall := self._knock()) is not None:
                    self._loop.call_soon_threadsafe(self._report, stall)
        except RuntimeError:
            if not self._loop.is_closed():
                raise

    def _knock(self) -> Stall | None:
        answered, began = threading.Event(), monotonic()
        self._loop.call_soon_threadsafe(answered.set)
        seen: list[tuple[str | None, str]] = []
        while not (answered.wait(LOOK_EVERY_S) or self._closed.is_set()):
            frame = sys._current_frames().get(self._loop_thread)
            # A loop that is still in its selector has not been given the processor: nobody is holding it.
            if frame is not None and frame.f_globals.get("__name__") != "selectors":
                seen.append((self._owner_of(frame), _place_of(frame)))
        if (held_s := monotonic() - began) < STALL_S or not seen:
            return None
        [(owner, _)] = Counter(owner for owner, _ in seen).most_common(1)
        [(place, _)] = Counter(place for whose, place in seen if whose == owner).most_common(1)
        return Stall(owner, place, held_s)

    def _owner_of(self, frame: FrameType | None) -> str | None:
        while frame is not None:
            if frame.f_code.co_name == "on_receive" and isinstance(
                actor := frame.f_locals.get("self"), Actor
            ):
                return actor.path
            frame = frame.f_back
        task = asyncio.current_task(self._loop)
        return None if task is None else task.get_name()


def _place_of(frame: FrameType) -> str:
    return f"{frame.f_code.co_name} ({Path(frame.f_code.co_filename).name}, line {frame.f_lineno})"
