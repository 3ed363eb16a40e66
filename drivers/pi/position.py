"""Places in a stream, paging through the archive from one, and the seam between archive and live events.

PI has no sequence numbers, and timestamps repeat. So a place is a time and a count.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tagwright.drivers.pi.values import Value

_SPENT = -1  # No hash has this value.


class Position(NamedTuple):
    """Behind it lie all older values, and the first `passed` of those that have this very time."""

    ticks: int
    passed: int = 0

    def after(self, value: Value) -> "Position":
        ticks, action = value[0], value[1]["action"]
        if ticks < self.ticks or action == "Refresh":
            return self
        passed = self.passed if ticks == self.ticks else 0
        if action == "Remove":
            return Position(ticks, passed - 1) if passed else self
        return Position(ticks, passed + 1 if action in ("Add", "Insert") else max(passed, 1))

    def after_all(self, values: Iterable[Value]) -> "Position":
        position = self
        for value in values:
            position = position.after(value)
        return position


class Page(NamedTuple):
    known: Sequence[Value]
    """The values at the position's own time that lie behind it."""
    fresh: Sequence[Value]
    is_last: bool


def page_size(position: Position, wanted: int) -> int:
    """PI sends what is known once more. Asking for that on top makes every page advance."""
    return wanted + position.passed


def page_of(values: Sequence[Value], position: Position, wanted: int) -> Page:
    """Sort out the reply to a request for `page_size` values from the position's time on."""
    rest = [value for value in values if value[0] >= position.ticks]
    known = [value for value in rest[: position.passed] if value[0] == position.ticks]
    fresh = rest[len(known) :]
    return Page(known, fresh, len(values) < page_size(position, wanted) or not fresh)


def up_to(page: Page, first_live: Value | None) -> Page:
    """Leave to the live events what they have too, as they also have what the archive compressed away."""
    if first_live is None:
        return page
    ticks, fields = first_live
    fresh = [value for value in page.fresh if value[0] <= ticks]
    is_last = page.is_last or len(fresh) < len(page.fresh)
    if is_last and fresh and fresh[-1][0] == ticks and fresh[-1][1]["value"] == fields["value"]:
        # With others at the same time it is unclear which are live. The seam sorts those out.
        is_alone = len(fresh) == 1 or fresh[-2][0] < ticks
        fresh = fresh[:-1] if is_alone else fresh
    return Page(page.known, fresh, is_last)


def _mark(value: Value) -> int:
    """Of the text, since -1 and -2 have the same hash. PI may write one number as 1 and as 1.0."""
    return hash(repr(value[1]["value"]).removesuffix(".0"))


class Seam:
    """Knows the live events that were read from the archive already.

    Those that lengthen the stream can be repeats only until the first that is newer. An insertion can come
    after that, so each value of a backfill is remembered for a while, in 16 bytes.
    """

    def __init__(self) -> None:
        self._first_ticks = self._last_ticks = 0
        self._ticks, self._marks = array("q"), array("q")
        self._kept = 0
        self._is_open = False

    def open(self, position: Position, known: Iterable[Value]) -> None:
        """Begin at a position, unless an earlier gap has left the seam open."""
        if not self._is_open:
            self._is_open, self._first_ticks, self._last_ticks = True, position.ticks, position.ticks
            for value in known:
                self.cover(value)

    def cover(self, value: Value) -> None:
        """Takes the archive's values in their order."""
        self._last_ticks = value[0]
        self._ticks.append(value[0])
        self._marks.append(_mark(value))

    def trim(self, most: int, waiting: Iterable[Value]) -> None:
        """Past `most` values, forget the older half, except for the times of live events that wait."""
        ticks, marks = self._ticks, self._marks
        if len(ticks) > most + self._kept:
            end = len(ticks) - most // 2
            times = sorted({self._last_ticks, *(event[0] for event in waiting)})
            kept = [place for time in times for place in self._places(time) if place < end]
            for column in (ticks, marks):
                column[:end] = array("q", [column[place] for place in kept])
            self._kept = len(kept)

    def forget(self) -> None:
        """For when every event from the time of the backfill has been dealt with."""
        if not self._is_open:
            del self._ticks[:], self._marks[:]
            self._kept = 0

    def _places(self, ticks: int) -> range:
        return range(bisect_left(self._ticks, ticks), bisect_right(self._ticks, ticks))

    def _place_of(self, event: Value) -> int | None:
        if not self._ticks or event[0] > self._ticks[-1]:
            return None
        mark = _mark(event)
        return next((place for place in self._places(event[0]) if self._marks[place] == mark), None)

    def is_in_doubt(self, event: Value, position: Position) -> bool:
        """It may be a repeat, or one more equal value of the same time. Only the archive can tell."""
        is_at_the_end = self._is_open and event[1]["action"] == "Add" and event[0] == position.ticks
        return is_at_the_end and self._place_of(event) is not None

    def repeats(self, event: Value) -> bool:
        """Takes the live events in their order."""
        ticks, action = event[0], event[1]["action"]
        if action == "Add":
            self._is_open = self._is_open and ticks <= self._last_ticks
            if not self._is_open:
                return False
            if self._first_ticks <= ticks < self._last_ticks:
                return True
        if (place := self._place_of(event)) is None:
            return False
        self._marks[place] = _SPENT
        return action in ("Add", "Insert")


def begins_with(page: Page, event: Value) -> bool:
    return any(value[0] == event[0] and _mark(value) == _mark(event) for value in page.fresh[:1])
