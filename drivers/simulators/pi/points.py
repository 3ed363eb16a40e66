"""The simulator's points and attributes: what they have recorded, and the updates that wait for a poll."""

import base64
import re
import uuid
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from tagwright.drivers.pi.values import TICKS_PER_S, ticks_of, timestamp_of

MAX_UPDATES = 200_000
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"([-+]?[0-9.]+)(ms|s|m|h|d)")

# Its time in ticks, its value, and the fields in which its envelope differs from a plain good one.
Recorded = tuple[int, Any, dict[str, Any] | None]
_time = itemgetter(0)


def state(name: str, code: int) -> dict[str, Any]:
    return {"Name": name, "Value": code, "IsSystem": False}


def system_state(name: str = "Pt Created", code: int = 253) -> dict[str, Any]:
    return {"Name": name, "Value": code, "IsSystem": True}


def span_ticks(text: str) -> int:
    if (span := _SPAN.fullmatch(text)) is None:
        raise ValueError(f"{text} is not a span of time")
    return round(float(span[1]) * _UNITS_S[span[2]] * TICKS_PER_S)


def parse_time(text: str, now: int) -> int:
    if not text.startswith("*"):
        return ticks_of(text)
    return now + (span_ticks(text[1:]) if text != "*" else 0)


@dataclass
class Signup:
    """A marker is its name and the number of updates that came before."""

    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    updates: list[tuple[str, Recorded]] = field(default_factory=list)
    forgotten: int = 0
    death: str | None = None

    @property
    def marker(self) -> str:
        return f"{self.name}_{self.forgotten + len(self.updates)}"

    def add(self, action: str, recorded: Recorded) -> None:
        self.updates.append((action, recorded))
        if len(self.updates) > MAX_UPDATES:
            self.forget(MAX_UPDATES // 2)

    def forget(self, count: int) -> None:
        del self.updates[:count]
        self.forgotten += count


@dataclass
class Stream:
    path: str
    created: int
    units: str = ""
    is_static: bool = False
    archive: list[Recorded] = field(default_factory=list)
    signup: Signup | None = None
    web_id: str = field(init=False)

    def __post_init__(self) -> None:
        # As long as a real one, and another for a stream that is made anew.
        identity = uuid.uuid4().bytes + self.path.upper().encode()
        self.web_id = "F1" + base64.urlsafe_b64encode(identity).decode().rstrip("=")

    def apply(self, action: str, recorded: Recorded) -> None:
        first, end = self._range(recorded[0], recorded[0])
        if action in ("Update", "Delete") and first < end:
            end -= 1
            del self.archive[end]
        if action in ("Add", "Insert", "Update"):
            self.archive.insert(end, recorded)

    def _range(self, start: int, end: int) -> tuple[int, int]:
        return bisect_left(self.archive, start, key=_time), bisect_right(self.archive, end, key=_time)

    def between(self, start: int, end: int, count: int | None = None) -> list[Recorded]:
        if end < start:
            return self.between(end, start)[::-1][:count]
        first, last = self._range(start, end)
        return self.archive[first : last if count is None else min(last, first + count)]

    def newest(self) -> Recorded:
        return self.archive[-1] if self.archive else (self.created, system_state(), None)

    def at(self, ticks: int) -> Recorded:
        """On the line between its neighbours, if they are numbers."""
        after = bisect_right(self.archive, ticks, key=_time)
        if not after:
            return ticks, system_state("No Data", 248), None
        time, value, _ = self.archive[after - 1]
        if after < len(self.archive) and {type(value), type(self.archive[after][1])} <= {int, float}:
            next_time, next_value, _ = self.archive[after]
            value += (next_value - value) * (ticks - time) / (next_time - time)
        return ticks, value, None

    def envelope(self, recorded: Recorded, *, has_annotated: bool) -> dict[str, Any]:
        ticks, value, others = recorded
        return {
            "Timestamp": timestamp_of(ticks),
            "Value": value,
            "UnitsAbbreviation": self.units,
            "Good": not (isinstance(value, dict) and value.get("IsSystem", True)),
            "Questionable": False,
            "Substituted": False,
            **({"Annotated": False} if has_annotated else {}),
            **(others or {}),
        }
