"""How much a machine's counter has counted between two readings, though it rolls over and is reset.

It has no clock and no I/O. A fall is a roll-over if the machine could have counted that far, else a reset.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

RATE_WINDOW_S = 60
SMALL_STEP = 64
MARGIN = 2

Event = Literal["rollOver", "reset", "set back", "return"]


class Dial(NamedTuple):
    size: float | None
    """How many counts it takes to go round once."""
    max_per_minute: float | None = None


@dataclass
class Counting:
    last: float | None = None
    step: float = 0
    """The latest rise that was seen as it happened."""
    blind_s: float = 0
    """For how long, since `last`, the counter could not be read."""
    peak_per_s: float = 0
    window_counts: float = 0
    window_s: float = 0
    before_zero: float | None = None
    """If it has just dropped to 0: from where."""

    def pass_time(self, watched_s: float, blind_s: float) -> None:
        self.blind_s += blind_s
        self.window_s += watched_s
        if self.window_s >= RATE_WINDOW_S:
            self.peak_per_s = max(self.peak_per_s, self.window_counts / self.window_s)
            self.window_counts = self.window_s = 0

    def take(self, reading: float, dial: Dial) -> tuple[float, Event | None]:
        """The counts since the last reading."""
        if dial.size is not None and reading < 0:
            reading += dial.size  # A signed counter's negative half follows its positive one.
        last = reading if self.last is None else self.last
        counts, event = self._judge(last, reading, dial)
        if reading != last:
            self.before_zero = last if event == "reset" and reading == 0 else None
            if self.blind_s < 1 and event in (None, "rollOver"):
                self.step = counts
                self.window_counts += counts
        self.last, self.blind_s = reading, 0
        return counts, event

    def _judge(self, last: float, reading: float, dial: Dial) -> tuple[float, Event | None]:
        one_step = max(MARGIN * self.step, min(SMALL_STEP, (dial.size or math.inf) / 16))
        if reading >= last:
            # A PLC that is starting may show 0 for a moment, and then the value that it has retained.
            if self.before_zero is not None and one_step < self.before_zero <= reading:
                return reading - self.before_zero, "return"
            return reading - last, None
        reach = self._reach(dial, one_step)
        if dial.size is not None and last < dial.size:
            # A reset always gives 0, and a roll-over seldom does.
            limit = min(reach, one_step) if reading == 0 and dial.max_per_minute is None else reach
            if (round_the_top := dial.size - last + reading) <= limit:
                return round_the_top, "rollOver"
        if reading <= last / 2 or reading <= self._made_unseen(dial):
            return (reading, "reset") if dial.max_per_minute is None or reading <= reach else (0, "set back")
        return 0, "set back"

    def _made_unseen(self, dial: Dial) -> float:
        per_s = MARGIN * self.peak_per_s if dial.max_per_minute is None else dial.max_per_minute / 60
        return per_s * self.blind_s

    def _reach(self, dial: Dial, one_step: float) -> float:
        """The most that it can have counted since the last reading."""
        if dial.max_per_minute is not None:
            return dial.max_per_minute + self._made_unseen(dial)
        is_a_guess = self.blind_s >= RATE_WINDOW_S and not self.peak_per_s
        return max(one_step, (dial.size or 0) / (4 if is_a_guess else 16)) + self._made_unseen(dial)
