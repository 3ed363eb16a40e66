"""Records at rest: compressed runs of one owner's records, and the retention that trims them."""

import heapq
import logging
import struct
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import zstandard

log = logging.getLogger(__name__)

# A newest segment under both limits is topped up, or a quiet owner would get a segment for each record.
SMALL_COUNT, SMALL_BYTES = 32, 4096
SWEEP_DELETIONS = 500

_FACTS = struct.Struct(">QIQQIIdB")


class Retention(NamedTuple):
    """For all owners of one class, which is the part of the name before the slash."""

    max_age_s: float
    max_records: int
    budget_bytes: int


def class_of(owner: str) -> str:
    return owner.partition("/")[0]


class Segment(NamedTuple):
    """All of this is in the key, so searching and trimming read no values."""

    block: int  # the owner's records up to this journal block are in this segment or an older one
    position: int
    first_id: int
    last_id: int  # no id in this segment or an older one is higher, so a search knows where to stop
    records: int
    size: int
    filed_at: float
    flags: int

    def key(self, owner: str) -> bytes:
        return owner.encode() + b"\0" + _FACTS.pack(*self)

    @classmethod
    def from_key(cls, key: bytes) -> "Segment":
        return cls._make(_FACTS.unpack(key[-_FACTS.size :]))


def records_in(value: bytes, owner: str, segment: Segment, decompressor: zstandard.ZstdDecompressor) -> bytes:
    """Empty if the segment is damaged, which must cost no more than its own records."""
    try:
        return decompressor.decompress(value)
    except (zstandard.ZstdError, MemoryError):
        note_loss(owner, segment.records, segment.first_id)
        return b""


@lru_cache(maxsize=1000)  # So that each is logged once.
def note_loss(owner: str, records: int, first_id: int) -> None:
    said = "The store is damaged: %d records of %s, from id %d on, cannot be read. The disk may be failing"
    log.warning(said, records, owner, first_id)


class Shelf(NamedTuple):
    """The sum of one owner's segments."""

    records: int
    size: int
    last_id: int
    oldest_filed_at: float
    newest: Segment
    flags: int = 0
    """Of all its segments, and perhaps of some that were trimmed."""

    def plus(self, segment: Segment) -> "Shelf":
        records, size = self.records + segment.records, self.size + segment.size
        last_id, flags = max(self.last_id, segment.last_id), self.flags | segment.flags
        return Shelf(records, size, last_id, self.oldest_filed_at, segment, flags)

    @classmethod
    def before(cls, first: Segment) -> "Shelf":
        return cls(0, 0, 0, first.filed_at, first)


def owner_in(key: bytes) -> str:
    return key[: -_FACTS.size - 1].decode()


def read_shelves(cursor: Any) -> dict[str, Shelf]:
    shelves: dict[str, Shelf] = {}
    for key in cursor.iternext(values=False):
        owner, segment = owner_in(key), Segment.from_key(key)
        shelves[owner] = (shelves.get(owner) or Shelf.before(segment)).plus(segment)
    return shelves


def newest_first(cursor: Any, owner: str) -> Iterator[Segment]:
    """An owner's segments. While one is being looked at, the cursor is on it."""
    prefix = owner.encode() + b"\0"
    found = cursor.prev() if cursor.set_range(owner.encode() + b"\1") else cursor.last()
    while found and (key := cursor.key()).startswith(prefix):
        yield Segment.from_key(key)
        found = cursor.prev()


class Shelving:
    """The changes of one write transaction. `shelves` is left alone, since the commit may yet fail."""

    def __init__(
        self,
        cursor: Any,
        shelves: Mapping[str, Shelf],
        retention: Mapping[str, Retention],
        compressor: zstandard.ZstdCompressor,
    ) -> None:
        self.changed: dict[str, Shelf | None] = {}
        self._cursor = cursor
        self._shelves = shelves
        self._retention = retention
        self._compressor = compressor

    @cached_property
    def _decompressor(self) -> zstandard.ZstdDecompressor:
        return zstandard.ZstdDecompressor()

    def _shelf(self, owner: str) -> Shelf | None:
        return self.changed[owner] if owner in self.changed else self._shelves.get(owner)

    def file(self, owner: str, segment: Segment, data: bytes) -> None:
        shelf = self._shelf(owner) or Shelf.before(segment)
        small = shelf.newest
        if shelf.records and small.records < SMALL_COUNT and small.size < SMALL_BYTES:
            older = records_in(self._cursor.pop(small.key(owner)), owner, small, self._decompressor)
            data = older + data
            shelf = shelf._replace(records=shelf.records - small.records, size=shelf.size - small.size)
            segment = segment._replace(
                first_id=min(small.first_id, segment.first_id),
                records=segment.records + (small.records if older else 0),
                filed_at=max(small.filed_at, segment.filed_at),
                flags=small.flags | segment.flags,
            )
        value = self._compressor.compress(data)
        size, last_id = len(value) + len(owner) + _FACTS.size, max(shelf.last_id, segment.last_id)
        segment = segment._replace(size=size, last_id=last_id)
        self._cursor.put(segment.key(owner), value)
        self.changed[owner] = shelf = shelf.plus(segment)

        keep = self._retention[class_of(owner)].max_records
        if shelf.records > keep:
            oldest: Segment | None = self._oldest(owner)
            while oldest and (left := self._shelf(owner)) and left.records - oldest.records >= keep:
                oldest = self._delete(owner, oldest)

    def sweep(self, now: float) -> bool:
        """Trim by age, then each class to its budget, largest owner first. Tells whether it got through."""
        for deletions, owner in enumerate(self._owners_to_trim(now)):
            if deletions == SWEEP_DELETIONS:
                return False
            self._delete(owner, self._oldest(owner))
        return True

    def _owners_to_trim(self, now: float) -> Iterator[str]:
        """Each owner whose oldest segment must go. The caller deletes it before asking for the next."""
        classes: dict[str, list[tuple[int, str]]] = {name: [] for name in self._retention}
        for owner in self._shelves.keys() | self.changed.keys():
            oldest_kept = now - self._retention[class_of(owner)].max_age_s
            while (shelf := self._shelf(owner)) and shelf.oldest_filed_at < oldest_kept:
                if self._oldest(owner).filed_at >= oldest_kept:
                    break
                yield owner
            if shelf:
                classes[class_of(owner)].append((-shelf.size, owner))
        for name, largest in classes.items():
            heapq.heapify(largest)
            excess = -sum(size for size, _ in largest) - self._retention[name].budget_bytes
            while excess > 0:
                negative_size, owner = heapq.heappop(largest)
                yield owner
                excess += negative_size
                if shelf := self._shelf(owner):
                    excess += shelf.size
                    heapq.heappush(largest, (-shelf.size, owner))

    def _oldest(self, owner: str) -> Segment:
        self._cursor.set_range(owner.encode() + b"\0")
        return Segment.from_key(self._cursor.key())

    def _delete(self, owner: str, oldest: Segment) -> Segment | None:
        """Delete the segment under the cursor, and give the owner's next one."""
        shelf = self._shelf(owner)
        assert shelf is not None
        self._cursor.delete()
        if shelf.records == oldest.records:
            self.changed[owner] = None
            return None
        following = Segment.from_key(self._cursor.key())
        self.changed[owner] = Shelf(
            shelf.records - oldest.records,
            shelf.size - oldest.size,
            shelf.last_id,
            following.filed_at,
            shelf.newest,
            shelf.flags,
        )
        return following
