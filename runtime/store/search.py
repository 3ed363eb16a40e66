"""Finding records, newest first, in pages and segments alike."""

import asyncio
import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from time import perf_counter
from typing import Any

import zstandard

from tagwright.runtime.dispatcher import SLICE_S
from tagwright.runtime.messages import pack, unpack_all
from tagwright.runtime.store.database import Database
from tagwright.runtime.store.history import FLAG, ID, TIME, History, Record
from tagwright.runtime.store.segments import Retention, Segment, Shelf, class_of, newest_first

ANY_FLAG = 0xFF
NO_BOUND = 1 << 63


class Search:
    """It runs on the loop, an owner at a time: a thread would wait for the GIL at every LMDB call."""

    def __init__(
        self,
        database: Database,
        history: History,
        shelves: Mapping[str, Shelf],
        retention: Mapping[str, Retention],
        now: Callable[[], float],
    ) -> None:
        self._database = database
        self._history = history
        self._shelves = shelves
        self._retention = retention
        self._now = now

    def owners(self, *classes: str) -> list[str]:
        self._history.seal()
        everyone = self._shelves.keys() | self._history.pages.keys()
        return [owner for owner in everyone if class_of(owner) in classes]

    async def newest(
        self,
        owners: Iterable[str],
        limit: int,
        *,
        before: int | None = None,
        after: int = 0,
        flags: int = ANY_FLAG,
    ) -> list[Record]:
        """Up to `limit` records whose id lies between the bounds and whose flag is one of `flags`."""
        self._history.seal()
        before = NO_BOUND if before is None else before
        found: list[tuple[int, Record]] = []

        def floor() -> int:
            return found[0][0] if len(found) == limit else after

        slice_ends = perf_counter() + SLICE_S
        for last_id, owner in sorted(
            ((self._last_id(owner, flags), owner) for owner in owners), reverse=True
        ):
            if last_id <= floor():
                break
            for record in self._matches(owner, floor, before, flags):
                (heapq.heappush if len(found) < limit else heapq.heappushpop)(found, (record[ID], record))
            if perf_counter() > slice_ends:
                await asyncio.sleep(0)
                slice_ends = perf_counter() + SLICE_S
        return [record for _, record in sorted(found, reverse=True)]

    def _last_id(self, owner: str, flags: int) -> int:
        """No record of this owner with one of these flags has a higher id."""
        shelf = self._shelves.get(owner)
        last_id = shelf.last_id if shelf and shelf.flags & flags else 0
        for page in self._history.pages.get(owner, ()):
            if page.flags & flags and page.last_id > last_id:
                last_id = page.last_id
        return last_id

    def _matches(self, owner: str, floor: Callable[[], int], before: int, flags: int) -> Iterator[Record]:
        # Segments are trimmed whole, so what retention hides is cut off here.
        retention = self._retention[class_of(owner)]
        room, oldest = retention.max_records, self._now() - retention.max_age_s
        with self._database.reading() as txn:
            for segment, read in self._parts(txn.cursor(self._database.segments), owner):
                if segment.flags & flags and segment.first_id < before and segment.last_id > floor():
                    for record in reversed(_unpack_between(read(), floor(), before)[-room:]):
                        if floor() < record[ID] < before and record[FLAG] & flags and record[TIME] >= oldest:
                            yield record
                room -= segment.records
                if room <= 0 or (segment.block and segment.last_id <= floor()):
                    return

    def _parts(self, cursor: Any, owner: str) -> Iterator[tuple[Segment, Callable[[], bytes]]]:
        newest = next(newest_first(cursor, owner), None)
        for page in reversed(self._history.pages.get(owner, ())):
            # The writer may have committed a page that the loop has not yet let go of.
            if page.handed_in is None or newest is None or page.handed_in > newest.block:
                yield page.segment(), page.data
        for segment in newest_first(cursor, owner):
            yield segment, lambda: zstandard.decompress(cursor.value())


def _unpack_between(data: bytes, after: int, before: int) -> list[Record]:
    """When only one id can match, a search for its bytes rules out most segments without unpacking."""
    return [] if before - after == 2 and pack(after + 1) not in data else unpack_all(data)
