"""What operators mean for JSON data, and the bounds that keep each of them cheap."""

import json
import math
import operator
from collections.abc import Callable
from typing import Any

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_INT, MAX_VALUE_BYTES, MIN_INT

NUMBERS = (int, float, bool)


class Missing(Refusal):
    """A name, field or item that is not there. `default` and `is defined` catch it."""


def as_text(value: Any) -> str:
    """How a value reads inside text: as in JSON, but text has no quotes."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown(value: Any) -> str:
    """How a value reads inside an error."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else text[:77] + "..."


def bounded(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        if not math.isfinite(value):
            raise Refusal("the result is not a finite number")
    elif kind is int:
        if not MIN_INT <= value <= MAX_INT:
            raise Refusal("the result does not fit in 64 bits")
    elif kind is str:
        check_length(len(value))
    return value


def check_length(length: int) -> None:
    if length > MAX_VALUE_BYTES:
        raise Refusal(f"the text would have more than {MAX_VALUE_BYTES:,} characters")


def member(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        if (name := as_text(key)) in container:
            return container[name]
        raise Missing(f"there is no field {shown(name)}; the fields are {shown(list(container))}")
    if isinstance(container, tuple | str) and isinstance(key, int | slice):
        try:
            return container[key]
        except IndexError:
            raise Missing(f"there is no item {key} among {len(container)}") from None
    raise Missing(f"{shown(container)} has no field {shown(str(key))}")


def _power(base: float, exponent: float) -> float:
    whole = isinstance(base, int) and isinstance(exponent, int) and 0 <= exponent <= 64
    return base**exponent if whole else math.pow(base, exponent)


ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _power,
}

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
    "in": lambda item, container: item in container,
    "notin": lambda item, container: item not in container,
}
