"""From a row's text to a tag's definition. Whether that can work is the loader's to say."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from tagwright.actors.plant.problems import Problem
from tagwright.actors.plant.tag_list.numbers import Numbers, readings_of
from tagwright.actors.plant.tag_list.table import Row, Table
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze

_NUMBER_FIELDS = ("scale", "offset", "bit", "length", "pollMs", "min", "max", "deadband")
_TRUE = "true wahr vrai waar verdadero verdadeiro vero sant sand sann tosi prawda pravda igaz истина"
_FALSE = "false falsch faux onwaar falso falskt falsk usann epätosi fałsz nepravda hamis ложь"
_FLAGS = {
    **dict.fromkeys(f"{_TRUE} 1 yes y on x ✓ ✔ ja j oui si sí sì sim".split(), True),
    **dict.fromkeys(f"{_FALSE} 0 no n off nein nee nej non não".split(), False),
}
# Not INT, which is 16 bits in a PLC and has no size here.
_TYPES = {
    "boolean": "bool", "word": "uint16", "dint": "int32", "udint": "uint32", "dword": "uint32",
    "lint": "int64", "ulint": "uint64", "real": "float32", "lreal": "float64", "double": "float64",
}  # fmt: skip
_FORMULA_ERROR = re.compile(r"#(N/A|NV|N/B|N/D|DIV/0!|[^\W\d_]{3,9}[!?])|#{3,}|Err:[0-9]{3}")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028\u2029\ufeff\ufffe\uffff]")
_KEPT_AS_TEXT = re.compile(r"'([0-9]+)|=\"(.*)\"")


def numeric_cells(table: Table) -> Iterator[str]:
    for _, cells in table.rows:
        yield from (cells[field] for field in _NUMBER_FIELDS if field in cells)
        if "initial" in cells and cells.get("type", "").lower() not in ("string", "json"):
            yield cells["initial"]


def definition_of(row: Row, numbers: Numbers, problems: list[Problem]) -> dict[str, Any]:
    """A cell that cannot be read is left out, and added to the problems."""
    value_type = row.cells.get("type", "").lower()
    value_type = _TYPES.get(value_type, value_type)
    tag = {}
    for field, text in row.cells.items():
        try:
            tag[field] = _value_of(field, _checked(text), value_type, numbers)
        except ValueError as error:
            problems.append(Problem(str(error), field, row.origin))
    return tag


def _checked(text: str) -> str:
    if _FORMULA_ERROR.fullmatch(text):
        raise ValueError(f"{text} is the spreadsheet's own error: mend the cell")
    if match := _INVISIBLE.search(text):
        raise ValueError(f"the cell has the invisible character U+{ord(match[0]):04X}: type it again")
    match = _KEPT_AS_TEXT.fullmatch(text)
    return match[1] or match[2] if match else text


def _value_of(field: str, text: str, value_type: str, numbers: Numbers) -> Any:
    if field in _NUMBER_FIELDS:
        return numbers.read(text)
    match field:
        case "type":
            return value_type
        case "writable":
            return _flag(text)
        case "sentinels":
            return [_sentinel(piece, numbers) for piece in re.split(r"[;|]|,\s+", text.strip("[]"))]
        case "initial":
            return _initial(text, value_type, numbers)
        case "path" | "device" | "unit" | "description":
            return unicodedata.normalize("NFC", text)  # or a ü from a Mac is not the ü that is typed later
    return text


def _flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.lower())) is None:
        raise ValueError(f'"{text[:60]}" is neither true nor false: write TRUE or FALSE')
    return flag


def _sentinel(text: str, numbers: Numbers) -> Any:
    if re.search(r"[0-9],[-0-9]{4}", text):
        raise ValueError(f'"{text[:60]}" could be one number or several: put ; between sentinels')
    # One in hexadecimal stands for bits, which only the driver can compare.
    return text.strip() if text.strip().lower().startswith("0x") else numbers.read(text.strip())


def _initial(text: str, value_type: str, numbers: Numbers) -> Any:
    match value_type:
        case "string":
            return text
        case "bool":
            return _flag(text)
        case "json":
            try:
                return freeze(json.loads(text))
            except (ValueError, RecursionError, Refusal):
                raise ValueError("a json tag takes JSON, with text between double quotes") from None
        case "" if text.lower() in f"{_TRUE} {_FALSE}".split():
            return _flag(text)
        case "" if not readings_of(text) or re.match("0[0-9]", text):
            return text
    return numbers.read(text)
