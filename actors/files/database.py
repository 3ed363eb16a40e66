"""One SQL statement on one SQLite file, which can reach no other file and cannot run for ever."""

import sqlite3
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import Any

from tagwright.actors.expressions import as_text
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_VALUE_BYTES, freeze

MAX_ROWS = 10_000
MAX_COLUMNS = 250
CHECK_EVERY_OPERATIONS = 10_000

_FORBIDDEN = (
    sqlite3.SQLITE_ATTACH,
    sqlite3.SQLITE_DETACH,
    sqlite3.SQLITE_TRANSACTION,
    sqlite3.SQLITE_SAVEPOINT,
)
_FORBIDDEN_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_HARMLESS_PRAGMAS = ("table_info", "table_list", "index_list", "data_version", "user_version", "quick_check")
_NOT_ALLOWED = "ATTACH, VACUUM, load_extension, most PRAGMAs and transactions of its own are not allowed"
_WRONG_ON_ANY_FILE = ("syntax error", "incomplete input", "unrecognized token", "one statement", _NOT_ALLOWED)


def _authorise(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    is_forbidden = (
        action in _FORBIDDEN
        or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() not in _HARMLESS_PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and (second or "").lower() in _FORBIDDEN_FUNCTIONS)
    )
    return sqlite3.SQLITE_DENY if is_forbidden else sqlite3.SQLITE_OK


def _connected(path: Path | str, timeout_s: float) -> sqlite3.Connection:
    """Inside a transaction, so that a statement which fails changes nothing."""
    connection = sqlite3.connect(path, timeout_s, isolation_level=None)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, MAX_COLUMNS)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1000)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("BEGIN")
    connection.set_authorizer(_authorise)
    return connection


def _words(error: Exception) -> str:
    return _NOT_ALLOWED if "not authorized" in str(error) or "cannot VACUUM" in str(error) else str(error)


def check_statement(statement: str) -> None:
    """Refuses what no tables could make right."""
    try:
        with closing(_connected(":memory:", 0)) as connection:
            explains = statement.lstrip()[:7].upper() == "EXPLAIN"
            program = connection.execute(statement if explains else f"EXPLAIN {statement}").fetchall()
    except (sqlite3.Error, ValueError) as error:
        if isinstance(error, ValueError) or any(words in _words(error) for words in _WRONG_ON_ANY_FILE):
            raise Refusal(f"this statement cannot be run: {_words(error)}") from None
    else:
        if any(instruction[1] == "Vacuum" for instruction in program):
            raise Refusal(f"this statement cannot be run: {_NOT_ALLOWED}")


def execute(path: Path, statement: str, parameters: Any, timeout_s: float) -> Any:
    """Gives `rows`, `changes` and `lastRowId`."""
    deadline = monotonic() + timeout_s
    try:
        with closing(_connected(path.absolute(), timeout_s)) as connection:
            connection.set_progress_handler(lambda: monotonic() > deadline, CHECK_EVERY_OPERATIONS)
            cursor = connection.execute(statement, _bound(parameters))
            rows = _rows_of(cursor)
            changes, last = connection.total_changes, cursor.lastrowid or None
            result = freeze({"rows": rows, "changes": changes, "lastRowId": last})
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)
            connection.commit()
            return result
    except (sqlite3.Error, OverflowError, MemoryError) as error:
        why = f"it took more than {timeout_s:g} s" if str(error) == "interrupted" else _words(error)
        raise Refusal(f"the statement on {path.name} failed: {why}") from None


def _bound(parameters: Any) -> Any:
    def scalar(value: Any) -> Any:
        return as_text(value) if isinstance(value, dict | tuple) else value

    if isinstance(parameters, dict):
        return {name: scalar(value) for name, value in parameters.items()}
    return [scalar(value) for value in parameters]


def _rows_of(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    names = [column[0] for column in cursor.description or ()]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refusal(f'the statement gives two columns named "{twice[0]}": rename one with AS')
    rows: list[dict[str, Any]] = []
    size = 0
    for found in cursor:
        values = [value.hex() if isinstance(value, bytes) else value for value in found]
        size += sum(len(value) if isinstance(value, str) else 1 for value in values)
        if len(rows) == MAX_ROWS or size > MAX_VALUE_BYTES:
            raise Refusal(f"the statement gives more than {MAX_ROWS:,} rows or 1 MiB: add a LIMIT")
        rows.append(dict(zip(names, values, strict=True)))
    return rows
