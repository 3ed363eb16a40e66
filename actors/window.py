"""The values that an `aggregate` step has seen lately. Each is a row of its own in the store."""

import bisect
import hashlib
import math
from fractions import Fraction
from typing import NamedTuple

from tagwright.actors.plant.plant import Plant
from tagwright.actors.workflow.state import WorkflowState
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import FrozenMap
from tagwright.runtime.store import Table

MAX_VALUES = 200_000
CLOCK_SET_BACK_S = 3 * 3600


class WindowShape(NamedTuple):
    span_s: float | None
    size: int | None
    tumbling: bool


class Window:
    """A tumbling window begins at a multiple of its span in UTC: one of a minute begins on the minute."""

    def __init__(self, shape: WindowShape, table: Table | None = None) -> None:
        self._shape = shape
        self._table = Table() if table is None else table
        rows = [(at, int(key), number) for key, (at, number) in self._table.items()]
        self._by_time: list[tuple[float, int, float]] = sorted(rows)
        self._by_size = sorted(number for _, _, number in rows)
        self._sum = sum(map(Fraction, self._by_size), Fraction())  # exact, so that it never drifts
        self._serial = max((serial for _, serial, _ in rows), default=0)

    @classmethod
    def kept(cls, plant: Plant, workflow: str, identity: str, shape: WindowShape) -> "Window":
        """The stored window of one step. A step whose `identity` has changed starts with an empty one."""
        name = f"window {hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        state = plant.service(WorkflowState)
        return state.own(workflow, name, lambda: cls(shape, state.table(workflow, name)))

    def add(self, at: float, number: float | None) -> FrozenMap | None:
        """Gives a sliding window as it now stands, or a tumbling one that has just closed, or else None.

        Without a number, only time moves on.
        """
        span_s, size, tumbling = self._shape
        newest = max(at, self._by_time[-1][0]) if self._by_time else at
        closed = None
        if span_s is not None and newest - at > max(span_s, CLOCK_SET_BACK_S):
            self._drop(len(self._by_time))  # Not a late event but a clock that was set back.
            newest = at
        if span_s is not None and tumbling:
            period = math.floor(newest / span_s)
            if self._by_time and math.floor(self._by_time[0][0] / span_s) < period:
                closed = self._close()
            if math.floor(at / span_s) < period:
                number = None
        elif span_s is not None:
            start = round(newest - span_s, 6)
            self._drop(bisect.bisect_right(self._by_time, (start, math.inf)))
            if at <= start:
                number = None
        elif size is not None and number is not None:
            self._drop(len(self._by_time) + 1 - size)
        if number is not None:
            self._insert(at, number)
        if tumbling:
            return self._close() if len(self._by_time) == size else closed
        return self.summary() if self._by_time else None

    def remove(self, at: float) -> None:
        """The source has taken back the value of that time."""
        index = bisect.bisect_left(self._by_time, (at,))
        if index < len(self._by_time) and self._by_time[index][0] == at:
            self._forget(self._by_time.pop(index))

    def summary(self) -> FrozenMap:
        sizes = self._by_size
        if not sizes:
            return FrozenMap(avg=None, min=None, max=None, sum=0, count=0)
        try:
            total = float(self._sum)
        except OverflowError:
            raise Refusal("the window's sum is not a finite number") from None
        average = float(self._sum / len(sizes))
        return FrozenMap(avg=average, min=sizes[0], max=sizes[-1], sum=total, count=len(sizes))

    def _insert(self, at: float, number: float) -> None:
        if len(self._by_time) >= MAX_VALUES:
            raise Refusal(f"a window holds {MAX_VALUES:,} values: make it shorter")
        self._serial += 1
        # A window by count goes by arrival, so that a clock set back cannot freeze it.
        at = max(at, self._by_time[-1][0]) if self._shape.size and self._by_time else at
        bisect.insort(self._by_time, (at, self._serial, number + 0))
        bisect.insort(self._by_size, number + 0)
        self._sum += Fraction(number)
        self._table.put(str(self._serial), (at, number + 0))

    def _close(self) -> FrozenMap:
        summary = self.summary()
        self._drop(len(self._by_time))
        return summary

    def _drop(self, oldest: int) -> None:
        for row in self._by_time[: max(oldest, 0)]:
            self._forget(row)
        del self._by_time[: max(oldest, 0)]

    def _forget(self, row: tuple[float, int, float]) -> None:
        _, serial, number = row
        del self._by_size[bisect.bisect_left(self._by_size, number)]
        self._sum -= Fraction(number)
        self._table.delete(str(serial))
