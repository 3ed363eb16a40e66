"""Waking actors at wall times, with one timer for all of them, on a clock that may be set meanwhile."""

import heapq

from tagwright.runtime.clock import Clock, Timer
from tagwright.runtime.mailbox import Mailbox

LOOK_EVERY_S = 1.0
SHORTEST_WAIT_S = 0.0001
STEP_S = 1.0  # far more than the two clocks drift apart between two looks


class WallTimer:
    """Sends `("wake", 0)` once the moment has come, and never before.

    When the clock is set back, everyone gets `("wake", seconds)` at once, and can plan again. A mailbox has
    one alarm, which is gone once it has been sent.
    """

    def __init__(self, clock: Clock) -> None:
        self.alarms: dict[Mailbox, float] = {}
        self._clock = clock
        self._waiting: dict[float, dict[Mailbox, None]] = {}
        self._moments: list[float] = []
        self._timer: Timer | None = None
        self._skew_s = 0.0

    def set(self, mailbox: Mailbox, moment: float) -> None:
        self.cancel(mailbox)
        self.alarms[mailbox] = moment
        if moment not in self._waiting:
            self._waiting[moment] = {}
            heapq.heappush(self._moments, moment)
        self._waiting[moment][mailbox] = None
        if self._timer is None:
            self._skew_s = self._clock.now() - self._clock.monotonic()
        if self._timer is None or (self._moments[0] == moment and len(self._waiting[moment]) == 1):
            self._sleep()

    def cancel(self, mailbox: Mailbox) -> None:
        if (moment := self.alarms.pop(mailbox, None)) is not None:
            del self._waiting[moment][mailbox]
            if not self.alarms:
                self._sleep()

    def look(self) -> None:
        now = self._clock.now()
        skew_s = now - self._clock.monotonic()
        set_back_s = self._skew_s - skew_s if self._skew_s - skew_s > STEP_S else 0
        self._skew_s = skew_s
        while self._moments and (set_back_s or self._moments[0] <= now):
            for mailbox in self._waiting.pop(heapq.heappop(self._moments)):
                del self.alarms[mailbox]
                mailbox.post(("wake", set_back_s), urgent=True)
        self._sleep()

    def _sleep(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self.alarms:
            left_s = max(self._moments[0] - self._clock.now(), SHORTEST_WAIT_S)
            self._timer = self._clock.call_later(min(left_s, LOOK_EVERY_S), self.look)
        else:
            self._timer = None
            self._waiting.clear()
            self._moments.clear()
