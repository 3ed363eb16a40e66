"""Noting the messages of the few actors that someone looks into."""

from collections import deque
from time import perf_counter
from typing import Any, NamedTuple

from tagwright.runtime.actor import Actor
from tagwright.runtime.messages import Message
from tagwright.runtime.supervisor import Receive, Supervisor

TAP_S = 60.0
TAP_LENGTH = 20
MAX_TAPS = 50


class Tapped(NamedTuple):
    at: float
    message: Message
    took_s: float


class _Tap:
    def __init__(self, actor: Actor) -> None:
        self.noted: deque[tuple[float, Message, float]] = deque(maxlen=TAP_LENGTH)
        self._now = actor.clock.now

    def __call__(self, receive: Receive, message: Message) -> Any:
        at, began = self._now(), perf_counter()
        try:
            return receive(message)
        finally:
            self.noted.append((at, message, perf_counter() - began))


class Taps:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._taps: dict[Actor, tuple[_Tap, float]] = {}
        """Each with the time of its end, soonest first."""
        self._timer_is_set = False

    def look(self, actor: Actor) -> list[Tapped]:
        """Recent messages, oldest first. Noting begins at a first look, and ends a while after the last."""
        if actor in self._taps:
            tap, _ = self._taps.pop(actor)
        else:
            self._supervisor.wrap(actor, tap := _Tap(actor))
        self._taps[actor] = tap, actor.clock.monotonic() + TAP_S
        if len(self._taps) > MAX_TAPS:
            self._end(next(iter(self._taps)))
        if not self._timer_is_set:
            self._expire()
        return [Tapped(*noted) for noted in tap.noted]

    def close(self) -> None:
        for actor in list(self._taps):
            self._end(actor)

    def _expire(self) -> None:
        clock = self._supervisor.clock
        self._timer_is_set = False
        for actor, (_, ends) in list(self._taps.items()):
            if (left_s := ends - clock.monotonic()) > 0.001:
                self._timer_is_set = True
                clock.call_later(left_s, self._expire)
                return
            self._end(actor)

    def _end(self, actor: Actor) -> None:
        self._supervisor.unwrap(actor, self._taps.pop(actor)[0])
