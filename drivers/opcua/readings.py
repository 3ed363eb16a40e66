"""From a value and its status code to a tag's reading."""

import math
from collections.abc import Callable
from typing import Any

from tagwright.drivers.driver import Reading
from tagwright.drivers.opcua.decoding import Unusable
from tagwright.drivers.opcua.encoding import excerpt, is_number
from tagwright.drivers.opcua.status import BAD, UNCERTAIN, describe_status
from tagwright.drivers.point import INTEGER_RANGES, Point
from tagwright.runtime.errors import Refusal


def scaled(value: Any, scale: Callable[[Any], Any]) -> Any:
    """Applies to a number, or to each number of an array."""
    if isinstance(value, list | tuple):
        return tuple([None if element is None else scaled(element, scale) for element in value])
    if not is_number(value):
        raise Refusal("scale and offset need a number, and this value is not one")
    result = scale(value)
    if not math.isfinite(result):
        raise Refusal(f"{value} is too large to scale")
    return result


def in_tag_terms(point: Point, value: Any) -> Any:
    """A variable's value in engineering units, and of the tag's `type` if it has one."""
    wanted = point.type
    if wanted is not None and wanted != "json":
        value = _as_type(value, "float" if point.is_scaled else wanted)
    return scaled(value, point.to_engineering) if point.is_scaled and value is not None else value


def _as_type(value: Any, wanted: str) -> Any:
    if type(value) is {"bool": bool, "string": str}.get(wanted):
        return value
    if is_number(value):
        if wanted.startswith("float"):
            return float(value)
        low, high = INTEGER_RANGES.get(wanted, (1, 0))
        if low <= value <= high and value == int(value):
            return int(value)
    raise Refusal(f"the server sent {excerpt(value)}, which is no {wanted}: leave the tag's type out")


def to_reading(point: Point, status: int, value: Any) -> Reading:
    if status & BAD:
        return point.path, None, "bad", describe_status(status)
    kind = type(value)
    if kind is Unusable:
        return point.path, None, "bad", value.reason
    if kind is float and not math.isfinite(value):
        return point.path, None, "bad", f"the server sent {value}, which is not a finite number"
    try:
        value = in_tag_terms(point, value)
    except Refusal as refusal:
        return point.path, None, "bad", str(refusal)
    if status & UNCERTAIN:
        return point.path, value, "uncertain", describe_status(status)
    return point.path, value, "good", None
