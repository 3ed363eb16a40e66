"""The filters (`value | round(1)`) and tests (`value is number`) of expressions."""

import json
import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from tagwright.actors.expressions.values import as_text, check_size, member, shown, to_json
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze

_ROUNDING = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
_ALL_DIGITS = Context(prec=400)
_NO_DEFAULT = object()
_PLACEHOLDER = re.compile(r"%%|(%[-+ 0#]*\d{0,2}(?:\.\d{1,2})?[sdifeEgGxXo])|%")
MAX_FORMAT_LENGTH = 1000


@lru_cache(maxsize=64, typed=True)
def _step(precision: int) -> Decimal:
    return Decimal(1).scaleb(-max(-20, min(precision, 20)))


def _round(value: float, precision: int = 0, method: str = "common") -> float:
    # In decimal and half up, as on paper: Python's round(2.5) is 2.
    rounded = Decimal(repr(value + 0)).quantize(_step(precision), _ROUNDING[method], _ALL_DIGITS)
    return float(rounded) + 0.0 if precision > 0 else int(rounded)


def _number(value: Any, default: Any, convert: Callable[[Any], Any]) -> Any:
    # Jinja gives 0 for what is no number, and 0 may be a real setpoint.
    try:
        if math.isfinite(number := convert(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    if default is _NO_DEFAULT:
        raise Refusal(f"{shown(value)} is not a number")
    return default


def _whole(value: Any) -> int:
    return int(float(value) if isinstance(value, str) and not value.strip("+- ").isdigit() else value)


def _format(pattern: str, *values: Any) -> str:
    if len(pattern) > MAX_FORMAT_LENGTH:
        raise Refusal(f"a format may have {MAX_FORMAT_LENGTH:,} characters")
    places = [found[1] for found in _PLACEHOLDER.finditer(pattern) if found[0] != "%%"]
    if None in places:
        raise Refusal("a format takes %s, %d, %f, %e, %g, %x and %o with widths up to 99, and %% for a %")
    pairs = zip(places, values, strict=True)
    return pattern % tuple(as_text(value) if place.endswith("s") else value for place, value in pairs)


def _join(items: Any, separator: str = "") -> str:
    texts = [as_text(item) for item in items]
    check_size(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def _replace(text: str, old: str, new: str) -> str:
    check_size(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _moment(value: Any, zone: ZoneInfo) -> datetime:
    if type(value) is int or type(value) is float:
        return datetime.fromtimestamp(value, zone)
    moment = datetime.fromisoformat(value)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def _date(zone: ZoneInfo, value: Any, format: str = "%Y-%m-%d %H:%M:%S") -> str:
    if len(format) > MAX_FORMAT_LENGTH or re.search(r"%[-_^#]*(\d{3}|\d*s)", format.replace("%%", "")):
        # The C library reckons %s in the machine's zone, whatever the moment's own is.
        raise Refusal("a date format may have 1,000 characters and widths up to 99; for %s, use epoch")
    return _moment(value, zone).strftime(format)


def _shift(
    zone: ZoneInfo, value: Any, days: int = 0, hours: float = 0, minutes: float = 0, seconds: float = 0
) -> str:
    # Days follow the calendar, so that a day later is the same time of day across a clock change.
    same_time = _moment(value, zone) + timedelta(days=days) if days else _moment(value, zone)
    return rfc3339(same_time.timestamp() + hours * 3600 + minutes * 60 + seconds, zone)


FILTERS: dict[str, Callable[..., Any]] = {
    "abs": lambda value: abs(value),
    "round": _round,
    "int": lambda value, default=_NO_DEFAULT: _number(value, default, _whole),
    "float": lambda value, default=_NO_DEFAULT: _number(value, default, float),
    "sqrt": lambda value: math.sqrt(value),
    "bit": lambda value, number: bool(value >> number & 1),
    "min": lambda items: min(items),
    "max": lambda items: max(items),
    "sum": lambda items: sum(items),
    "length": lambda items: len(items),
    "first": lambda items: member(items, 0),
    "last": lambda items: member(items, -1),
    "sort": lambda items, reverse=False: tuple(sorted(items, reverse=reverse)),
    "reverse": lambda items: items[::-1],
    "list": lambda items: tuple(items),
    "items": lambda fields: tuple(dict.items(fields)),
    "map": lambda items, *, attribute: tuple(member(item, attribute) for item in items),
    "join": _join,
    "string": as_text,
    "lower": lambda text: as_text(text).lower(),
    "upper": lambda text: as_text(text).upper(),
    "trim": lambda text: as_text(text).strip(),
    "replace": _replace,
    "split": lambda text, separator=None: tuple(str.split(text, separator)),
    "format": _format,
    "urlencode": lambda value: quote(as_text(value), safe=""),
    "tojson": lambda value: to_json(value),
    "fromjson": lambda text: freeze(json.loads(text)),
}

# These take no longer on a large value than on a small one.
QUICK_FILTERS = ("length", "first", "last")

# These get the plant's zone first.
TIME_FILTERS: dict[str, Callable[..., Any]] = {
    "date": _date,
    "shift": _shift,
    "epoch": lambda zone, value: _moment(value, zone).timestamp(),
}

TESTS: dict[str, Callable[..., bool]] = {
    "none": lambda value: value is None,
    "boolean": lambda value: isinstance(value, bool),
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "number": lambda value: type(value) in (int, float),
    "integer": lambda value: type(value) is int,
    "string": lambda value: isinstance(value, str),
    "mapping": lambda value: isinstance(value, dict),
    "sequence": lambda value: isinstance(value, tuple),
    "even": lambda value: abs(value) % 2 == 0,
    "odd": lambda value: abs(value) % 2 == 1,
    "divisibleby": lambda value, number: abs(value) % number == 0,
}
