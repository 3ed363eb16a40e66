"""The way to a value inside a JSON payload: `motor.phases[0].amps`."""

import re
from typing import Any

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_DEPTH

FieldPath = tuple[str | int, ...]

_STEP = re.compile(r"""\.([^.\[\]]+)|\.?\[(?:([0-9]{1,9})|"([^"]*)"|'([^']*)')\]""")


class MissingField(Refusal):
    """The payload is JSON, but has nothing at that place."""


def parse_field(text: str | None) -> FieldPath:
    """No field means the whole payload."""
    if text is None:
        return ()
    rest = text[1:] if text.startswith(("$.", "$[")) else f".{text}"
    steps: list[str | int] = []
    while rest:
        if (match := _STEP.match(rest)) is None or len(steps) == MAX_DEPTH:
            raise Refusal(
                'write a field as humidity, motor.speed or phases[0].amps, and a name with a dot as ["pm2.5"]'
            )
        steps.append(int(match[2]) if match[2] else match[1] or match[3] or match[4] or "")
        rest = rest[match.end() :]
    return tuple(steps)


def pick(document: Any, field: FieldPath) -> Any:
    for step in field:
        try:
            document = (document if isinstance(document, dict | list) else {})[step]  # type: ignore[index]
        except (LookupError, TypeError):
            wanted = f"item [{step}]" if isinstance(step, int) else f'field "{step}"'
            raise MissingField(f"the message has no {wanted}: {_contents(document)}") from None
    return document


def _contents(document: Any) -> str:
    if isinstance(document, dict):
        return f"it has {', '.join(map(ascii, list(document)[:20]))[:200] or 'none'}"
    return f"it has a list of {len(document)}" if isinstance(document, list) else "it has a single value"


def nest(value: Any, field: FieldPath) -> Any:
    """The smallest document that has this value at that place."""
    for step in reversed(field):
        value = {step: value}
    return value
