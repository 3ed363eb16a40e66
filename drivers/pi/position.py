"""Places in a stream, paging through the archive from one, and the seam between archive and live events.

PI has no sequence numbers, and timestamps repeat. So a place is a time and a count.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tagwright.drivers.pi.values import Value

REMEMBERED_VALUES = 100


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


class Seam:
    """Knows the live events that were read from the archive already, until the first one that is newer."""

    def __init__(self) -> None:
        self._first_ticks = self._last_ticks = 0
        self._recent: deque[tuple[int, Any]] = deque()
        self._is_open = False

    def open(self, position: Position, known: Iterable[Value]) -> None:
        """Begin at a position, unless an earlier gap has left the seam open."""
        if not self._is_open:
            self._is_open, self._first_ticks, self._last_ticks = True, position.ticks, position.ticks
            for value in known:
                self.cover(value)

    def cover(self, value: Value) -> None:
        """Takes the archive's values in their order."""
        ticks, recent = value[0], self._recent
        self._last_ticks = ticks
        recent.append((ticks, value[1]["value"]))
        while len(recent) > REMEMBERED_VALUES and recent[0][0] < ticks:
            recent.popleft()

    def repeats(self, event: Value) -> bool:
        """Takes the live events in their order."""
        if not self._is_open:
            return False
        ticks, action = event[0], event[1]["action"]
        if action == "Add" and ticks > self._last_ticks:
            self._is_open = False
            self._recent.clear()
            return False
        if action == "Add" and self._first_ticks <= ticks < self._last_ticks:
            return True
        if (ticks, event[1]["value"]) not in self._recent:
            return False
        self._recent.remove((ticks, event[1]["value"]))
        return action in ("Add", "Insert")
