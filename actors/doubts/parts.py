"""Doubts about one trigger, step or action, which need only the plant's definitions."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tagwright.actors.condition import TagCondition
from tagwright.actors.cron.schedule import parse
from tagwright.actors.cron.words import warnings
from tagwright.actors.doubts.conditions import why_never_back, why_never_true
from tagwright.actors.edge import Edge
from tagwright.actors.expressions import is_lone_expression, is_template
from tagwright.actors.plant.effects import COMPUTED, At
from tagwright.actors.tag_spec import TagSpec
from tagwright.runtime.errors import Refusal

Doubt = tuple[str, At]

_LONE_TAG = re.compile(r"""\{\{ *tag\((["'])([^"']*)\1\) *\}\}""")
_SCHEDULE_KEYS = {"interval": "interval_ms", "cron": "cron", "timeOfDay": "time"}


def of_part(part: Any, tags: Mapping[str, TagSpec | None]) -> Iterator[Doubt]:
    fields = part.__dict__
    if isinstance(part, TagCondition) and (tag := tags.get(part.path)) is not None:
        yield from _of_condition(part, tag)
    elif fields.get("kind") == "schedule":
        for name in sorted(part.model_fields_set & {*_SCHEDULE_KEYS.values()} - {_SCHEDULE_KEYS[part.type]}):
            if fields[name] != type(part).model_fields[name].default:
                yield f"this has no effect with type: {part.type}", (name,)
        if part.type == "cron":
            yield from ((warning, ("cron",)) for warning in warnings(part.schedule()))
    elif "schedule" in fields:
        yield from ((warning, ("schedule",)) for warning in warnings(parse(part.schedule)))


def _of_condition(condition: TagCondition, tag: TagSpec) -> Iterator[Doubt]:
    if tag.type == "json":
        yield (
            f"{tag.path} is a json tag, and this is never true while it holds a list or a mapping",
            ("path",),
        )
    elif (never := why_never_true(condition, tag)) is not None:
        yield never, ("threshold",)
    elif isinstance(condition, Edge) and (never := why_never_back(condition, tag)) is not None:
        yield never, ("hysteresis" if condition.hysteresis else "threshold",)


def of_write(tag: TagSpec, value: Any, tags: Mapping[str, TagSpec | None], watched: str | None) -> str | None:
    """Why it would be refused. `watched` is the tag that `value` comes from, if that is certain."""
    try:
        if not tag.writable or not (value is COMPUTED or is_template(value)):
            tag.acceptor()(value)
    except Refusal as refusal:
        return f"this write would be refused: {refusal}"
    if not isinstance(value, str) or not is_template(value) or (takes := _sort_of(tag)) is None:
        return None
    if not is_lone_expression(value):
        given, why = "text", "anything around an expression makes it text"
    else:
        found = _LONE_TAG.fullmatch(value)
        path = found[2] if found else watched if value.strip("{} ") == "value" else None
        if (source := tags.get(path or "")) is None or (sort := _sort_of(source)) is None:
            return None
        given, why = sort, f"{path} holds {sort}"
    return None if given == takes else f"this write would be refused: {tag.path} takes {takes}, and {why}"


def _sort_of(tag: TagSpec) -> str | None:
    return {None: None, "json": None, "bool": "true or false", "string": "text"}.get(tag.type, "a number")
