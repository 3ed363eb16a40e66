"""A tag compared with a number: for triggers, `while`, `waitFor`, alarms and `timeInState`."""

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator

from tagwright.actors.plant.known import reference
from tagwright.runtime.model import Model, as_flag

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}
_SPELLINGS = {"≠": "!=", "≥": ">=", "≤": "<=", "==": "="}


def as_number(value: Any) -> float | None:
    """What a condition compares: booleans are 1 and 0, and text such as "42" is its number."""
    if isinstance(value, (int, float)):
        return value
    if isinstance(value, str) and len(value) < 100 and "_" not in value:
        try:
            number = int(value) if value.lstrip("-").isdigit() else float(value)
        except ValueError:
            return None
        return number if math.isfinite(number) else None
    return None


def _threshold(given: Any) -> float:
    if given is None:
        raise ValueError("give a number")
    # Not always a float, since a 64-bit counter must compare exactly.
    number = as_number(as_flag(given))
    if number is None or number - number != 0:
        raise ValueError(f'must be a number, with a point for decimals, not "{given}"')
    return number + 0


Operator = Annotated[
    Literal["=", "!=", ">", "<", ">=", "<="],
    BeforeValidator(lambda given: _SPELLINGS.get(given, given) if isinstance(given, str) else given),
]
WatchedTag = Annotated[str, reference("tags", draftable=True), Field(validate_default=True)]


class TagCondition(Model):
    path: WatchedTag = ""
    operator: Operator = "="
    threshold: Annotated[float, PlainValidator(_threshold, json_schema_input_type=float)] = 0

    def holds_for(self, number: float | None) -> bool:
        """None stands for bad quality or a value that is no number."""
        return number is not None and OPERATORS[self.operator](number, self.threshold)

    def checker(self, plant: "Plant") -> Callable[[], bool]:
        """Tells whether it holds at the moment."""

        def holds() -> bool:
            tag = plant.tag(self.path)
            return self.holds_for(tag.number(tag.sample))

        return holds

    def in_words(self) -> str:
        return f"{self.path} {self.operator} {self.threshold}"

    def lapsed(self) -> str:
        return f"cancelled: {self.in_words()} no longer holds"
