"""How many runs there were, minute by minute, and whose runs have failed.

A run that ends well does nothing for this. The store counts its records a batch at a time, and the
runs between two looks are its new records, less the entries of the audit log and the like.
"""

import asyncio
import heapq
from collections import Counter
from typing import Any, NamedTuple

from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import FAILED, ID, OUTCOME, OWNER, RUNNING, SUCCEEDED, shown_record
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Listener

# Real even under a virtual clock, which would otherwise spend a simulated year on counting.
LOOK_EVERY_S = 10.0
DAY_MINUTES = 24 * 60
MAX_FAILURES_CHECKED = 100


class Counts(NamedTuple):
    runs: int = 0
    failed: int = 0
    job_runs: int = 0

    def plus(self, other: tuple[int, ...]) -> "Counts":
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Activity:
    """For `plant.service`. It counts from when it is made, and keeps a day's counts across restarts."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._minutes = plant.store.tables["runs by minute"]
        self._last_failures = plant.store.tables["last failures"]
        self._failures: Counter[str] = Counter(record[OWNER] for record in plant.runs.crashed)
        self._counted_runs = self._runs_so_far() - len(plant.runs.crashed)
        self._counted_id = plant.store.history.last_id
        self._looking = asyncio.Lock()
        self._task = asyncio.create_task(self._keep_looking())
        plant.runs.failures.subscribe(Listener(self._note_failure))
        plant.on_close.push_async_callback(self._close)

    def _runs_so_far(self) -> int:
        store = self._plant.store
        store.history.seal()
        return store.history.count - store.entries

    def _note_failure(self, message: Message) -> None:
        self._failures[message[1]] += 1

    async def _keep_looking(self) -> None:
        while True:
            await asyncio.sleep(LOOK_EVERY_S)
            await self._look()

    async def _close(self) -> None:
        await self._look()
        self._task.cancel()

    async def _look(self) -> None:
        async with self._looking:
            store, now = self._plant.store, self._plant.clock.now()
            runs = self._runs_so_far() - self._counted_runs
            self._counted_runs += runs
            ids = range(self._counted_id + 1, store.history.last_id + 1)
            failures, self._failures, self._counted_id = self._failures, Counter(), ids.stop - 1
            if not (runs or ids or failures):
                return
            for owner in failures:
                self._last_failures.put(owner, now)
            job_runs = await self._count_job_runs(ids)
            minute = int(now // 60)
            if (before := self._minutes.get(str(minute))) is None:
                for key, _ in self._minutes.items():
                    if int(key) < minute - 2 * DAY_MINUTES:
                        self._minutes.delete(key)
            counts = Counts(runs, failures.total(), job_runs).plus(before or Counts())
            self._minutes.put(str(minute), tuple(counts))

    async def _count_job_runs(self, ids: range) -> int:
        if not (ids and self._plant.specs["jobs"]):
            return 0
        search, flags = self._plant.store.search, SUCCEEDED | FAILED | RUNNING
        still_open = {
            record[ID]
            for record in self._plant.runs.open_records()
            if record[ID] in ids and record[OUTCOME] & flags and record[OWNER].startswith("job/")
        }
        owners = [f"job/{key}" for key in self._plant.specs["jobs"]]
        closed = await search.newest(owners, len(ids), after=ids.start - 1, before=ids.stop, flags=flags)
        return len(still_open | {record[ID] for record in closed})

    async def spans(self, number: int, minutes_each: int) -> dict[float, Counts]:
        """By the time at which each begins, oldest first. The last one is not over yet."""
        await self._look()
        last = int(self._plant.clock.now() // 60) // minutes_each
        spans = dict.fromkeys(range(last - number + 1, last + 1), Counts())
        for minute, counts in self._minutes.items():
            if (span := int(minute) // minutes_each) in spans:
                spans[span] = spans[span].plus(counts)
        return {span * minutes_each * 60: counts for span, counts in spans.items()}

    async def last_day(self) -> Counts:
        await self._look()
        now = int(self._plant.clock.now() // 60)
        rows = [counts for minute, counts in self._minutes.items() if 0 <= now - int(minute) < DAY_MINUTES]
        return Counts(*map(sum, zip(*rows, strict=True)))

    async def failing(self, limit: int) -> list[dict[str, Any]]:
        """The last finished run of those whose last one failed, newest first."""
        await self._look()
        plant, found = self._plant, []
        newest = heapq.nlargest(MAX_FAILURES_CHECKED, self._last_failures.items(), key=lambda row: row[1])
        for owner, _ in newest:
            kind, _, key = owner.partition("/")
            last = await plant.store.search.newest([owner], 1, flags=SUCCEEDED | FAILED)
            if not (key in plant.specs[f"{kind}s"] and last and last[0][OUTCOME] == FAILED):
                self._last_failures.delete(owner)
            elif plant.specs[f"{kind}s"][key].enabled:
                found.append(shown_record(last[0]))
                if len(found) == limit:
                    break
        return found
