"""The text of a CSV file: its cells, its header and where its rows end."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

from tagwright.actors.expressions import as_text, shown
from tagwright.runtime.errors import Refusal

DELIMITERS = ",;\t|"
MAX_COLUMNS = 1000
"""For a file that grows wider, since each new column copies it."""

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[,;|\t"\r\n]')


def _guarded(text: str) -> str:
    """A spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _cell(value: Any) -> str:
    text = "" if value is None else _guarded(value) if isinstance(value, str) else as_text(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_line(values: Iterable[Any], delimiter: str) -> bytes:
    # Readers pass over an empty line.
    return (delimiter.join(map(_cell, values)) or '""').encode()


def fitted(row: Mapping[str, Any], header: bytes, usual: str, name: str) -> tuple[str, list[Any], list[str]]:
    """The file's own delimiter, the values in the order of its columns, and the columns that it lacks."""
    try:
        text = header.decode().rstrip("\r\n")
    except UnicodeDecodeError:
        raise Refusal(f"{name} is not in UTF-8: save it as that, or move it away") from None
    for delimiter in usual + DELIMITERS:
        try:
            columns = [column.strip() for column in next(csv.reader([text], delimiter=delimiter))]
        except csv.Error:
            raise Refusal(f"the first line of {name} is not a row of column names") from None
        # A spreadsheet may have saved a name without the mark that kept it text.
        present = set(columns)
        names = {key: key if key in present else _guarded(key).strip() for key in row}
        new = [key for key in row if names[key] not in present]
        if len(new) < len(row):
            if new and len(columns) + len(new) > MAX_COLUMNS:
                raise Refusal(f"{name} has no column {shown(new[0])}, and may not grow past {MAX_COLUMNS:,}")
            values = {names[key]: value for key, value in row.items()}
            return delimiter, [*map(values.get, columns), *(row[key] for key in new)], new
    raise Refusal(
        f"{name} has none of this row's columns: its first line is {shown(text)}. "
        "Put the names into that line, move the file away, or use another name"
    )


def lines_of(file: BinaryIO, delimiter: str) -> Iterator[tuple[bytes, bool]]:
    """Each line, and whether it ends inside a cell's quotes."""
    quoted = re.compile(rb'(?:^|%s)"[^"]*(?:""[^"]*)*("|\Z)' % re.escape(delimiter.encode()))
    file.seek(0)
    is_open = False
    for line in file:
        if b'"' in line:
            closings = quoted.findall(b'"' + line if is_open else line.removeprefix(codecs.BOM_UTF8))
            is_open = bool(closings) and not closings[-1]
        yield line, is_open


def ends_in_quotes(file: BinaryIO, delimiter: str) -> bool:
    """If so, a reader would take all further rows for the rest of that cell."""
    return any(is_open for _, is_open in deque(lines_of(file, delimiter), maxlen=1))
