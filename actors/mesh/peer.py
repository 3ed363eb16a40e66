"""What is known of one paired appliance: whether it is there, and which of its envelopes are fresh.

No wall clock and no disk is involved. Each side gives the other a random session, which a restart replaces,
and a reading of its monotonic clock. A letter names both, so it is void after a restart or a few seconds.
"""

import asyncio
import logging
import os
from collections import deque
from contextlib import suppress
from typing import Any

from tagwright.actors.mesh.envelope import TOKEN_BYTES, Dropped, Ping, Pong, Timed
from tagwright.actors.mesh.keys import id_of, parse_key, subject_of
from tagwright.actors.mesh.spec import PeerSpec
from tagwright.runtime.clock import Clock, rfc3339

log = logging.getLogger(__name__)

PING_EVERY_S = 2.0
SILENT_AFTER_S = 7.0
GREET_EVERY_S = 0.05
EXPECTED_FOR_S = 3.0
MAX_LIFE_MS = 60_000

SILENT = "it does not answer: it must be running, on the same NATS, and paired with this appliance too"
TWINS = "two appliances answer with its key: delete identity.key on the copy, and pair that one anew"


def new_token() -> bytes:
    return os.urandom(TOKEN_BYTES)


class Peer:
    def __init__(self, spec: PeerSpec, clock: Clock) -> None:
        self.spec = spec
        self.key = parse_key(spec.key)
        self.id, self.subject = id_of(self.key), subject_of(self.key)
        self.session = b""
        """Theirs, as their last pong gave it."""
        self.reason: str | None = SILENT
        """Why it cannot be reached, or None."""
        self.sent = self.received = self.dropped = 0
        self._clock = clock
        self._our_session = new_token()
        self._since = clock.now()
        self._pings: dict[bytes, float] = {}
        self._last_pong: Pong | None = None
        self._heard_at = self._greeted_at = self._twins_at = -float("inf")
        self._round_trip_s = 0.0
        self._clock_leads_ms: deque[int] = deque(maxlen=3)
        self._seen: dict[bytes, int] = {}
        self._expected_until = 0.0
        self._news = asyncio.Event()

    def _now_ms(self) -> int:
        return int(self._clock.monotonic() * 1000)

    def expect(self, is_expected: bool) -> None:
        """For a moment after a start, a connection or a pairing, silence means nothing yet."""
        self._expected_until = self._clock.monotonic() + EXPECTED_FOR_S * is_expected
        self._news.set()

    async def await_if_expected(self, at_most_s: float) -> None:
        with suppress(TimeoutError):
            async with self._clock.timeout(min(at_most_s, self._expected_until - self._clock.monotonic())):
                while self.reason is not None and self._clock.monotonic() < self._expected_until:
                    self._news.clear()
                    await self._news.wait()

    def ping(self) -> Ping:
        self._pings[ping_id := new_token()] = self._clock.monotonic()
        return Ping(ping_id, self._our_session)

    def pong(self, ping: Ping) -> Pong:
        return Pong(ping.id, self._our_session, self._now_ms())

    def needs_greeting(self, ping: Ping) -> bool:
        """A ping could be an old one, so it proves nothing. It is only a reason to ask now."""
        now = self._clock.monotonic()
        if (self.reason is None and ping.session == self.session) or now < self._greeted_at + GREET_EVERY_S:
            return False
        self._greeted_at = now
        return True

    def take_pong(self, pong: Pong) -> None:
        now, last = self._clock.monotonic(), self._last_pong
        if last is not None and pong.id == last.id:
            if pong.session == last.session:
                raise Dropped("replayed")
            self._twins_at = now
            return self.set_reason(TWINS)
        if pong.id not in self._pings:
            raise Dropped("late")
        self._round_trip_s = now - self._pings[pong.id]
        while pong.id in self._pings:  # An answer to an earlier ping could be from an earlier life.
            del self._pings[next(iter(self._pings))]
        if pong.session != self.session:
            self._clock_leads_ms.clear()
        self._clock_leads_ms.append(pong.clock_ms - self._now_ms())
        self.session, self._last_pong, self._heard_at = pong.session, pong, now
        if now > self._twins_at + SILENT_AFTER_S:
            self.set_reason(None)

    def deadline_ms(self, within_s: float) -> int:
        """On their clock. A pong is read after it was written, so this errs on the early side only."""
        return max(self._now_ms() + max(self._clock_leads_ms) + int(within_s * 1000), 0)

    def admit(self, body: Timed) -> None:
        if body.session != self._our_session or body.id in self._seen:
            raise Dropped("replayed")
        if not 0 < body.deadline_ms - self._now_ms() <= MAX_LIFE_MS:
            raise Dropped("late")
        self._seen[body.id] = body.deadline_ms

    def age(self) -> None:
        now, now_ms = self._clock.monotonic(), self._now_ms()
        self._seen = {seen: deadline_ms for seen, deadline_ms in self._seen.items() if deadline_ms > now_ms}
        self._pings = {ping: at for ping, at in self._pings.items() if now < at + SILENT_AFTER_S}
        if self.reason in (None, TWINS) and now > self._heard_at + SILENT_AFTER_S:
            self.set_reason(SILENT)

    def set_reason(self, reason: str | None, *, quietly: bool = False) -> None:
        if (reason is None) != (self.reason is None):
            self._since = self._clock.now()
            if reason is None:
                log.info('The paired appliance "%s" is online', self.spec.name)
            elif not quietly:
                log.warning('The paired appliance "%s" is offline: %s', self.spec.name, reason)
        self.reason = reason
        self.expect(False)

    def describe(self) -> dict[str, Any]:
        online = self.reason is None
        return {
            "id": self.id,
            "name": self.spec.name,
            "key": self.spec.key,
            "source": self.spec.source,
            "online": online,
            "reason": self.reason,
            "since": rfc3339(self._since),
            "roundTripMs": round(self._round_trip_s * 1000, 1) if online else None,
            "sent": self.sent,
            "received": self.received,
            "dropped": self.dropped,
        }
