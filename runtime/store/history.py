"""Records on their way to disk.

Each is packed once. The bytes go into the next journal block, which makes them durable, and onto a page of
their owner, which makes them findable. Pages become segments at a checkpoint.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tagwright.runtime.messages import pack
from tagwright.runtime.store.segments import Retention, Segment, class_of

log = logging.getLogger(__name__)

# The owner ("workflow/oven-hot"), a unique id, the wall time, one bit of a byte to search by, and the rest.
Record = tuple[Any, ...]
OWNER, ID, TIME, FLAG = range(4)

PAGE_BYTES = 32 << 10
MAX_RECORD_BYTES = 1 << 20
MAX_UNSAVED_BYTES = 32 << 20
UNPACKABLE = (TypeError, ValueError, OverflowError, RecursionError)


class Page:
    __slots__ = ("first_id", "flags", "handed_in", "indexed", "last_id", "records", "size")

    def __init__(self, first_id: int) -> None:
        self.records: list[bytes] = []
        self.size = 0
        self.first_id = self.last_id = first_id
        self.flags = 0
        self.handed_in: int | None = None  # the block with which it went to the writer
        self.indexed: tuple[int, Any] = (0, ())  # how many records a search has looked at, and their ids

    def data(self) -> bytes:
        return b"".join(self.records)

    def segment(self, block: int = 0, position: int = 0, now: float = 0) -> Segment:
        return Segment(block, position, self.first_id, self.last_id, len(self.records), 0, now, self.flags)


class History:
    def __init__(self, retention: Mapping[str, Retention], shrink: Callable[[Record], Record]) -> None:
        """`shrink` gives a short form of a record that is too large to keep."""
        self.pending: list[Record] = []
        self.last_id = 0
        """A recent one, if not the very newest."""
        self.count = 0
        """Of the records sealed since the store was opened, replayed ones included."""
        self._latest_time = 0.0
        self.observer: Callable[[list[Record]], None] | None = None
        """Sees every record once, whatever retention does with it."""
        self.block = bytearray()
        self.pages: dict[str, list[Page]] = {}
        self.folded: Counter[tuple[str, int]] = Counter()
        """Records that found the buffer full, by owner and flag."""
        self.count_of: Callable[[Record], int] = lambda record: 1
        """How many events a record stands for when it is folded."""
        self._open_pages: dict[str, Page] = {}
        self._retention = retention
        self._shrink = shrink

    def seal(self) -> None:
        if not self.pending:
            return
        if self.observer is not None:
            self.observer(self.pending)
        self.count += len(self.pending)
        self.last_id = max(self.last_id, self.pending[-1][ID])
        self._latest_time = max(self._latest_time, self.pending[-1][TIME])
        if len(self.block) > MAX_UNSAVED_BYTES:
            self._fold(self.pending)
        else:
            self._pack_all(self.pending)
        self.pending.clear()

    def _pack_all(self, records: list[Record]) -> None:
        block, open_pages = self.block, self._open_pages
        remaining = iter(records)
        for record in remaining:
            try:
                data = pack(record)
            except UNPACKABLE:
                if not (data := self._shrunk(record)):
                    continue
            page = open_pages.get(record[0])
            if page is None or (size := page.size + len(data)) > PAGE_BYTES:
                if len(block) > MAX_UNSAVED_BYTES:
                    return self._fold([record, *remaining])
                if len(data) > MAX_RECORD_BYTES and not (data := self._shrunk(record)):
                    continue
                page, size = self._turn_page(record[OWNER], record[ID]), len(data)
            block += data
            page.records.append(data)
            page.size = size
            # A run that waited is recorded after others that began later.
            if record[1] > page.last_id:
                page.last_id = record[1]
            elif record[1] < page.first_id:
                page.first_id = record[1]
            page.flags |= record[3]

    def _shrunk(self, record: Record) -> bytes:
        """Empty if a bug has spoilt the record. It is then counted, and holds up no other."""
        try:
            return pack(self._shrink(record))
        except UNPACKABLE:
            log.exception("Internal error: a record of %s cannot be stored", record[OWNER])
            self._fold([record])
            return b""

    def _fold(self, records: Iterable[Record]) -> None:
        for record in records:
            self.folded[record[OWNER], record[FLAG]] += self.count_of(record)

    def _turn_page(self, owner: str, first_id: int) -> Page:
        pages = self.pages.setdefault(owner, [])
        # What retention would delete at once is never written as a segment.
        keep = self._retention[class_of(owner)].max_records
        if len(pages) > 1 and pages[0].handed_in is None:
            held = sum(len(page.records) for page in pages)
            while held - len(pages[0].records) >= keep:
                held -= len(pages.pop(0).records)
        pages.append(Page(first_id))
        self._open_pages[owner] = pages[-1]
        return pages[-1]

    def hand_over(self, owner: str, block: int, now: float) -> list[tuple[str, Segment, bytes]]:
        """Close an owner's pages for the writer. They stay readable until `forget`."""
        self._open_pages.pop(owner, None)
        # A clock that has fallen back to 1970 must not make today's records look old.
        now, filings = max(now, self._latest_time), []
        for position, page in enumerate(self.pages.get(owner, ())):
            page.handed_in = block
            filings.append((owner, page.segment(block, position, now), page.data()))
        return filings

    def forget(self, owner: str) -> None:
        """Let go of the pages that are now segments."""
        if unfiled := [page for page in self.pages.get(owner, ()) if page.handed_in is None]:
            self.pages[owner] = unfiled
        else:
            self.pages.pop(owner, None)
