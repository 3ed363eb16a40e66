"""From a message's bytes to a tag's value, and back. Whatever does not fit raises a `Refusal`."""

import json
import math
import re
from functools import cached_property
from typing import Any

from tagwright.drivers.mqtt.fields import FieldPath, nest, pick
from tagwright.drivers.point import INTEGER_RANGES, Point
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_VALUE_BYTES, freeze

MAX_PAYLOAD_BYTES = MAX_VALUE_BYTES

_NOT_JSON = object()
_NUMBER = re.compile(r"[-+]?([0-9]{1,40}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FLAGS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


class Payload:
    """Parsed once, however many tags read it."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    @cached_property
    def text(self) -> str:
        if len(self._data) > MAX_PAYLOAD_BYTES:
            raise Refusal(f"the message has more than {MAX_PAYLOAD_BYTES:,} bytes, which is the limit")
        try:
            # Firmware written in C often sends its string's closing zero along.
            return self._data.decode("utf-8-sig").removesuffix("\0")
        except UnicodeDecodeError:
            raise Refusal("the message is not text in UTF-8") from None

    @cached_property
    def document(self) -> Any:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return _NOT_JSON


def decode(payload: Payload, point: Point, field: FieldPath) -> Any:
    """The frozen value in engineering units."""
    if point.type == "string" and not field:
        return payload.text
    if not payload.text:
        raise Refusal("the message is empty")
    if (found := payload.document) is _NOT_JSON:
        if field or point.type == "json":
            raise Refusal(f"the message is not JSON: {_shown(payload.text)}")
        found = payload.text
    found = pick(found, field)
    if found is None:
        raise Refusal("the message gives null")
    if point.type == "bool":
        return _as_flag(found)
    if point.type == "string" and not isinstance(found, str):
        raise Refusal(f"the message gives {_shown(found)}, which is not text")
    if point.type in (None, "string", "json") and not point.is_scaled:
        return freeze(found)
    return _finite(point.to_engineering(_as_number(found, point.type)))


def _as_flag(found: Any) -> bool:
    flag = _FLAGS.get(found.strip().lower()) if isinstance(found, str) else found
    if flag not in (True, False):
        raise Refusal(f"the message gives {_shown(found)}, and not true, false, on, off, 1 or 0")
    return bool(flag)


def _as_number(found: Any, value_type: str | None) -> float:
    if isinstance(found, str) and _NUMBER.fullmatch(text := found.strip()):
        found = int(text) if text.lstrip("+-").isdigit() else float(text)
    if type(found) not in (int, float):
        raise Refusal(f"the message gives {_shown(found)}, which is not a number")
    if value_type in INTEGER_RANGES:
        return _whole(found, value_type)
    try:
        return _finite(float(found))
    except OverflowError:
        raise Refusal(f"{_shown(found)} is too large for a float") from None


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise Refusal(f"the message gives {_shown(number)}")
    return number


def _whole(number: float, value_type: str) -> int:
    low, high = INTEGER_RANGES[value_type]
    if isinstance(number, float) and not (number.is_integer() and abs(number) < 1 << 53):
        raise Refusal(f"{_shown(number)} is not an exact whole number, as the type {value_type} needs")
    if not low <= number <= high:
        raise Refusal(f"{_shown(number)} is outside the range of {value_type}, {low} to {high}")
    return int(number)


def _shown(found: Any) -> str:
    if isinstance(found, dict | list):
        return "an object" if isinstance(found, dict) else "a list"
    text = json.dumps(found[:80] if isinstance(found, str) else found)
    return text if len(text) <= 60 else f"{text[:57]}..."


def encode(value: Any, point: Point, field: FieldPath) -> bytes:
    """The message that writes a value, in the form that `decode` reads."""
    raw = point.to_raw(value, whole=point.type in INTEGER_RANGES)
    if point.type in INTEGER_RANGES:
        raw = _whole(raw, point.type)
    return as_payload(nest(raw, field), quote_text=point.type == "json")


def as_payload(value: Any, *, quote_text: bool = False) -> bytes:
    """Text as it is, and anything else as JSON."""
    if quote_text or not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    data: bytes = value.encode()
    if len(data) > MAX_PAYLOAD_BYTES:
        raise Refusal(f"the payload has {len(data):,} bytes, and the limit is {MAX_PAYLOAD_BYTES:,}")
    return data
