"""The tags that follow one stream. They show its newest value, and never a late or backfilled one."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tagwright.drivers.driver import Reading
from tagwright.drivers.pi.archive import Archive
from tagwright.drivers.pi.values import Value, quality_of
from tagwright.drivers.point import INTEGER_RANGES, Point


def reading_of(point: Point, fields: Mapping[str, Any]) -> Reading:
    value, quality = fields["value"], quality_of(fields)
    if quality == "bad":
        what = value["name"] if isinstance(value, dict) else value if isinstance(value, str) else None
        return point.path, None, "bad", f"PI reports {what or 'a bad value'}"[:200]
    try:
        value = _converted(point, value)
    except TypeError:
        return point.path, None, "bad", f"PI's value {value!r:.80} does not fit this tag's type"
    return point.path, value, quality, None if quality == "good" else "PI marks it as questionable"


def _converted(point: Point, value: Any) -> Any:
    if point.type == "json":
        return value
    if isinstance(value, dict):
        value = value["name" if point.type == "string" else "code"]
    if value is None:
        raise TypeError
    if point.type is None and not point.is_scaled:
        return value
    if point.type == "string" and isinstance(value, str):
        return value
    if point.type == "bool" and value in (0, 1):
        return bool(value)
    if point.type in ("string", "bool") or not isinstance(value, int | float):
        raise TypeError
    if point.type not in INTEGER_RANGES or point.is_scaled:
        if not math.isfinite(value := point.to_engineering(float(value))):
            raise TypeError
        return value
    low, high = INTEGER_RANGES[point.type]
    if value != int(value) or not low <= value <= high:
        raise TypeError
    return int(value)


class StreamTags:
    def __init__(self, points: Sequence[Point], report: Callable[[Sequence[Reading]], None]) -> None:
        self.points = points
        self._report = report
        self._newest_ticks: int | None = None  # None while the current value has to be read
        self._doubts = 0

    def doubt(self) -> None:
        """Trust no event, and no read that is under way, until the current value has been read again."""
        self._newest_ticks = None
        self._doubts += 1

    async def refresh(self, archive: Archive, web_id: str) -> None:
        if self.points and self._newest_ticks is None:
            doubts = self._doubts
            ticks, fields = await archive.current(web_id)
            if doubts == self._doubts:
                self._newest_ticks = ticks
                self._report([reading_of(point, fields) for point in self.points])

    def take(self, events: Sequence[Value]) -> None:
        readings: list[Reading] = []
        for ticks, fields in events:
            if self._newest_ticks is None:
                break
            if fields["action"] not in ("Add", "Insert", "Update"):
                self.doubt()
            elif ticks >= self._newest_ticks:
                self._newest_ticks = ticks
                readings += [reading_of(point, fields) for point in self.points]
        if readings:
            self._report(readings)

    def spoil(self, reason: str) -> None:
        self.doubt()
        if self.points:
            self._report([(point.path, None, "bad", reason) for point in self.points])
