"""Adding a row to a CSV or JSON Lines file, whatever a crash or a spreadsheet has left there."""

import codecs
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from tagwright.actors.expressions.values import to_json
from tagwright.actors.files.csv_text import csv_line, ends_in_quotes, fitted, lines_of
from tagwright.runtime.errors import Refusal
from tagwright.runtime.files import sync

MAX_HEADER_BYTES = 1 << 17
TAIL_BYTES = 1 << 16
REMEMBERED_FILES = 1000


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
        header = _header_of(row, delimiter)
        with _opened(path) as file:
            _first_line(file, path)
            tail = _mended_tail(file)
            first = _first_line(file, path)
            is_blank = not first.strip() and not file.read(TAIL_BYTES).strip() and not file.read(1)
            if is_blank or header.startswith(first):
                file.truncate(0)  # It is new, or has only a part of its header.
                before = codecs.BOM_UTF8 * bom + header + b"\r\n"
                _append(file, path, before + csv_line(row.values(), delimiter) + b"\r\n")
            else:
                ending = b"\n" if first.endswith(b"\n") and not first.endswith(b"\r\n") else b"\r\n"
                delimiter, values, new = fitted(row, first, delimiter, path.name)
                if self._left.get(path) != _state_of(path) and ends_in_quotes(file, delimiter):
                    before = b'"' + ending
                else:
                    before = {b"\n": b"", b"\r": b"\n"}.get(tail[-1:], ending)
                if new:
                    _append(file, path, before)
                    _widen(file, path, new, delimiter, csv_line(values, delimiter) + ending)
                else:
                    _append(file, path, before + csv_line(values, delimiter) + ending)
        if len(self._left) >= REMEMBERED_FILES:
            self._left.clear()
        self._left[path] = _state_of(path)


def _header_of(names: Iterable[str], delimiter: str, taken: int = 0) -> bytes:
    if len(header := csv_line(names, delimiter)) + taken >= MAX_HEADER_BYTES - 5:
        raise Refusal(f"the names of the columns may have {MAX_HEADER_BYTES >> 10} KiB in all")
    return header


def _state_of(path: Path) -> tuple[int, int, int]:
    found = path.stat()
    return found.st_ino, found.st_size, found.st_mtime_ns


def _widen(file: BinaryIO, path: Path, names: Sequence[str], delimiter: str, last: bytes) -> None:
    """Add columns, empty in the rows so far, and a last row. A crash leaves the old file or the new one."""
    added = delimiter.encode() + _header_of(names, delimiter, len(_first_line(file, path)))
    draft = path.with_name(f".{path.name}.new")  # No step can name a file that begins with a dot.
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as copy:
            for line, is_open in lines_of(file, delimiter):
                cells = line.rstrip(b"\r\n")
                copy.write(line if is_open or not cells else cells + added + line[len(cells) :])
                added = delimiter.encode() * len(names)
            copy.write(last)
        shutil.copymode(path, draft)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)
