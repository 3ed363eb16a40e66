"""Jinja's tree, node by node, as closures. A `ValueError` here is an error at load."""

import inspect
from collections.abc import Callable
from functools import singledispatch
from typing import Any

from jinja2 import nodes

from tagwright.actors.expressions.context import Context, Evaluate
from tagwright.actors.expressions.filters import FILTERS, QUICK_FILTERS, TESTS, TIME_FILTERS
from tagwright.actors.expressions.values import (
    ARITHMETIC,
    COMPARISONS,
    NUMBERS,
    Missing,
    as_text,
    bounded,
    check_size,
    member,
    shown,
)
from tagwright.actors.suggestions import nearest
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze
from tagwright.runtime.model import checked

MAX_RANGE = 100_000
_MISUSE = (TypeError, ValueError, ArithmeticError, LookupError, AttributeError, OSError, RecursionError)


def _range(_context: Context, first: int, *rest: int) -> tuple[int, ...]:
    if len(numbers := range(first, *rest)) > MAX_RANGE:
        raise Refusal(f"a range may have {MAX_RANGE:,} numbers")
    return tuple(numbers)


def _path(path: Any) -> str:
    return as_text(path)[:1000]  # An error repeats it.


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "tag": lambda context, path: context.world.value_of(_path(path)),
    "quality": lambda context, path: context.world.quality_of(_path(path)),
    "now": lambda context: rfc3339(context.world.clock.now(), context.world.zone),
    "range": _range,
}


@singledispatch
def compiled(node: nodes.Node) -> Evaluate:
    raise ValueError("this piece of Jinja syntax is not available in expressions")


@compiled.register
def _constant(node: nodes.Const) -> Evaluate:
    value = checked(freeze, node.value)
    return lambda _: value


@compiled.register
def _name(node: nodes.Name) -> Evaluate:
    name = node.name
    if name == "trigger":
        return lambda context: context.trigger()
    if name == "null":
        return lambda _: None
    if name in ("tag", "now"):
        raise ValueError(f"{name} is a function: write {name}(...)")

    def variable(context: Context) -> Any:
        try:
            return context.variables[name]
        except KeyError:
            names = context.variables
            raise Missing(lambda: f'there is no variable "{name}"{nearest(name, names)}') from None

    return variable


@compiled.register
def _attribute(node: nodes.Getattr) -> Evaluate:
    container, name = compiled(node.node), node.attr
    return lambda context: member(container(context), name)


@compiled.register
def _item(node: nodes.Getitem) -> Evaluate:
    if isinstance(part := node.arg, nodes.Slice):
        ends = [compiled(end or nodes.Const(None)) for end in (part.start, part.stop, part.step)]
        return _applied("a slice", lambda items, *at: items[slice(*at)], [compiled(node.node), *ends], {})
    container, key = compiled(node.node), compiled(part)
    return lambda context: member(container(context), key(context))


@compiled.register
def _list(node: nodes.List | nodes.Tuple) -> Evaluate:
    items = [compiled(item) for item in node.items]
    return lambda context: bounded(freeze([item(context) for item in items]))


@compiled.register
def _map(node: nodes.Dict) -> Evaluate:
    pairs = [(compiled(pair.key), compiled(pair.value)) for pair in node.items]
    return lambda context: bounded(
        freeze({as_text(bounded(key(context))): value(context) for key, value in pairs})
    )


@compiled.register
def _and(node: nodes.And) -> Evaluate:
    left, right = compiled(node.left), compiled(node.right)
    return lambda context: left(context) and right(context)


@compiled.register
def _or(node: nodes.Or) -> Evaluate:
    left, right = compiled(node.left), compiled(node.right)
    return lambda context: left(context) or right(context)


@compiled.register
def _not(node: nodes.Not) -> Evaluate:
    operand = compiled(node.node)
    return lambda context: not operand(context)


@compiled.register
def _sign(node: nodes.Neg | nodes.Pos) -> Evaluate:
    return compiled(nodes.Mul(nodes.Const(-1 if isinstance(node, nodes.Neg) else 1), node.node))


@compiled.register
def _arithmetic(node: nodes.BinExpr) -> Evaluate:
    left, right, symbol = compiled(node.left), compiled(node.right), node.operator
    calculate = ARITHMETIC[symbol]

    def arithmetic(context: Context) -> Any:
        first, second = left(context), right(context)
        if type(first) in NUMBERS and type(second) in NUMBERS:
            try:
                return bounded(calculate(first, second))
            except ZeroDivisionError:
                raise Refusal(f"{shown(first)} cannot be divided by zero") from None
            except (OverflowError, ValueError):
                raise Refusal(f"{first} {symbol} {second} is not a finite number") from None
        if symbol == "+" and type(first) is type(second) and isinstance(first, str | tuple):
            return bounded(first + second)
        raise Refusal(f"{shown(first)} {symbol} {shown(second)} needs two numbers")

    return arithmetic


@compiled.register
def _comparison(node: nodes.Compare) -> Evaluate:
    first = compiled(node.expr)
    links = [(COMPARISONS[link.op], compiled(link.expr)) for link in node.ops]

    def comparison(context: Context) -> bool:
        left = first(context)
        for compare, operand in links:
            right = operand(context)
            try:
                if not compare(left, right):
                    return False
            except TypeError:
                raise Refusal(f"{shown(left)} cannot be compared with {shown(right)}") from None
            left = right
        return True

    return comparison


@compiled.register
def _concatenation(node: nodes.Concat) -> Evaluate:
    return joined([compiled(part) for part in node.nodes])


def joined(parts: list[Evaluate]) -> Evaluate:
    def join(context: Context) -> Any:
        texts, length = [], 0
        for part in parts:
            texts.append(text := as_text(part(context)))
            check_size(length := length + len(text))
        return bounded("".join(texts))

    return join


@compiled.register
def _choice(node: nodes.CondExpr) -> Evaluate:
    if node.expr2 is None:
        raise ValueError("an `if` inside an expression needs its `else`")
    test, yes, no = compiled(node.test), compiled(node.expr1), compiled(node.expr2)
    return lambda context: yes(context) if test(context) else no(context)


@compiled.register
def _call(node: nodes.Call) -> Evaluate:
    if not isinstance(node.node, nodes.Name):
        raise ValueError(
            "values have no methods: use a filter, such as name | upper or now() | date('%H:%M')"
        )
    what, function = f"{node.node.name}()", _known("function", node.node.name, FUNCTIONS)
    arguments, named = _arguments(what, function, [lambda context: context], node)
    return _applied(what, function, arguments, named, function is not _range)


@compiled.register
def _filter(node: nodes.Filter) -> Evaluate:
    assert node.node is not None
    subject, name = compiled(node.node), node.name
    if name == "default":
        return _default(subject, node)
    function = _known("filter", name, FILTERS | TIME_FILTERS, "default")
    zone: list[Evaluate] = [lambda context: context.world.zone] if name in TIME_FILTERS else []
    what = f"the filter {name}"
    return _applied(
        what, function, *_arguments(what, function, [*zone, subject], node), name in QUICK_FILTERS
    )


def _default(subject: Evaluate, node: nodes.Filter) -> Evaluate:
    def parameters(value: Evaluate, boolean: Evaluate = lambda _: False) -> tuple[Evaluate, Evaluate]:
        return value, boolean

    arguments, named = _arguments("the filter default", parameters, [], node)
    fallback, also_if_false = parameters(*arguments, **named)

    def default(context: Context) -> Any:
        try:
            value = subject(context)
        except Missing:
            return fallback(context)
        return fallback(context) if not value and also_if_false(context) else value

    return default


@compiled.register
def _test(node: nodes.Test) -> Evaluate:
    subject, name = compiled(node.node), node.name
    if name not in ("defined", "undefined"):
        what, function = f"the test {name}", _known("test", name, TESTS, "defined")
        return _applied(what, function, *_arguments(what, function, [subject], node), True)

    def is_defined(context: Context) -> bool:
        try:
            subject(context)
        except Missing:
            return name == "undefined"
        return name == "defined"

    return is_defined


def _known(noun: str, name: str, table: dict[str, Callable[..., Any]], *others: str) -> Callable[..., Any]:
    if name not in table:
        raise ValueError(f'there is no {noun} "{name}"{nearest(name, [*table, *others])}')
    return table[name]


def _arguments(
    what: str,
    function: Callable[..., Any],
    leading: list[Evaluate],
    node: nodes.Call | nodes.Filter | nodes.Test,
) -> tuple[list[Evaluate], dict[str, Evaluate]]:
    if node.dyn_args or node.dyn_kwargs:
        raise ValueError("* and ** are not available in calls")
    arguments = [*leading, *map(compiled, node.args)]
    named = {str(keyword.key): compiled(keyword.value) for keyword in node.kwargs}
    try:
        inspect.signature(function).bind(*arguments, **named)
    except TypeError as error:
        raise ValueError(f"{what} is called wrongly: {error}") from None
    return arguments, named


def _applied(
    what: str,
    function: Callable[..., Any],
    arguments: list[Evaluate],
    named: dict[str, Evaluate],
    is_quick: bool = False,
) -> Evaluate:
    """Unless the function `is_quick` at any size, what goes in and what comes out count as work."""

    def misuse(*given: Any) -> Refusal:
        data = [shown(each) for each in given if isinstance(each, str | int | float | tuple | dict | None)]
        return Refusal(f"{what} cannot work with {', '.join(data)}")

    def apply(context: Context) -> Any:
        values = [argument(context) for argument in arguments]
        options = {name: option(context) for name, option in named.items()} if named else {}
        try:
            if is_quick:
                return function(*values, **options)
            return bounded(function(*map(bounded, values), **options))
        except _MISUSE:
            raise misuse(*values, *options.values()) from None

    def apply_to_one(context: Context) -> Any:
        """Most filters are given nothing more, and gathering arguments would cost as much as their work."""
        value = arguments[0](context)
        try:
            return function(value) if is_quick else bounded(function(bounded(value)))
        except _MISUSE:
            raise misuse(value) from None

    return apply_to_one if len(arguments) == 1 and not named else apply
