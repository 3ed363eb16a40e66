"""Which ids each owner has, learnt from the records that searches had to look at.

Writing keeps no map from an id to its owner, since that would cost every run. So the first search of a
stretch of the past reads all of it, and later ones need only the few owners that hold what they want.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
import zstandard

from tagwright.runtime.store.database import Database
from tagwright.runtime.store.history import History, Page
from tagwright.runtime.store.segments import Segment, Shelf, newest_first, records_in

MAX_BYTES = 32 << 20
BYTES_PER_ID, BYTES_PER_LIST = 8, 400

# Each flag, with the ids that have it in ascending order.
Ids = tuple[tuple[int, Sequence[int]], ...]


class _Head(msgspec.Struct, array_like=True, gc=False):
    """The start of a record. Skipping the rest takes a fraction of the time of unpacking it."""

    owner: msgspec.Raw
    id: int
    time: float
    flag: int


_decode_heads = msgspec.msgpack.Decoder(list[_Head]).decode
_split = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_ARRAY_32 = b"\xdd"


def with_heads(data: bytes, count: int) -> list[tuple[_Head, msgspec.Raw]]:
    """The records that were packed one after another, each still packed."""
    listed = _ARRAY_32 + count.to_bytes(4) + data
    return list(zip(_decode_heads(listed), _split(listed), strict=True)) if data else []


class IdIndex:
    def __init__(self, database: Database, history: History, shelves: Mapping[str, Shelf]) -> None:
        self._database = database
        self._history = history
        self._shelves = shelves
        self._decompressor = zstandard.ZstdDecompressor()
        self._segments: dict[str, tuple[Shelf, dict[Segment, Ids | None]]] = {}
        self._size = 0

    def highest(self, owner: str, after: int, before: int, flags: int) -> int:
        """The owner's highest id between the bounds with one of these flags, or else `after`."""
        for page in reversed(self._history.pages.get(owner, ())):
            if page.last_id > after and page.first_id < before and page.flags & flags:
                after = _highest(_of_page(page), after, before, flags)
        if (shelf := self._shelves.get(owner)) is not None and shelf.last_id > after:
            listed_for, segments = self._segments.get(owner) or (None, {})
            if listed_for is not shelf:
                segments = self._list(owner, shelf, segments)
            for segment, ids in segments.items():
                if segment.last_id <= after:
                    break
                if segment.first_id < before and segment.flags & flags:
                    if ids is None:
                        ids = segments[segment] = self._read(owner, segment)
                    if ids is None:
                        # The writer has just merged or trimmed it, so only its key can be gone by.
                        return max(after, min(segment.last_id, before - 1))
                    after = _highest(ids, after, before, flags)
        return after

    def _list(self, owner: str, shelf: Shelf, known: dict[Segment, Ids | None]) -> dict[Segment, Ids | None]:
        with self._database.reading(self._database.segments) as txn:
            segments = {segment: known.get(segment) for segment in newest_first(txn.cursor(), owner)}
        self._grow(BYTES_PER_LIST * max(0, len(segments) - len(known)))
        self._segments[owner] = shelf, segments
        return segments

    def _read(self, owner: str, segment: Segment) -> Ids | None:
        with self._database.reading(self._database.segments) as txn:
            value = txn.get(segment.key(owner))
        self._grow(BYTES_PER_ID * segment.records + BYTES_PER_LIST)
        if value is None:
            return None
        data = records_in(bytes(value), owner, segment, self._decompressor)
        return _ids_in(data, segment.records) if data else ()

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            self._segments.clear()
            self._size = size


def _of_page(page: Page) -> Ids:
    ids: Ids
    count, ids = page.indexed
    if count < len(page.records):
        ids = _ids_in(b"".join(page.records[count:]), len(page.records) - count, ids)
        page.indexed = len(page.records), ids
    return ids


def _ids_in(data: bytes, count: int, known: Ids = ()) -> Ids:
    by_flag = defaultdict(list, {flag: list(ids) for flag, ids in known})
    for head in _decode_heads(_ARRAY_32 + count.to_bytes(4) + data):
        by_flag[head.flag].append(head.id)
    return tuple((flag, array("Q", sorted(ids))) for flag, ids in by_flag.items())


def _highest(by_flag: Ids, after: int, before: int, flags: int) -> int:
    for flag, ids in by_flag:
        if flag & flags and (at := bisect_left(ids, before)) and ids[at - 1] > after:
            after = ids[at - 1]
    return after
