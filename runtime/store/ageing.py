"""The time by which records are deleted for their age."""

from tagwright.runtime.clock import Clock
from tagwright.runtime.store.table import Table

ROW = "aged to"
# Enough to make up for downtime on a box that runs one shift a day.
MAX_PACE = 4
NOTE_EVERY_S = 3600


class Ageing:
    """It follows the wall clock but never leaps with it: a wrong date must not wipe out the records."""

    def __init__(self, clock: Clock, table: Table) -> None:
        self._clock = clock
        self._table = table
        self._noted_at = clock.monotonic()
        if table.get(ROW) is None:
            table.put(ROW, clock.now())

    def note_if_due(self) -> None:
        if self._clock.monotonic() - self._noted_at > NOTE_EVERY_S:
            self.now()

    def now(self, oldest_filed_at: float = 0) -> float:
        """No record is old at the time when the oldest was filed, so it may leap that far, out of 1970."""
        before, self._noted_at = self._noted_at, self._clock.monotonic()
        limit = max(self._table.get(ROW), oldest_filed_at) + MAX_PACE * (self._noted_at - before)
        moment: float = min(self._clock.now(), limit)
        self._table.put(ROW, moment)
        return moment
