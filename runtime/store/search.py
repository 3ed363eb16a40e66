"""Finding records, newest first, in pages and segments alike."""

import asyncio
import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from time import perf_counter
from typing import Any

import zstandard

from tagwright.runtime.dispatcher import SLICE_S
from tagwright.runtime.messages import unpack
from tagwright.runtime.store.database import Database
from tagwright.runtime.store.history import History, Record
from tagwright.runtime.store.id_index import IdIndex, with_heads
from tagwright.runtime.store.segments import Retention, Segment, Shelf, class_of, newest_first, records_in

ANY_FLAG = 0xFF
NO_BOUND = 1 << 63

Ranks = list[tuple[int, str]]
Packed = tuple[int, bytes]  # A record with its id. Most are only looked at, and never unpacked.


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
        self._index = IdIndex(database, history, shelves)
        self._decompressor = zstandard.ZstdDecompressor()

    def owners(self, *classes: str) -> list[str]:
        self._history.seal()
        prefixes = tuple(f"{name}/" for name in classes)
        # In the order of their making, in which a search finds their data close together in memory.
        return [owner for owner in {**self._history.pages, **self._shelves} if owner.startswith(prefixes)]

    async def newest(
        self,
        owners: Sequence[str],
        limit: int,
        *,
        before: int | None = None,
        after: int = 0,
        flags: int = ANY_FLAG,
    ) -> list[Record]:
        """Up to `limit` records whose id lies between the bounds and whose flag is one of `flags`."""
        self._history.seal()
        before = NO_BOUND if before is None else before
        found: list[Packed] = []

        # Owners are read in the order of the highest id that each has to offer, so few are read at all.
        # Those for whom only a bound is known move to the queue, through the index, when their turn comes.
        queue, unsure = self._bounds(owners, after, before, flags)
        slice_ends = perf_counter() + SLICE_S
        while True:
            best = max(-queue[0][0], after) if queue else after
            if unsure and unsure[-1][0] > best:
                owner = unsure.pop()[1]
                if (highest := self._index.highest(owner, after, before, flags)) > after:
                    heapq.heappush(queue, (-highest, owner))
            elif best > after:
                for match in self._matches(heapq.heappop(queue)[1], limit, after, before, flags):
                    (heapq.heappush if len(found) < limit else heapq.heappushpop)(found, match)
                after = found[0][0] if len(found) == limit else after
            else:
                return [unpack(packed) for _, packed in sorted(found, reverse=True)]
            if perf_counter() > slice_ends:
                await asyncio.sleep(0)
                slice_ends = perf_counter() + SLICE_S

    def _bounds(self, owners: Sequence[str], after: int, before: int, flags: int) -> tuple[Ranks, Ranks]:
        """A heap of the owners whose newest record is wanted, and the other likely ones, best last."""
        queue: Ranks = []
        unsure: Ranks = []
        shelves, pages = self._shelves, self._history.pages
        for owner in owners:
            last_id = present = 0
            if (shelf := shelves.get(owner)) is not None and shelf.flags & flags:
                last_id, present = shelf.last_id, shelf.flags
            for page in pages.get(owner, ()):
                if page.flags & flags and page.last_id > last_id:
                    last_id, present = page.last_id, page.flags
            if last_id <= after:
                continue
            if len(owners) == 1 or (last_id < before and not present & ~flags):
                queue.append((-last_id, owner))
            else:
                unsure.append((last_id if last_id < before else before - 1, owner))
        heapq.heapify(queue)
        unsure.sort(key=itemgetter(0))
        return queue, unsure

    def _matches(self, owner: str, limit: int, after: int, before: int, flags: int) -> list[Packed]:
        # Segments are trimmed whole, so what retention hides is cut off here.
        retention = self._retention[class_of(owner)]
        room, oldest = retention.max_records, self._now() - retention.max_age_s
        found: list[Packed] = []
        with self._database.reading() as txn:
            for segment, read in self._parts(txn.cursor(self._database.segments), owner):
                if segment.flags & flags and segment.first_id < before and segment.last_id > after:
                    found += [
                        (head.id, bytes(packed))
                        for head, packed in with_heads(read(), segment.records)[-room:]
                        if after < head.id < before and head.flag & flags and head.time >= oldest
                    ]
                    if len(found) >= limit:
                        found.sort()
                        del found[:-limit]
                        after = found[0][0]
                room -= segment.records
                if room <= 0 or (segment.block and segment.last_id <= after):
                    break
        return found

    def _parts(self, cursor: Any, owner: str) -> Iterator[tuple[Segment, Callable[[], bytes]]]:
        for page in reversed(self._history.pages.get(owner, ())):
            # The writer may have committed a page that the loop has not yet let go of.
            if (
                page.handed_in is None
                or (newest := next(newest_first(cursor, owner), None)) is None
                or page.handed_in > newest.block
            ):
                yield page.segment(), page.data
        for segment in newest_first(cursor, owner):
            yield segment, partial(self._read, cursor, owner, segment)

    def _read(self, cursor: Any, owner: str, segment: Segment) -> bytes:
        return records_in(cursor.value(), owner, segment, self._decompressor)
