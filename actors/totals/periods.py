"""A total, cut into periods by a schedule. It has no clock and no I/O of its own.

One operation ends a period and begins the next, so whatever is added is in exactly one of them.
"""

from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tagwright.actors.cron.calendar import next_due, tally
from tagwright.actors.cron.ledger import CORRECTION_S, NEVER_SET_BEFORE
from tagwright.actors.cron.schedule import Schedule

KEPT = 400
MAX_EMPTY_IN_A_ROW = KEPT // 2


class Period(NamedTuple):
    start: float
    end: float
    value: float
    unknown_s: float
    """For how much of it the source was bad or the service was down."""
    carried: float
    """How much of `value` was counted unseen, in a gap that began in an earlier period."""


class Calendar(NamedTuple):
    schedule: Schedule
    zone: ZoneInfo

    def end_after(self, moment: float) -> int:
        return next_due(self.schedule, self.zone, int(moment))


@dataclass
class OpenPeriod:
    start: float
    seen: float
    """The wall time up to which it is accounted for."""
    value: float = 0
    watched_s: float = 0
    carried: float = 0
    began_blind: bool = False

    def until(self, end: float) -> Period:
        unknown_s = max(0.0, round(end - self.start - self.watched_s, 3))
        return Period(self.start, end, _tidy(self.value), unknown_s, _tidy(self.carried))

    def add(self, counts: float) -> None:
        self.value += counts
        if self.began_blind:
            self.carried, self.began_blind = self.carried + counts, False

    def end(self, calendar: Calendar) -> int:
        return calendar.end_after(max(self.start, self.seen))

    def advance(
        self, now: float, watched_s: float, calendar: Calendar | None, *, is_timing: bool, is_blind: bool
    ) -> list[Period]:
        """Gives the periods that have ended. The last `watched_s` before now were watched.

        Those seconds come from the monotonic clock, so setting the wall clock adds no time and takes none.
        """
        if self.seen < NEVER_SET_BEFORE <= now or NEVER_SET_BEFORE <= now < self.start - CORRECTION_S:
            self.start = self.seen = now - watched_s - self.watched_s  # It began by a clock that was wrong.
        ended: list[Period] = []
        while calendar is not None and (end := self.end(calendar)) <= now:
            if len(ended) >= MAX_EMPTY_IN_A_ROW and (rest := tally(*calendar, end, int(now))):
                end = rest.last
            before_end_s = max(0.0, watched_s - (now - end))
            self._watch(before_end_s, is_timing)
            watched_s -= before_end_s
            ended.append(self.until(end))
            self.start = self.seen = end
            self.value = self.watched_s = self.carried = 0
            self.began_blind = is_blind
        self._watch(watched_s, is_timing)
        if now >= NEVER_SET_BEFORE or self.seen < NEVER_SET_BEFORE:  # Else it waits for the clock to be set.
            self.seen = now
        return ended

    def _watch(self, seconds: float, is_timing: bool) -> None:
        self.watched_s += seconds
        if is_timing:
            self.value += seconds


def _tidy(value: float) -> float:
    """Without the dust of many additions, and whole if it is."""
    rounded = round(value, 6)
    return int(rounded) if rounded == int(rounded) and rounded < 1 << 63 else float(rounded)
