"""What operators mean for JSON data, and the bounds that keep each of them cheap."""

import json
import math
import operator
from collections.abc import Callable
from typing import Any

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_INT, MAX_VALUE_BYTES, MIN_INT, TOO_LARGE, pack

NUMBERS = frozenset({int, float, bool})
MAX_WORK_BYTES = 4 * MAX_VALUE_BYTES

to_json = json.JSONEncoder(ensure_ascii=False).encode


class Missing(Refusal):
    """A name, field or item that is not there. `default` and `is defined` catch it.

    It takes a function that gives its message, since finding a suggestion is wasted on those two.
    """

    def __str__(self) -> str:
        return str(self.args[0]())


class _Meter:
    """What the expression under evaluation may still go through. Evaluations never wait, so never overlap."""

    left_bytes = MAX_WORK_BYTES


meter = _Meter()


def as_text(value: Any) -> str:
    """How a value reads inside text: as in JSON, but text has no quotes."""
    if isinstance(value, str):
        return value
    return repr(value) if type(value) is int or type(value) is float else to_json(value)


def within_quotes(text: str) -> str:
    """Escaped for a place between the quotes of a JSON string."""
    return to_json(text)[1:-1]


def shown(value: Any) -> str:
    """How a value reads inside an error."""
    text = to_json(value)
    return text if len(text) <= 80 else text[:77] + "..."


def bounded(value: Any) -> Any:
    """Refuses a value that no tag could hold, and counts a text, list or mapping as work."""
    kind = type(value)
    if kind is float:
        if not math.isfinite(value):
            raise Refusal("the result is not a finite number")
    elif kind is int:
        if not MIN_INT <= value <= MAX_INT:
            raise Refusal("the result does not fit in 64 bits")
    elif isinstance(value, (str, tuple, dict)):
        size = len(value) if isinstance(value, str) and value.isascii() else len(pack(value))
        check_size(size)
        meter.left_bytes -= size
        if meter.left_bytes < 0:
            raise Refusal(f"the expression goes through more than {MAX_WORK_BYTES >> 20} MiB: use a script")
    return value


def check_size(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise Refusal(TOO_LARGE)


def member(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        if (name := key if type(key) is str else as_text(bounded(key))) in container:
            return container[name]
        raise Missing(lambda: f"there is no field {shown(name)}; the fields are {shown(list(container))}")
    if isinstance(container, (tuple, str)) and (
        isinstance(key, int) or (type(key) is float and key % 1 == 0)
    ):
        if -len(container) <= key < len(container):
            return container[int(key)]
        raise Missing(lambda: f"there is no item {key} among {len(container)}")
    raise Missing(lambda: f"{shown(container)} has no field {shown(key)}")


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
