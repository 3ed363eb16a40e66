"""What is wrong with a definition, said so that its author can mend it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tagwright.actors.suggestions import nearest
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.model import Model

MAX_PROBLEMS = 50
OPERATOR = 'put quotes around an operator, as in ">="'


class Origin(NamedTuple):
    file: str
    line: int
    instance: str = ""
    """For a line of a template: the instance that it was filled in for, and where that stands."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" + (f" for the instance {self.instance}" if self.instance else "")


class Fields(dict[str, Any]):
    """A mapping from a file, which knows the line of each key."""

    __slots__ = ("lines", "origin")
    lines: dict[str, int]
    origin: Origin


class Items(list[Any]):
    """A list from a file, which knows the line of each item."""

    __slots__ = ("lines", "origin")
    lines: list[int]
    origin: Origin


class Problem(NamedTuple):
    message: str
    field: str = ""
    origin: Origin | None = None

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.origin, self.field, self.message) if part)


class Invalid(Refusal):
    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))


def origin_of(container: Any, key: Any) -> Origin | None:
    if isinstance(container, Fields | Items):
        return Origin(container.origin.file, container.lines[key])
    return None


def trail_of(detail: ErrorDetails, data: Any) -> list[tuple[Any, Any]]:
    """Follow one of pydantic's errors into the data: each key, with what holds it or would."""
    steps = list(detail["loc"])
    if isinstance(cause := detail.get("ctx", {}).get("error"), BadField):
        steps += cause.at
    if detail["type"].startswith("union_tag"):
        steps.append("kind")
    trail, node, kind_passed = [], data, False
    for step in steps:
        # A union of kinds puts the kind into the location, where the data has no such level.
        if isinstance(node, dict) and node.get("kind") == step and not kind_passed:
            kind_passed = True
        elif step != "[key]" and not _names_a_choice(step, node, detail):
            trail.append((node, step))
            node, kind_passed = node[step] if has(node, step) else None, False
    return trail


def _names_a_choice(step: str | int, node: Any, detail: ErrorDetails) -> bool:
    """Any other union puts the name of a class or a schema there, such as `SecretName`."""
    is_ours = isinstance(step, int) or step not in detail["loc"] or has(node, step)
    return not is_ours and (str(step)[:1].isupper() or "[" in str(step))


def has(holder: Any, key: Any) -> bool:
    return key in (
        holder if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ()
    )


def problem_at(trail: Sequence[tuple[Any, Any]], data: Any, prefix: str, message: str) -> Problem:
    field, origin = prefix, getattr(data, "origin", None)
    for holder, key in trail:
        field += f"[{key}]" if isinstance(key, int) else f".{key}"
        origin = (has(holder, key) and origin_of(holder, key)) or origin
    return Problem(message, field.lstrip("."), origin)


def problems_in(error: ValidationError, data: Any, prefix: str = "") -> Iterator[Problem]:
    """Each with its field and its line. Wording thousands would hold up the plant, and help nobody."""
    details = error.errors(include_url=False)
    for detail in details[:MAX_PROBLEMS]:
        trail = trail_of(detail, data)
        yield problem_at(trail, data, prefix, _sentence(detail, trail[-1][0] if trail else data))
    if len(details) > MAX_PROBLEMS:
        message = f"there are {len(details) - MAX_PROBLEMS:,} more errors from here on"
        yield problem_at(trail_of(details[MAX_PROBLEMS], data), data, prefix, message)


_EXPECTED = {
    "int": "a whole number",
    "float": "a number, with a point for decimals",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping of names to values",
    "model": "a mapping of names to values",
}


def _sentence(detail: ErrorDetails, parent: Any) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    match kind:
        case "value_error":
            return str(context["error"])
        case "missing":
            return "this is required"
        case "extra_forbidden":
            key = str(detail["loc"][-1])
            hint = " (a value with a comma in it needs quotes)" if given is None else ""
            return f"there is no such key{nearest(key, _likely_keys(parent, key)) or hint}"
        case "union_tag_not_found":
            return "this is required"
        case "union_tag_invalid":
            kinds = context["expected_tags"].replace("'", "")
            guess = nearest(context["tag"], kinds.split(", "))
            return f'there is no kind "{context["tag"]}"{guess}; the kinds are {kinds}'
        case "literal_error" if given == "" and "'>'" in context["expected"]:
            return OPERATOR
        case "literal_error":
            return f"must be {context['expected']}, not {_described(given)}"
        case "string_too_short":
            return "must not be empty"
        case "string_pattern_mismatch" if given != str(given).strip():
            return "must not be blank, or begin or end with a space"
        case "string_pattern_mismatch":
            return f"{_described(given)} has a character that is not allowed here"
        case "recursion_loop":
            return "is nested too deeply"
    if kind.endswith(("_type", "_parsing", "_from_float", "_number")) and (
        expected := _EXPECTED.get(kind.partition("_")[0])
    ):
        may_be_secret = isinstance(given, str) and {"auth", "headers"} & set(detail["loc"][-1:])
        return f"must be {expected}, not {'text' if may_be_secret else _described(given)}"
    message = detail["msg"].removeprefix("Input ").replace("should", "must").replace(" after validation", "")
    return message[0].lower() + message[1:]


def _described(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "empty" if value is None else f'"{str(value)[:60]}"'


def all_models() -> list[type[Model]]:
    models: list[type[Model]] = [Model]
    for model in models:
        models += model.__subclasses__()
    return models


def _likely_keys(data: Any, refused: str) -> list[str]:
    """The keys that a mapping may still be given. pydantic does not name its model, so the best fit is it."""
    if not isinstance(data, dict):
        return []
    choices: list[set[str]] = [set()]
    for model in all_models():
        fields = model.model_fields
        keys = {field.alias or name for name, field in fields.items()}
        if refused not in keys and (
            "kind" not in keys or data.get("kind") in get_args(fields["kind"].annotation)
        ):
            choices.append(keys)
    shared = [len(keys & data.keys()) for keys in choices]
    best = max(shared)
    return sorted(
        {key for keys, count in zip(choices, shared, strict=True) if count == best for key in keys}
        - data.keys()
    )
