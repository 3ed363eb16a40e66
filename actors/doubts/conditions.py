"""Conditions that a tag's type or limits decide before it has any value."""

import math
from typing import NamedTuple

from tagwright.actors.condition import TagCondition
from tagwright.actors.edge import Edge
from tagwright.actors.tag_spec import TagSpec
from tagwright.drivers.point import INTEGER_RANGES


class _Range(NamedTuple):
    low: float
    high: float
    is_whole: bool

    def candidates(self, near: float) -> list[float]:
        """If a comparison with `near` is true for any value of the range, it is for one of these."""
        inside = [math.floor(near)] if self.is_whole else [near]
        return [self.low, self.high, *(value for value in inside if self.low <= value <= self.high)]

    def in_words(self) -> str:
        low, high = (f"{end:.15g}" if isinstance(end, float) else str(end) for end in self[:2])
        limits = [f"at least {low}"] * (self.low > -math.inf) + [f"at most {high}"] * (self.high < math.inf)
        return " and ".join(limits)


def _range_of(tag: TagSpec) -> _Range:
    if tag.type == "bool":
        return _Range(0, 1, True)
    low, high = -math.inf, math.inf
    if tag.type in INTEGER_RANGES:
        low, high = sorted(map(tag.to_engineering, INTEGER_RANGES[tag.type]))
    low, high = max(low, low if tag.min is None else tag.min), min(high, high if tag.max is None else tag.max)
    return _Range(low, high, tag.type in INTEGER_RANGES and not tag.is_scaled)


def _because(tag: TagSpec, values: _Range) -> str:
    if tag.type == "bool":
        return f"{tag.path} is a bool, which counts as 0 or 1"
    if tag.device is not None and tag.is_bounded:  # Its min and max bound writes, and not what is read.
        return f"{tag.path} is meant to be {values.in_words()}, unless its device reports otherwise"
    return f"{tag.path} is {values.in_words()}"


def why_never_true(condition: TagCondition, tag: TagSpec) -> str | None:
    values, never = _range_of(tag), f"{condition.in_words()} is never true"
    if any(map(condition.holds_for, values.candidates(condition.threshold))):
        return None
    if values.low < condition.threshold < values.high and tag.type != "bool":
        return f"{never}: {tag.path} holds whole numbers"
    return f"{never}: {_because(tag, values)}"


def why_never_back(edge: Edge, tag: TagSpec) -> str | None:
    values = _range_of(tag)
    if any(map(edge.is_back, values.candidates(edge.threshold))):
        return None
    return f"it fires once and never re-arms, since that needs {edge.way_back()}: {_because(tag, values)}"
