"""Rates and handler times. Counters are read a few at a time, and only a sample of messages is timed."""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from time import perf_counter
from typing import Any

from tagwright.runtime.actor import Actor
from tagwright.runtime.messages import Message
from tagwright.runtime.supervisor import Receive, Supervisor

TICK_S = 0.05
MIN_ROUND_S, USUAL_ROUND_S = 1.0, 3.0
MAX_TURNS_GIVEN = 3
MIN_READ_PER_TICK, MAX_READ_PER_TICK = 200, 1500
PROBES_PER_TICK = 5
MAX_PROBES = 1000
RATE_MEMORY_S = 2.0
LEAST_RATE = 0.05
NEWEST_TIME_WEIGHT = 0.3


class Meters:
    """Goes round all actors, and calls `on_active` with each that has had mail since the last round."""

    def __init__(self, supervisor: Supervisor, on_active: Callable[[Actor], None]) -> None:
        self.rates: dict[Actor, float] = {}
        """Messages a second, of the actors that have any."""
        self.handler_s: dict[Actor, float] = {}
        """It includes the handlers of idle actors that were handed a message directly."""
        self.rounds = 0
        self._supervisor = supervisor
        self._clock = supervisor.clock
        self._on_active = on_active
        self._unread: list[Actor] = []
        self._per_tick = 0
        self._tick_waits = self._closed = False
        self._round_began = -math.inf
        self._round_s = 0.0
        self._handled: dict[Actor, int] = {}
        self._handled_before: dict[Actor, int] = {}
        self._probes: dict[Actor, _Probe] = {}
        # Sets that keep their order, so that every actor gets its turn.
        self._to_time: dict[Actor, None] = {}
        self._to_time_first: dict[Actor, None] = {}

    def rate(self, actor: Actor) -> float | None:
        """None until there are two readings to compare."""
        return self.rates.get(actor, 0.0 if self.rounds > 1 else None)

    def prefer(self, actors: Iterable[Actor]) -> None:
        """Time these soon, because they are on someone's screen."""
        self._to_time_first = dict.fromkeys(actors)

    def tick(self) -> None:
        """To be called every `TICK_S`. However large the plant is, it does a bounded amount of work."""
        if not self._tick_waits:
            self._tick_last((), MAX_TURNS_GIVEN)

    def _tick_last(self, _message: Message, turns_left: int) -> None:
        """Control comes first: this goes to the end of the dispatcher's queue until a burst is over."""
        queue = self._supervisor.dispatcher.queue
        self._tick_waits = bool(queue and turns_left)
        if self._tick_waits:
            queue.append((self._tick_last, (), turns_left - 1))
        elif not self._closed:
            self._measure()

    def _measure(self) -> None:
        now = self._clock.monotonic()
        if not self._unread and now - self._round_began >= MIN_ROUND_S - TICK_S / 2:
            self._begin_round(now)
        if self._unread:
            self._read(self._unread[-self._per_tick :])
            del self._unread[-self._per_tick :]
            self.rounds += not self._unread
        for wanted in (self._to_time_first, self._to_time):
            for actor in list(islice(wanted, PROBES_PER_TICK)):
                del wanted[actor]
                self._probe(actor)

    def close(self) -> None:
        self._closed = True
        for actor in list(self._probes):
            self._remove_probe(actor)

    def _begin_round(self, now: float) -> None:
        self._unread = list(self._supervisor.actors.values())
        self._per_tick = math.ceil(len(self._unread) * TICK_S / USUAL_ROUND_S)
        self._per_tick = min(max(self._per_tick, MIN_READ_PER_TICK), MAX_READ_PER_TICK)
        self._round_s, self._round_began = now - self._round_began, now
        for stopped in self._handled_before:  # Reading took all others out.
            self.rates.pop(stopped, None)
            self.handler_s.pop(stopped, None)
        self._handled_before, self._handled = self._handled, {}

    def _read(self, actors: list[Actor]) -> None:
        rates, before, handled_now = self.rates, self._handled_before, self._handled
        weight = 1 if self.rounds == 1 else 1 - math.exp(-self._round_s / RATE_MEMORY_S)
        for actor in actors:
            mailbox = actor.mailbox
            if not (mailbox.handled or mailbox.waiting or mailbox.dropped):
                continue
            handled_now[actor] = mailbox.handled
            more = mailbox.handled - before.pop(actor, 0)
            if more or mailbox.waiting or mailbox.dropped:
                self._on_active(actor)
            if self.rounds and (more or actor in rates):
                rate = rates.get(actor, 0.0)
                rates[actor] = rate = rate + (more / self._round_s - rate) * weight
                if not more and (rate < LEAST_RATE or mailbox.state == "suspended"):
                    del rates[actor]
                if more:
                    self._to_time[actor] = None

    def _probe(self, actor: Actor) -> None:
        if actor not in self._probes:
            if len(self._probes) == MAX_PROBES:
                self._remove_probe(next(iter(self._probes)))
            self._probes[actor] = probe = _Probe(actor, self._timed)
            self._supervisor.wrap(actor, probe)

    def _remove_probe(self, actor: Actor) -> None:
        if (probe := self._probes.pop(actor, None)) is not None:
            self._supervisor.unwrap(actor, probe)

    def _timed(self, actor: Actor, took_s: float) -> None:
        self._remove_probe(actor)
        mean_s = self.handler_s.get(actor, took_s)
        self.handler_s[actor] = mean_s + (took_s - mean_s) * NEWEST_TIME_WEIGHT


class _Probe:
    """Times one message."""

    __slots__ = ("_actor", "_done")

    def __init__(self, actor: Actor, done: Callable[[Actor, float], None]) -> None:
        self._actor = actor
        self._done = done

    def __call__(self, receive: Receive, message: Message) -> Any:
        began = perf_counter()
        try:
            return receive(message)
        finally:
            self._done(self._actor, perf_counter() - began)
