"""When a schedule is due in a zone. Due times are whole seconds since 1970 in UTC.

All that schedules, previews or counts goes through `_days`, so they cannot disagree.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tagwright.actors.cron.schedule import Schedule

DAY_S = 24 * 3600
_EPOCH_DAY, _LAST_DAY = date(1970, 1, 1).toordinal(), date.max.toordinal() - 3


class Tally(NamedTuple):
    first: int
    last: int
    number: int


def due_times(schedule: Schedule, zone: ZoneInfo, after: float) -> Iterator[int]:
    """In order, and strictly later than `after`."""
    for start, times_s in _days(schedule, zone, after):
        for index in range(bisect_right(times_s, after - start), len(times_s)):
            yield start + times_s[index]


# Thousands of jobs ask the same two questions in the same second.
@lru_cache(maxsize=1024)
def next_due(schedule: Schedule, zone: ZoneInfo, after: int) -> int:
    return next(due_times(schedule, zone, after))


@lru_cache(maxsize=1024)
def tally(schedule: Schedule, zone: ZoneInfo, after: int, until: int) -> Tally | None:
    """The due times later than `after`, up to and including `until`. It takes a step a day, not a time."""
    first = last = number = 0
    for start, times_s in _days(schedule, zone, after):
        if start > until:
            break
        low, high = bisect_right(times_s, after - start), bisect_right(times_s, until - start)
        if low < high:
            first = first if number else start + times_s[low]
            last, number = start + times_s[high - 1], number + high - low
    return Tally(first, last, number) if number else None


def _days(schedule: Schedule, zone: ZoneInfo, since: float) -> Iterator[tuple[int, Sequence[int]]]:
    """For each day that may have due times: its first instant, and those times as seconds after it."""
    first = datetime.fromtimestamp(since, zone).toordinal()
    fell_yesterday = schedule.falls_on(date.fromordinal(first - 1))
    for day in range(first, _LAST_DAY):
        falls_today = schedule.falls_on(date.fromordinal(day))
        if falls_today or fell_yesterday:
            midnight = (day - _EPOCH_DAY) * DAY_S
            change = _change_near(zone, midnight)
            if change.old_s != change.new_s:
                # A change at midnight moves times of the day before into this one.
                midnights = (midnight - DAY_S,) * fell_yesterday + (midnight,) * falls_today
                yield _changing_day(schedule.times_s, schedule.is_wildcard, change, midnight, midnights)
            elif falls_today:
                yield midnight - change.old_s, schedule.times_s
        fell_yesterday = falls_today


class _Change(NamedTuple):
    """Of a zone's offset. A wall time is counted here in seconds, as if it were UTC."""

    at: int
    old_s: int
    new_s: int

    def instants(self, wall: int) -> list[int]:
        """When clocks show this time: never, once or twice."""
        before, after = wall - self.old_s, wall - self.new_s
        return [before] * (before < self.at) + [after] * (after >= self.at)

    def first_instant(self, wall: int) -> int:
        """When clocks first show this time or, if they skip it, the end of the gap."""
        return wall - self.old_s if wall - self.old_s < self.at else max(wall - self.new_s, self.at)


@lru_cache(maxsize=4096)
def _change_near(zone: ZoneInfo, midnight: int) -> _Change:
    """The one that touches this day or the day before. If there is none, its two offsets are the same."""

    def offset_s(instant: int) -> int:
        return (datetime.fromtimestamp(instant, zone).utcoffset() or timedelta()) // timedelta(seconds=1)

    near = range(midnight - 2 * DAY_S, midnight + 2 * DAY_S)
    old_s, new_s = offset_s(near[0]), offset_s(near[-1])
    index = 0 if old_s == new_s else bisect_left(near, True, key=lambda instant: offset_s(instant) != old_s)
    return _Change(near[index], old_s, new_s)


@lru_cache(maxsize=256)
def _changing_day(
    times_s: tuple[int, ...], is_wildcard: bool, change: _Change, midnight: int, midnights: tuple[int, ...]
) -> tuple[int, list[int]]:
    walls = [each + time_s for each in midnights for time_s in times_s]
    found = (
        chain.from_iterable(map(change.instants, walls)) if is_wildcard else map(change.first_instant, walls)
    )
    start, end = change.first_instant(midnight), change.first_instant(midnight + DAY_S)
    return start, sorted({instant - start for instant in found if start <= instant < end})
