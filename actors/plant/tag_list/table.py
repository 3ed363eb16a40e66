"""A CSV file as rows of text by tag field, wherever its header is and however it is separated."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tagwright.actors.plant.document import MAX_FILE_BYTES, read_bounded
from tagwright.actors.plant.problems import Invalid, Origin, Problem
from tagwright.actors.suggestions import nearest
from tagwright.actors.tag_spec import TOTAL_FIELDS, TagSpec

MAX_TITLE_LINES = 100
MAX_HEADER_CHARACTERS = 20_000

_FIRST = ("path", "device", "address", "field", "type")
_COLUMNS = [str(field.alias) for name, field in TagSpec.model_fields.items() if name not in TOTAL_FIELDS]
FIELDS = tuple(dict.fromkeys([*_FIRST, *_COLUMNS]))
_NOTES = ("comment", "comments", "note", "notes", "remark", "remarks")
_OTHER_NAMES = {
    "path": ("tag", "name", "tagname", "tagpath"),
    "address": ("topic", "nodeid", "register"),
    "type": ("datatype",),
    "order": ("byteorder", "wordorder"),
    "writable": ("writeable",),
    "initial": ("initialvalue",),
    "min": ("minimum",),
    "max": ("maximum",),
    "unit": ("units", "engineeringunits"),
    "description": _NOTES,
}
_FIELD_BY_NAME = {name: field for field in FIELDS for name in (field.lower(), *_OTHER_NAMES.get(field, ()))}
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t ]*[\r\n]', re.IGNORECASE)


class Row(NamedTuple):
    origin: Origin
    cells: dict[str, str]
    """By field, without the empty ones."""


@dataclass
class Table:
    separator: str
    fields: list[str]
    rows: list[Row]


def read_table(file: Path, encoding: str | None, ignored: Collection[str], problems: list[Problem]) -> Table:
    """Raises `Invalid` if there is no table to be found, and adds lesser problems to the list."""
    text = _text_of(file, encoding)
    header_line, separator = _find_header(file, text)
    records = _records(file, text, header_line, separator, problems)
    header_origin, header = next(records)
    fields = _fields_of(header, header_origin, {_plain(name) for name in ignored}, problems)
    filled = [(origin, cells) for origin, cells in records if _is_a_tag(cells, header)]
    # Some programs end each row with one separator more than the header has.
    width = max(len(header), min((len(cells) for _, cells in filled), default=0))

    rows, strays = [], {}
    for origin, cells in filled:
        if any(cells[len(header) :]) or (separator == "," and len(cells) > width):
            message = (
                f"this row has {len(cells)} cells and the header {len(header)}: put quotes around a cell"
            )
            problems.append(Problem(f'{message} that has "{separator}" in it', origin=origin))
            continue
        found = {}
        for column, cell in enumerate(cells):
            if cell and (field := fields.get(column, "")):
                found[field] = cell
            elif cell and column not in fields:
                strays[column] = origin
        if found:
            rows.append(Row(origin, found))
    problems += [_stray_column(header, column, header_origin, at) for column, at in sorted(strays.items())]
    if not rows and not problems:
        problems.append(Problem("there are no tags below this header", origin=header_origin))
    return Table(separator, [field for field in FIELDS if field in fields.values()], rows)


def _text_of(file: Path, encoding: str | None) -> str:
    content = read_bounded(file, MAX_FILE_BYTES)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Invalid([Problem(f"{file} is a workbook: save its sheet as CSV UTF-8")])
    try:
        return content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except LookupError:
        raise Invalid([Problem(f'there is no text encoding "{encoding}"')]) from None
    except UnicodeDecodeError as error:
        message = (
            f"this line is not text in {encoding or error.encoding.upper()}: save the sheet as CSV UTF-8, or "
            "name its encoding. Excel's plain CSV in Western Europe and the Americas needs --encoding cp1252"
        )
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid([Problem(message, origin=Origin(str(file), line))]) from None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _find_header(file: Path, text: str) -> tuple[int, str]:
    """The line and the separator that give the most known columns, one of them for the path."""
    declared = _SEPARATOR_LINE.match(text)
    best: tuple[int, int, int, str] | None = None
    for number, line in enumerate(islice(io.StringIO(text, newline=None), MAX_TITLE_LINES), 1):
        for separator in declared[1] if declared else ",;\t|":
            cells = line[:MAX_HEADER_CHARACTERS].split(separator)
            fields = {_FIELD_BY_NAME.get(_plain(cell)) for cell in cells} - {None}
            if "path" in fields and (best is None or (len(fields), -number, len(cells)) > best[:3]):
                best = len(fields), -number, len(cells), separator
    if best is None:
        message = f"{file} has no header: one of its first {MAX_TITLE_LINES} rows must name the columns"
        raise Invalid([Problem(f"{message}, such as path, device, address, type")])
    return -best[1], best[3]


def _records(
    file: Path, text: str, first_line: int, separator: str, problems: list[Problem]
) -> Iterator[tuple[Origin, list[str]]]:
    lines = islice(io.StringIO(text, newline=None), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    name = str(file)
    while True:
        origin = Origin(name, first_line + reader.line_num)
        try:
            yield origin, [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            message = 'a cell that begins with " must end with one. Write a " inside it twice'
            problems.append(Problem(message, origin=origin))
            if origin.line == first_line:
                raise Invalid(problems) from None


def _is_a_tag(cells: list[str], header: list[str]) -> bool:
    is_remark = bool(cells) and re.match(r"#(\s|#|$)", cells[0]) is not None and not any(cells[1:])
    return any(cells) and cells != header and not is_remark


def _fields_of(
    header: list[str], origin: Origin, ignored: set[str], problems: list[Problem]
) -> dict[int, str]:
    """By column. An ignored one has "", and an unknown one is left out."""
    fields: dict[int, str] = {}
    first_names: dict[str, str] = {}
    for column, name in sorted(enumerate(header), key=lambda each: _plain(each[1]) in _NOTES):
        if (plain := _plain(name)) in ignored or (plain in _NOTES and "description" in first_names):
            fields[column] = ""
        elif (field := _FIELD_BY_NAME.get(plain)) in first_names:
            message = f'the columns "{first_names[field]}" and "{name}" both give the {field}'
            problems.append(Problem(f"{message}: rename one, or leave it out with --ignore", origin=origin))
            fields[column] = ""
        elif field is not None:
            fields[column], first_names[field] = field, name
    return fields


def _stray_column(header: list[str], column: int, header_origin: Origin, used_at: Origin) -> Problem:
    """Passing over it in silence would turn a misspelt scale into wrong values."""
    if not (name := header[column]):
        message = f"column {column + 1} has no name, and a value on line {used_at.line}: name it, or pass"
        return Problem(f'{message} --ignore ""', origin=header_origin)
    message = f'tags have no "{name[:60]}"{nearest(name, FIELDS)}: rename the column, or pass'
    return Problem(f'{message} --ignore "{name[:60]}"', origin=header_origin)
