"""Making the journal's old blocks unnecessary, a little with each commit."""

from collections.abc import Mapping

from tagwright.runtime.store.history import History
from tagwright.runtime.store.segments import Segment
from tagwright.runtime.store.table import Table

OWNERS_PER_COMMIT = 250
BYTES_PER_COMMIT = 768 << 10
ROWS_PER_COMMIT = 2000


class Checkpoint:
    """Every owner's pages become segments, and every table row is written to the journal again.

    Nothing older than `first_block` is needed after that. A crash on the way loses nothing: the old blocks
    are still there, and each segment says up to which block it covers its owner.
    """

    def __init__(self, first_block: int, history: History, tables: Mapping[str, Table]) -> None:
        self.first_block = first_block
        self.rows_in_step = 0
        self._history = history
        self._owners = list(history.pages)
        self._keys = [(table, list(table.rows)) for table in tables.values() if table.rows]

    @property
    def is_copied(self) -> bool:
        return not self._owners and not self._keys

    def step(self, block: int, now: float) -> list[tuple[str, Segment, bytes]]:
        """Mark some rows as changed, and give the pages to file in this commit."""
        self.rows_in_step = min(len(self._keys[-1][1]), ROWS_PER_COMMIT) if self._keys else 0
        if self._keys:
            table, keys = self._keys[-1]
            for _ in range(self.rows_in_step):
                if (key := keys.pop()) in table.rows:
                    table.changes.setdefault(key, table.rows[key])
            if not keys:
                self._keys.pop()
        filings, size = [], 0
        for _ in range(min(len(self._owners), OWNERS_PER_COMMIT)):
            filings += (more := self._history.hand_over(self._owners.pop(), block, now))
            if (size := size + sum(len(data) for _, _, data in more)) >= BYTES_PER_COMMIT:
                break
        return filings
