"""What a workflow, handler, job or alarm names when it runs, as far as its definition says."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from tagwright.actors.expressions import is_template

At = tuple[str | int, ...]
"""A place in a definition, by the names of the models' fields."""
COMPUTED = object()
_MODEL_CLASS = type(BaseModel)  # isinstance would go through pydantic's own check, which is slow.

Verb = Literal["write", "read", "send", "call"]
_VERBS: dict[str, Verb] = {
    "writeTag": "write", "tag": "read", "tagInfo": "read", "workflows.run": "call",
    "messages.send": "send", "messages.sendRequest": "send",
}  # fmt: skip
# Comments and other strings are matched too, so that nothing inside them counts.
_IN_SCRIPT = re.compile(
    rf"""(?<![\w$.])(?P<function>{"|".join(map(re.escape, _VERBS))})\s*\(\s*
    (?:(?P<quote>["'`])(?P<name>[^"'`\\\n$]*)(?P=quote)(?=\s*[,)]))?
    |//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?""",
    re.VERBOSE | re.DOTALL,
)
_TO_A_PEER = re.compile(r"""[{,]\s*["']?to["']?\s*[:,}]""")


class Effect(NamedTuple):
    verb: Verb
    name: str | None
    """None if it is computed."""
    at: At
    value: Any = COMPUTED
    """What a write gives its tag, expressions and all."""
    script_line: int | None = None


def located(model: BaseModel) -> list[tuple[At, Any]]:
    """A model and those inside it, at any depth, each with its place."""
    found: list[tuple[At, Any]] = []
    _gather(model, (), found)
    return found


def _gather(part: Any, at: At, found: list[tuple[At, Any]]) -> None:
    if type(part) is tuple:
        for index, item in enumerate(part):
            _gather(item, (*at, index), found)
    elif type(type(part)) is _MODEL_CLASS:
        found.append((at, part))
        for name, value in part.__dict__.items():
            if value and type(value) is not str:
                _gather(value, (*at, name), found)


def effects_of(part: Any, at: At = ()) -> Iterator[Effect]:
    """Of one step or action, without the steps inside it."""
    fields = part.__dict__
    match fields.get("kind"):
        case "write" if fields.get("values"):
            for path, value in part.values.items():
                yield Effect("write", _plain(path), (*at, "values", path), value)
        case "write":
            yield Effect("write", _plain(part.path), (*at, "path"), part.value)
        case "runWorkflow" | "workflow":
            yield Effect("call", _plain(part.workflow), (*at, "workflow"))
        case "sendMessage" if not fields.get("to"):
            yield Effect("send", _plain(part.name), (*at, "name"))
    if script := fields.get("script"):
        yield from _in_script(script, (*at, "script"))


def _plain(name: str) -> str | None:
    return None if is_template(name) else name


def _in_script(script: str, at: At) -> Iterator[Effect]:
    line, counted_to, may_go_to_a_peer = 1, 0, _TO_A_PEER.search(script) is not None
    for found in _IN_SCRIPT.finditer(script):
        if found["function"] is not None:
            line, counted_to = line + script.count("\n", counted_to, found.start()), found.start()
            verb = _VERBS[found["function"]]
            yield Effect(
                verb, None if verb == "send" and may_go_to_a_peer else found["name"], at, COMPUTED, line
            )
