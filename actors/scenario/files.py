"""What a scenario's plant has written under `files/`, in the form in which it is expected."""

import csv
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tagwright.actors.files.csv_text import DELIMITERS
from tagwright.actors.files.database import execute
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import thaw

READ_WITHIN_S = 10.0


def content_of(path: Path, expected: Any) -> Any:
    """A list of rows, or for a database the rows of each table that is expected."""
    if not path.is_file():
        return {table: [] for table in expected} if isinstance(expected, dict) else []
    if isinstance(expected, dict):
        return {table: _table(path, table) for table in expected}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
        with suppress(ValueError):
            return [json.loads(line) for line in lines]
        rows = csv.DictReader(lines, delimiter=max(DELIMITERS, key=lines[0].count))
        return [_typed(row, expected[at] if at < len(expected) else {}) for at, row in enumerate(rows)]
    except (UnicodeDecodeError, csv.Error):
        raise Refusal(f"{path.name} has no rows of text: for a database, expect {{TABLE: [ROWS]}}") from None


def _table(path: Path, name: str) -> Any:
    quoted = name.replace('"', '""')
    return thaw(execute(path, f'SELECT * FROM "{quoted}"', (), READ_WITHIN_S)["rows"])


def _typed(row: dict[str, str], expected: Any) -> dict[str, Any]:
    """A cell is only text, so it is read as a number or other JSON unless text is expected there."""
    typed: dict[str, Any] = dict(row)
    for column, cell in row.items():
        if not (isinstance(expected, dict) and isinstance(expected.get(column), str)):
            with suppress(ValueError):
                typed[column] = json.loads(cell) if cell else None
    return typed
