"""Which due times have been dealt with, so that none is taken twice whatever the wall clock does.

It has no clock and no I/O of its own. Its owner gives it the time, and stores its `row`.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from tagwright.actors.cron.calendar import Tally, next_due, tally
from tagwright.actors.cron.schedule import Schedule

LATE_S = 60
CORRECTION_S = 3 * 3600
RECENT_S = 48 * 3600
MAX_STRETCHES = 32
MAX_MARKS = 8
NEVER_SET_BEFORE = 1_735_689_600  # 2025: a clock that leaps past this from earlier had not been set


class Reckoning(NamedTuple):
    missed: Tally | None
    due: int | None


class Ledger:
    __slots__ = ("_claimed", "_counting", "_cursor", "_marks", "_schedule", "_unbroken", "_zone")

    def __init__(self, schedule: Schedule, zone: ZoneInfo, now: float, row: Any = None) -> None:
        """Times since `row` was stored still count, if it was counting by the same schedule."""
        self._schedule, self._zone = schedule, zone
        self._counting: str | None = f"{' '.join(schedule.fields)} {zone}"
        counted, cursor, marks, claimed = row or (None, int(now), (), ())
        self._cursor: int = cursor
        """No time up to this one is still to come."""
        self._marks: tuple[int, ...] = marks
        """Where the cursor stood at each correction. The clock may yet return there."""
        self._claimed: tuple[tuple[int, int], ...] = claimed
        """The first and last of each stretch of due times that were all taken, oldest claim first."""
        self._unbroken = False
        self._notice(now, 0)
        if counted != self._counting:
            self._cursor, self._marks = max(self._cursor, int(now)), ()

    @property
    def row(self) -> tuple[Any, ...]:
        return (self._counting, self._cursor, self._marks, self._claimed)

    def pause(self) -> None:
        """Its `row` then makes a ledger that counts from the moment it is made."""
        self._counting = None

    def _notice(self, now: float, set_back_s: float) -> None:
        """A clock that went back a little is waited for. One that went back far was corrected."""
        if now < self._cursor and max(set_back_s, self._cursor - now) > CORRECTION_S:
            self._marks = (*self._marks, self._cursor)[-MAX_MARKS:]
            self._cursor, self._unbroken = int(now), False

    def next_due(self) -> int:
        due = next_due(self._schedule, self._zone, self._cursor)
        for first, last in sorted(self._claimed):
            if first <= due <= last:
                due = next_due(self._schedule, self._zone, last)
        return due

    def reckon(self, now: float, set_back_s: float = 0, *, was_down: bool = False) -> Reckoning:
        """Account for every time up to now. The newest is claimed, unless it is too late for that."""
        self._notice(now, set_back_s)
        if (due := self.next_due()) > now:
            return Reckoning(None, None)
        missed, until = None, int(now)
        if was_down or now - due >= LATE_S:
            latest = self._unclaimed(max(self._cursor, math.ceil(now - LATE_S) - 1), until)
            if was_down or latest is None:
                missed = self._unclaimed(self._counts_from(now), until)
                self._move_to(until)
                self._unbroken = False
                return Reckoning(missed, None)
            due, self._unbroken = latest.last, False
            missed = self._unclaimed(self._counts_from(now), due - 1)
        self._move_to(due)
        self.claim(due)
        return Reckoning(missed, due)

    def claim(self, due: int) -> None:
        """Two days' worth of claims are kept, and not the last two days': the clock may be wrong now."""
        stretches = [*self._claimed, (due, due)]
        if self._unbroken:
            stretches[-2:] = [(stretches[-2][0], due)]
        kept: list[tuple[int, int]] = []
        room_s = RECENT_S
        for first, last in reversed(stretches[-MAX_STRETCHES:]):
            if room_s <= 0 and len(kept) > 1:
                break
            kept.append((max(first, last - max(room_s, 0)), last))
            room_s -= next_due(self._schedule, self._zone, last) - first
        self._claimed, self._unbroken = tuple(reversed(kept)), True

    def _move_to(self, cursor: int) -> None:
        self._cursor = cursor
        if self._marks:
            self._marks = tuple(mark for mark in self._marks if mark > cursor)

    def _counts_from(self, now: float) -> int:
        """A clock that leaps back to where it once was has missed nothing on the way there."""
        since = max([self._cursor, *(mark for mark in self._marks if mark <= now + CORRECTION_S)])
        return int(now) if since < NEVER_SET_BEFORE <= now else since

    def _unclaimed(self, after: int, until: int) -> Tally | None:
        parts = [
            part for gap in self._gaps(after, until) if (part := tally(self._schedule, self._zone, *gap))
        ]
        return Tally(parts[0].first, parts[-1].last, sum(part.number for part in parts)) if parts else None

    def _gaps(self, after: int, until: int) -> Iterator[tuple[int, int]]:
        for first, last in sorted(self._claimed):
            if last > after and first <= until:
                yield after, first - 1
                after = last
        yield after, until
