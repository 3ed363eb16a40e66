"""From the text of a field to a function of the run. Equal texts share one function."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes

from tagwright.actors.expressions.compiler import compiled, joined
from tagwright.actors.expressions.context import Context, Evaluate
from tagwright.actors.expressions.values import MAX_WORK_BYTES, as_text, meter
from tagwright.runtime.messages import freeze

MAX_NODES = 500
MAX_DEPTH = 100

_TOO_MUCH = f"the expression is too long or too deep: it may have {MAX_NODES} parts, {MAX_DEPTH} deep"

# Comment marks that nobody types, so that "{#" stays text.
_PARSER = jinja2.Environment(
    comment_start_string="\0{#", comment_end_string="#}\0", keep_trailing_newline=True
)
_STRING = r"""'(?:[^'\\]|\\.?)*+'?|"(?:[^"\\]|\\.?)*+"?"""
_PIECE = re.compile(rf"{_STRING}|\$trigger\b|[{{}}]", re.DOTALL)
# Jinja makes every line end a "\n". Half a surrogate pair, which no valid text has, stands in for "\r".
_RETURN = "\ud800"


def is_template(value: Any) -> bool:
    """Whether a field's value, or anything inside it, has an expression."""
    return "{{" in value or "{%" in value if isinstance(value, str) else any(_texts(value))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if is_template(value):
            yield value
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _for_jinja(source: str) -> str:
    """With `$trigger` as `trigger` in expressions but not in their strings, and `_RETURN` outside them."""
    pieces, done = [], 0
    while (start := source.find("{{", done)) >= 0:
        pieces.append(source[done:start].replace("\r", _RETURN))
        depth, done = 0, start
        for piece in _PIECE.finditer(source, start):
            pieces += source[done : piece.start()], piece[0].removeprefix("$")
            depth, done = depth + (piece[0] == "{") - (piece[0] == "}"), piece.end()
            if depth == 0:
                break
    return "".join(pieces) + source[done:].replace("\r", _RETURN)


@lru_cache(maxsize=256)
def _parsed(source: str) -> list[nodes.Expr]:
    try:
        tree = _PARSER.parse(_for_jinja(source))
    except jinja2.TemplateSyntaxError as error:
        message = (error.message or "").replace("end of print statement", "}}").rstrip(".")
        raise ValueError(f"the expression cannot be read: {message}") from None
    except (SyntaxError, ValueError):
        raise ValueError("the expression has a number that cannot be read") from None
    except RecursionError:
        raise ValueError(_TOO_MUCH) from None
    size, level = 0, list[nodes.Node](tree.body)
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.iter_child_nodes()]
        size += len(level)
    if level or size > MAX_NODES:
        raise ValueError(_TOO_MUCH)
    if not all(isinstance(statement, nodes.Output) for statement in tree.body):
        raise ValueError(
            "{% statements %} are not available: write {{ a if condition else b }}, or use a step"
        )
    return [part for output in tree.body if isinstance(output, nodes.Output) for part in output.nodes]


def _lone_expression(source: str) -> nodes.Expr | None:
    # A block scalar in YAML ends with a line break, and that must not turn a number into text.
    parts = _parsed(source.removesuffix("\n"))
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData) else None


def is_lone_expression(source: str) -> bool:
    return is_template(source) and _lone_expression(source) is not None


def lone_variable(value: Any) -> str | None:
    """The name, if the value is `{{ name }}`: so common that a step may look it up itself."""
    lone = _lone_expression(value) if isinstance(value, str) and is_template(value) else None
    return lone.name if isinstance(lone, nodes.Name) and lone.name not in ("trigger", "null") else None


@lru_cache(maxsize=4096)
def compile_text(source: str, escape: Callable[[str], str] = str) -> Evaluate:
    """Always gives text. What expressions put into it goes through `escape`."""
    if not is_template(source):
        return lambda _: source
    return _metered(joined([_text_part(part, escape) for part in _parsed(source)]))


def _metered(evaluate: Evaluate) -> Evaluate:
    def start_afresh(context: Context) -> Any:
        meter.left_bytes = MAX_WORK_BYTES
        return evaluate(context)

    return start_afresh


def _text_part(part: nodes.Expr, escape: Callable[[str], str]) -> Evaluate:
    if isinstance(part, nodes.TemplateData):
        text = part.data.replace(_RETURN, "\r")
        return lambda _: text
    evaluate = compiled(part)
    if escape is str or (isinstance(part, nodes.Filter) and part.name in ("urlencode", "tojson")):
        return evaluate
    return lambda context: escape(as_text(evaluate(context)))


@lru_cache(maxsize=4096)
def _compile_string(source: str) -> Evaluate:
    lone = _lone_expression(source)
    if lone is None:
        return compile_text(source)
    return compiled(lone) if isinstance(lone, nodes.Name) else _metered(compiled(lone))


def compile_value(value: Any) -> Evaluate:
    """Frozen JSON data with expressions anywhere in it. Text that is one expression keeps that one's type."""
    if not is_template(value):
        return lambda _: value
    if isinstance(value, str):
        return _compile_string(value)
    if isinstance(value, tuple):
        items = [compile_value(item) for item in value]
        return lambda context: freeze([item(context) for item in items])
    fields = [(name, compile_value(item)) for name, item in value.items()]
    return lambda context: freeze({name: field(context) for name, field in fields})


def compile_condition(condition: str | bool) -> Callable[[Context], Any]:
    if isinstance(condition, str) and _lone_expression(condition.strip()) is None:
        # As text it would always count as true.
        raise ValueError('a condition is one expression with nothing around it, such as "{{ value > 5 }}"')
    return compile_value(condition.strip() if isinstance(condition, str) else condition)


def tags_named(value: Any) -> Iterator[str]:
    """The paths that `tag(...)` and `quality(...)` are given as plain text."""
    for source in _texts(value):
        if "tag" in source or "quality" in source:
            yield from _tags_named_in(source)


@lru_cache(maxsize=256)
def _tags_named_in(source: str) -> list[str]:
    paths = []
    for call in nodes.Output(_parsed(source)).find_all(nodes.Call):
        match call:
            case nodes.Call(node=nodes.Name(name="tag" | "quality"), args=[nodes.Const(value=path)]):
                paths.append(str(path))
    return paths


def variables_needed(value: Any) -> Iterator[str]:
    """Those without which an expression fails, so not those that it tests or gives a default."""
    for source in _texts(value):
        yield from _variables_needed(source)


@lru_cache(maxsize=4096)
def _variables_needed(source: str) -> tuple[str, ...]:
    try:
        tree = nodes.Output(_parsed(source))
    except ValueError:
        return ()  # The field takes no expressions.
    excused = {"trigger", "null"}
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        if isinstance(node, nodes.Filter | nodes.Test) and node.name in ("default", "defined", "undefined"):
            excused |= {name.name for name in node.find_all(nodes.Name)}
    functions = {id(call.node) for call in tree.find_all(nodes.Call)}
    names = (name.name for name in tree.find_all(nodes.Name) if id(name) not in functions)
    return tuple(name for name in dict.fromkeys(names) if name not in excused)
