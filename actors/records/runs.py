"""The records of all runs: finished ones in the store's history, and open ones in a table until they are."""

import heapq
from collections.abc import Mapping
from typing import Any

from tagwright.actors.causes import RUNNERS, Cause
from tagwright.actors.plant.settings import RetentionSettings
from tagwright.actors.records import shape
from tagwright.actors.records.shape import FAILED, ID, OUTCOME, OUTCOMES, OWNER, RUNNING, SKIPPED
from tagwright.runtime.clock import Clock
from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.errors import NotFound
from tagwright.runtime.store import Record, Retention, Store
from tagwright.runtime.topic import Topic

DAY_S = 24 * 3600
CUT_OFF = "the service stopped unexpectedly during this run"


def retention_by_class(settings: RetentionSettings) -> dict[str, Retention]:
    """Each class has a budget of its own, so that a chatty workflow pushes out nothing but itself."""
    runs = Retention(settings.days * DAY_S, settings.runs, settings.megabytes << 20)
    smaller = runs._replace(budget_bytes=runs.budget_bytes // 4)
    audit = Retention(366 * DAY_S, 1 << 62, runs.budget_bytes // 4)
    journal = Retention(366 * DAY_S, 100_000, runs.budget_bytes // 16)
    return {"workflow": runs, "audit": audit, "journal": journal} | dict.fromkeys(RUNNERS[1:], smaller)


def _count_of(record: Record) -> int:
    count: int = shape.extra_of(record).get("count", 1) if record[OUTCOME] == SKIPPED else 1
    return count


class RunLog:
    def __init__(self, store: Store, clock: Clock, dispatcher: Dispatcher) -> None:
        self.add = store.add
        self.next_id = store.next_id
        self.failures = Topic(dispatcher)
        """`("failed", owner, run id, error, cause)` for each run that fails."""
        self.crashed: list[Record] = []
        """The runs that were found cut off at this start."""
        self.owed: dict[str, list[Record]] = {}
        """By owner, oldest first: the runs that have ended, but whose `finally` has not."""
        self._store = store
        self._clock = clock
        self._open = store.tables["open runs"]
        self._skips: dict[str, Record] = {}
        store.on_recovered = self._record_folded
        store.history.count_of = _count_of
        self._settle_open_records()

    def _settle_open_records(self) -> None:
        for record in sorted((record for _, record in self._open.items()), key=lambda record: record[ID]):
            if record[OUTCOME] == RUNNING:
                # Nobody knows when it ended.
                record = (*record[: shape.DURATION], 0.0, *record[shape.TRIGGER :])
                record = shape.amended(record, FAILED, error=CUT_OFF)
                self.crashed.append(record)
            if "finally" in shape.extra_of(record):
                self.keep_open(record)
                self.owed.setdefault(record[OWNER], []).append(record)
            else:
                self.close(record)

    def keep_open(self, record: Record) -> None:
        """Store or replace a record that will still change."""
        self._open.changes[str(record[ID])] = record

    def close(self, record: Record) -> None:
        self._open.delete(str(record[ID]))
        self.add(record)

    def open_records(self) -> list[Record]:
        return [record for _, record in self._open.items()]

    def find_open(self, run_id: int) -> Record | None:
        record: Record | None = self._open.get(str(run_id))
        return record

    def skip(self, owner: str, trigger: str, packed_input: bytes, reason: str) -> Record:
        """Record a skip. It folds into the one before if that had the same reason, until `end_skips`."""
        now, last = self._clock.now(), self._skips.get(owner)
        if last is not None and last[shape.TRIGGER] == trigger and last[shape.EXTRA]["error"] == reason:
            extra = {"error": reason, "count": last[shape.EXTRA]["count"] + 1}
            record = (*last[: shape.DURATION], now - last[shape.STARTED], *last[shape.TRIGGER : -1], extra)
        else:
            self.end_skips(owner)
            extra = {"error": reason, "count": 1}
            record = (owner, self.next_id(), now, SKIPPED, 0.0, trigger, packed_input, (), extra)
        self._skips[owner] = record
        self.keep_open(record)
        return record

    def end_skips(self, owner: str) -> None:
        if (record := self._skips.pop(owner, None)) is not None:
            self.close(record)

    def end_all_skips(self) -> None:
        for owner in list(self._skips):
            self.end_skips(owner)

    def announce_failure(self, record: Record, cause: Cause) -> None:
        self.failures.publish(("failed", record[OWNER], record[ID], shape.extra_of(record)["error"], cause))

    def _record_folded(self) -> None:
        folded, now = self._store.history.folded, self._clock.now()
        for (owner, outcome), count in folded.items():
            extra = {"count": count, "note": "The store could not keep up, so these were only counted."}
            self.add((owner, self.next_id(), now, outcome, 0.0, None, b"", (), extra))
        folded.clear()

    async def newest(
        self,
        classes: tuple[str, ...] = RUNNERS,
        *,
        owner: str | list[str] | None = None,
        outcome: str | None = None,
        before: int | None = None,
        limit: int = 100,
        detail: bool = False,
    ) -> list[dict[str, Any]]:
        """Of an owner (`workflow/oven-hot`), of several or of whole classes, newest first."""
        records = await self.newest_stored(classes, owner=owner, outcome=outcome, before=before, limit=limit)
        return [shape.shown_record(record, detail=detail) for record in records]

    async def newest_stored(
        self,
        classes: tuple[str, ...] = RUNNERS,
        *,
        owner: str | list[str] | None = None,
        outcome: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[Record]:
        named = {owner} if isinstance(owner, str) else set(owner or ())
        flags = OUTCOMES[outcome] if outcome else sum(OUTCOMES.values())
        # Open ones first: one that closes during the search is then found twice, and not never.
        records = {
            record[ID]: record
            for _, record in self._open.items()
            if (record[OWNER] in named if owner else record[OWNER].partition("/")[0] in classes)
            and record[OUTCOME] & flags
            and (before is None or record[ID] < before)
        }
        search = self._store.search
        owners = list(named) if owner else search.owners(*classes)
        records |= {
            record[ID]: record for record in await search.newest(owners, limit, before=before, flags=flags)
        }
        return [records[run_id] for run_id in heapq.nlargest(limit, records)]

    async def one(self, run_id: int, classes: tuple[str, ...] = RUNNERS) -> Mapping[str, Any]:
        search, record = self._store.search, self.find_open(run_id)
        if record is None or record[OWNER].partition("/")[0] not in classes:
            found = await search.newest(search.owners(*classes), 1, before=run_id + 1, after=run_id - 1)
            if not found:
                raise NotFound(f"there is no run {run_id}")
            record = found[0]
        return shape.shown_record(record, detail=True)
