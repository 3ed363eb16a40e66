"""Numbers as spreadsheets show them in any country."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

_MARK_NAMES = {".": "point", ",": "comma"}
_SPACES = " \xa0\u202f\u2009'\u2019"
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)


def _form(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other}{_SPACES}][0-9]{{3}}){{1,10}}"
    return re.compile(
        rf"([-+\u2212]?)(?=[{mark}]?[0-9])({grouped}|[0-9]{{0,40}})(?:[{mark}]([0-9]{{0,40}}))?([eE][-+]?[0-9]{{1,3}})?"
    )


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}


def readings_of(text: str) -> dict[str, int | float]:
    """What the text means with each decimal mark that it can be read with."""
    if _HEXADECIMAL.fullmatch(text):
        return dict.fromkeys(_FORMS, int(text, 16))
    found: dict[str, int | float] = {}
    for mark, form in _FORMS.items():
        if match := form.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            digits = f"{'' if sign in '+' else '-'}0{re.sub('[^0-9]', '', whole)}.{fraction}0{exponent}"
            number = Decimal(digits)
            if math.isfinite(number):
                found[mark] = (
                    int(number) if abs(number) < 1 << 64 and number == int(number) else float(number)
                )
    return found


class Numbers:
    """`1,5` can mean only one thing. `1,500` is read only where the user or the list says how."""

    def __init__(self, given_mark: str | None, separator: str, cells: Iterable[str]) -> None:
        self._given_mark = given_mark
        shown = {mark for text in set(cells) if len(found := readings_of(text)) == 1 for mark in found}
        self._usual_marks = shown or ({"."} if separator == "," else set())
        self._known: dict[str, int | float] = {}

    def read(self, text: str) -> int | float:
        if text not in self._known:
            self._known[text] = self._decide(text)
        return self._known[text]

    def _decide(self, text: str) -> int | float:
        found = readings_of(text)
        if not found:
            raise ValueError(f'"{text[:60]}" is not a number')
        if self._given_mark is not None:
            if self._given_mark not in found:
                raise ValueError(f'"{text}" is not a number with a decimal {_MARK_NAMES[self._given_mark]}')
            return found[self._given_mark]
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        mark, other = (".", ",") if "." in text else (",", ".")
        # Thousands are never assumed: a cell that was typed as text keeps a point among decimal commas.
        if self._usual_marks == {mark}:
            return found[mark]
        raise ValueError(
            f'"{text}" is {found[mark]} with --decimal {_MARK_NAMES[mark]}, and {found[other]} with '
            f"--decimal {_MARK_NAMES[other]}: say which, or write it another way"
        )
