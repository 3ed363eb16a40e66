"""Small keyed state, held whole in memory and written behind."""

from collections.abc import Iterator
from typing import Any


class Table:
    """Values are msgpack data, and None means absent. A value is packed when it is committed, not before."""

    def __init__(self) -> None:
        self.rows: dict[str, Any] = {}
        self.changes: dict[str, Any] = {}
        """Assign here to store a value. It stays the same dict, so a hot path may keep hold of it."""
        self.is_unhurried = False
        """If so, its changes go with the next commit, and cause one only when none has come for a while."""

    def get(self, key: str) -> Any:
        return self.changes[key] if key in self.changes else self.rows.get(key)

    def put(self, key: str, value: Any) -> None:
        self.changes[key] = value

    def delete(self, key: str) -> None:
        if key in self.rows:
            self.changes[key] = None
        else:
            self.changes.pop(key, None)

    def items(self) -> Iterator[tuple[str, Any]]:
        """A snapshot, in no particular order."""
        return ((key, value) for key, value in (self.rows | self.changes).items() if value is not None)

    def take_changes(self) -> dict[str, Any]:
        changes = self.changes.copy()
        self.changes.clear()
        self.apply(changes)
        return changes

    def apply(self, changes: dict[str, Any]) -> None:
        self.rows.update(changes)
        if None in changes.values():
            for key in [key for key, value in changes.items() if value is None]:
                del self.rows[key]
