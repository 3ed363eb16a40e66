"""Adding a row to a CSV or JSON Lines file, whatever a crash or a spreadsheet has left there."""

import codecs
import csv
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from tagwright.actors.expressions import as_text, shown
from tagwright.actors.expressions.values import to_json
from tagwright.runtime.errors import Refusal
from tagwright.runtime.files import sync

MAX_HEADER_BYTES = 1 << 17
TAIL_BYTES = 1 << 16
REMEMBERED_FILES = 1000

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


def _opened(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666), "a+b")


def _mended_tail(file: BinaryIO) -> bytes:
    """Cuts off the zeros and the half character that a power cut can leave. Gives the last bytes."""
    size = end = file.seek(0, os.SEEK_END)
    tail = b""
    while end and not tail:
        end = file.seek(max(0, end - TAIL_BYTES))
        tail = file.read(TAIL_BYTES).rstrip(b"\0")
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    decoder.decode(tail[-3:])
    tail = tail.removesuffix(decoder.getstate()[0])
    if end + len(tail) < size:
        file.truncate(end + len(tail))
    return tail


def _append(file: BinaryIO, path: Path, data: bytes) -> None:
    """All of it is on the disk, or none."""
    size = file.seek(0, os.SEEK_END)
    try:
        while data:
            data = data[os.write(file.fileno(), data) :]
        os.fsync(file.fileno())
    except OSError:
        file.truncate(size)
        raise
    if not size:
        sync(path.parent)


def _first_line(file: BinaryIO, path: Path) -> bytes:
    file.seek(0)
    line = file.readline(MAX_HEADER_BYTES)
    if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refusal(f"{path.name} has been saved as UTF-16: save it as UTF-8, or move it away")
    if line.startswith(b"SQLite format 3\0"):
        raise Refusal(f"{path.name} is a database: use the sql step")
    return line.removeprefix(codecs.BOM_UTF8)


def append_json(path: Path, row: Any) -> None:
    with _opened(path) as file:
        _first_line(file, path)
        is_whole = _mended_tail(file)[-1:] in (b"", b"\n")
        _append(file, path, b"\n" * (not is_whole) + to_json(row).encode() + b"\n")


class CsvFiles:
    """For one thread. It remembers how it left each file, so that it reads through one only once."""

    def __init__(self, _plant: object = None) -> None:
        self._left: dict[Path, tuple[int, int, int]] = {}

    def append(self, path: Path, row: Mapping[str, Any], delimiter: str, bom: bool) -> None:
        header = csv_line(row, delimiter)
        if len(header) >= MAX_HEADER_BYTES - 5:
            raise Refusal(f"the names of the columns may have {MAX_HEADER_BYTES >> 10} KiB in all")
        with _opened(path) as file:
            _first_line(file, path)
            tail = _mended_tail(file)
            first = _first_line(file, path)
            is_blank = not first.strip() and not file.read(TAIL_BYTES).strip() and not file.read(1)
            if is_blank or header.startswith(first):
                file.truncate(0)  # It is new, or has only a part of its header.
                ending, values = b"\r\n", list(row.values())
                before = codecs.BOM_UTF8 * bom + header + ending
            else:
                ending = b"\n" if first.endswith(b"\n") and not first.endswith(b"\r\n") else b"\r\n"
                values = _aligned(row, first, delimiter, path.name)
                if self._left.get(path) != _state_of(file) and _ends_in_quotes(file, delimiter):
                    before = b'"' + ending
                else:
                    before = {b"\n": b"", b"\r": b"\n"}.get(tail[-1:], ending)
            _append(file, path, before + csv_line(values, delimiter) + ending)
            if len(self._left) >= REMEMBERED_FILES:
                self._left.clear()
            self._left[path] = _state_of(file)


def _state_of(file: BinaryIO) -> tuple[int, int, int]:
    found = os.fstat(file.fileno())
    return found.st_ino, found.st_size, found.st_mtime_ns


def _aligned(row: Mapping[str, Any], header: bytes, delimiter: str, name: str) -> list[Any]:
    """The values in the order of the file's own columns."""
    try:
        text = header.decode().rstrip("\r\n")
        columns = [column.strip() for column in next(csv.reader([text], delimiter=delimiter))]
    except UnicodeDecodeError:
        raise Refusal(f"{name} is not in UTF-8: save it as that, or move it away") from None
    except csv.Error:
        raise Refusal(f"the first line of {name} is not a row of column names") from None
    # A spreadsheet may have saved a name without the mark that kept it text.
    values = {(key if key in columns else _guarded(key)).strip(): value for key, value in row.items()}
    if new := [key for key in values if key not in columns]:
        raise Refusal(
            f"{name} has no column {shown(new[0])}; split at {shown(delimiter)}, its first line has "
            f"{shown(columns)}. Add the column to that line, move the file away, or use another name"
        )
    return [values.get(column) for column in columns]


def _ends_in_quotes(file: BinaryIO, delimiter: str) -> bool:
    """If so, a reader would take all further rows for the rest of that cell."""
    quoted = re.compile(rb'(?:^|%s)"[^"]*(?:""[^"]*)*("|\Z)' % re.escape(delimiter.encode()))
    file.seek(0)
    file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
    is_open = False
    for line in file:
        if b'"' in line:
            closings = quoted.findall(b'"' + line if is_open else line)
            is_open = bool(closings) and not closings[-1]
    return is_open
