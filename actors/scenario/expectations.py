"""Comparing what a scenario expects with what has happened."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tagwright.actors.alarm.section import find_alarm
from tagwright.actors.files.folder import FOLDER
from tagwright.actors.plant.plant import Plant
from tagwright.actors.scenario.files import content_of
from tagwright.actors.scenario.format import Expectation
from tagwright.actors.scenario.witness import Witness

MAX_SHOWN = 20


class Mismatch(NamedTuple):
    at: tuple[str, ...]
    expected: Any
    actual: Any
    hint: str | None = None
    why: Sequence[str] = ()

    def lines(self) -> list[str]:
        hint = f" ({self.hint})" if self.hint else ""
        values = [f"  expected: {_written(self.expected)}", f"  actual:   {_written(self.actual)}{hint}"]
        return [*values, *(f"  {sentence}" for sentence in self.why)]


def _written(value: Any) -> str:
    if isinstance(value, list) and len(value) > MAX_SHOWN:
        return f"{_written(value[:MAX_SHOWN])} and {len(value) - MAX_SHOWN:,} more"
    return json.dumps(value, ensure_ascii=False)


def same(expected: Any, actual: Any, *, partly: bool = False) -> bool:
    """Numbers may differ by rounding, and true is not 1. With `partly`, a mapping may have further keys."""
    if isinstance(expected, dict):
        return (
            isinstance(actual, dict)
            and (expected.keys() <= actual.keys() if partly else expected.keys() == actual.keys())
            and all(same(item, actual[key], partly=partly) for key, item in expected.items())
        )
    if isinstance(expected, list | tuple):
        return isinstance(actual, list | tuple) and _pairwise(
            expected, actual, lambda a, b: same(a, b, partly=partly)
        )
    if float in (type(expected), type(actual)) and {type(expected), type(actual)} <= {int, float}:
        return math.isclose(expected, actual, rel_tol=1e-12, abs_tol=1e-12)
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def _pairwise(expected: Sequence[Any], actual: Sequence[Any], match: Callable[[Any, Any], bool]) -> bool:
    return len(expected) == len(actual) and all(map(match, expected, actual))


def _among(expected: Sequence[str], actual: Sequence[str]) -> bool:
    """Each text is in some line, in this order. An empty list expects no line at all."""
    lines = iter(actual)
    return all(any(text in line for line in lines) for text in expected) if expected else not actual


def mismatches(expectation: Expectation, plant: Plant, witness: Witness) -> Iterator[Mismatch]:
    for path, expected in expectation.tags.items():
        value, quality, _, _, reason = plant.tag(path).sample
        if quality == "bad" and expectation.quality.get(path) != "bad":
            yield Mismatch(("tags", path), expected, value, f"its quality is bad: {reason}")
        elif not same(expected, value):
            yield Mismatch(("tags", path), expected, value)
    for path, wanted in expectation.quality.items():
        _, quality, _, _, reason = plant.tag(path).sample
        if quality != wanted:
            yield Mismatch(("quality", path), wanted, quality, reason)
    for owner, counts in expectation.runs.items():
        actual = witness.runs_of(owner)
        if any(actual.get(outcome, 0) != count for outcome, count in counts.items()) or (
            actual and not counts
        ):
            yield Mismatch(("runs", owner.partition("/")[2]), counts, actual)
    for key, state in expectation.alarms.items():
        stated, status = state.model_dump(exclude_none=True), find_alarm(plant, key).describe()
        if not same(stated, status, partly=True):
            yield Mismatch(("alarms", key), stated, {name: status[name] for name in stated})
    for name, expected in expectation.files.items():
        content = content_of(plant.data_folder / FOLDER / name, expected)
        if not same(expected, content, partly=True):
            yield Mismatch(("files", name), expected, content)
    yield from _sequences(expectation, plant, witness)


def _sequences(expectation: Expectation, plant: Plant, witness: Witness) -> Iterator[Mismatch]:
    for name, facts in witness.facts.items():
        if (expected := getattr(expectation, name)) is None:
            continue
        actual = list(facts)
        facts.clear()
        if name == "writes":
            expected = [{path: value} for write in expected for path, value in write.items()]
            named = {path for write in expected for path in write}
            actual = [
                write for write in actual if any(path in named or plant.tag(path).device for path in write)
            ]
        matches = (
            _among(expected, actual)
            if name in ("logs", "errors")
            else same(expected, actual, partly=name != "writes")
        )
        if not matches:
            yield Mismatch((name,), expected, actual)
