"""`<id>`, `<id:02>` and `<base + 3>` in a template's text, told apart from `a < b` and `<b>`."""

import ast
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tagwright.actors.suggestions import nearest
from tagwright.runtime.model import Plain

Values = Mapping[str, Any]
Number = int | Decimal

_CANDIDATE = re.compile(r"<(?! )([\w .()+*/%-]{1,100})(?<! )(?::0([1-9]))?>")
_OPERAND = re.compile(r"[0-9]+\.[0-9]+|\w+")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,20})?|0x[0-9a-fA-F]{1,16}")
_CLOSING_MARKUP = re.compile(r"</([\w-]+)>")
_OPERATORS: dict[type, Callable[[Number, Number], Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


@dataclass(frozen=True)
class Placeholder:
    typed: str
    operands: tuple[str, ...]
    calculate: Callable[[list[Number]], Number]
    width: int

    @property
    def names(self) -> list[str]:
        return [operand for operand in self.operands if not _NUMBER.fullmatch(operand)]

    def value(self, values: Values) -> Any:
        """A lone name gives what the instance gave. Raises `ValueError`."""
        if len(self.operands) == 1 and not self.width:
            return values[self.operands[0]]
        numbers, width = list[Number](), self.width
        for operand in self.operands:
            text = values.get(operand, operand)
            if not isinstance(text, str) or not _NUMBER.fullmatch(text):
                raise ValueError(f'{self.typed} needs numbers, and {operand} is "{str(text)[:60]}"')
            numbers.append(Decimal(text) if "." in text else int(text, 16 if "x" in text else 10))
            if text[0] == "0" and text.isdigit() and not self.width:
                width = max(width, len(text))  # The zeros of coil 00001 say which table it is in.
        try:
            result = self.calculate(numbers)
        except ArithmeticError:
            raise ValueError(f"{self.typed} is too large, or divides by zero") from None
        return Plain((str(result) if isinstance(result, int) else f"{result.normalize():f}").zfill(width))

    def text(self, values: Values) -> str:
        if not isinstance(value := self.value(values), str):
            raise ValueError(f"{self.typed} is a list, so it must be a whole value, with no text around it")
        return value


@lru_cache(maxsize=1024)
def _placeholder(typed: str, inside: str, width: str | None) -> Placeholder | None:
    operands: list[str] = []

    def numbered(operand: re.Match[str]) -> str:
        operands.append(operand[0])
        return f"_{len(operands) - 1}"

    try:
        calculate = _calculation(ast.parse(_OPERAND.sub(numbered, inside), mode="eval").body)
    except SyntaxError:
        return None
    return Placeholder(typed, tuple(operands), calculate, int(width or 0))


def _calculation(node: ast.expr) -> Callable[[list[Number]], Number]:
    if isinstance(node, ast.Name):
        return operator.itemgetter(int(node.id[1:]))
    if not isinstance(node, ast.BinOp) or type(node.op) not in _OPERATORS:
        raise SyntaxError
    left, right, apply = _calculation(node.left), _calculation(node.right), _OPERATORS[type(node.op)]
    return lambda numbers: apply(left(numbers), right(numbers))


def split(text: str, parameters: Collection[str], *, is_name: bool) -> list[str | Placeholder]:
    """Raises `ValueError` for what was meant as a parameter and is none.

    In a name, any `<word>` was. In free text, only one that stands alone or resembles a parameter.
    """
    pieces: list[str | Placeholder] = []
    markup, done = set(_CLOSING_MARKUP.findall(text)), 0
    for found in _CANDIDATE.finditer(text):
        start, end = found.span()
        placeholder, mistake = _placeholder(found[0], *found.groups()), None
        names = placeholder.names if placeholder else _OPERAND.findall(found[1])
        unknown = [name for name in names if name not in parameters]
        if placeholder is None:
            if len(unknown) == len(names) or not (is_name or found[0] == text):
                continue
            mistake = f"{found[0]} cannot be worked out: use numbers, + - * // % and brackets"
        elif unknown:
            if found[1] in markup:
                continue
            guess = nearest(unknown[0], parameters)
            if not (guess or is_name or found[0] == text):
                continue
            mistake = (
                f'the template has no parameter "{unknown[0]}"{guess}; '
                f"for the text {found[0]} itself, write <{found[0]}>"
            )
        elif not names:
            continue
        if start > done and text[start - 1] == "<" and text[end : end + 1] == ">":
            pieces += text[done : start - 1], found[0]
            done = end + 1
        elif mistake is not None or placeholder is None:
            raise ValueError(mistake)
        else:
            pieces += text[done:start], placeholder
            done = end
    return [piece for piece in (*pieces, text[done:]) if piece]
