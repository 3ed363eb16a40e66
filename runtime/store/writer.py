"""The one thread that writes. Each batch is one durable LMDB transaction."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import lmdb
import pykka
import zstandard

from tagwright.runtime.store.database import Database
from tagwright.runtime.store.folder import release_ids
from tagwright.runtime.store.journal import add_block
from tagwright.runtime.store.segments import Retention, Segment, Shelf, Shelving

log = logging.getLogger(__name__)

READER_CHECK_BLOCKS = 50
# The rest is for pages that are half empty, the journal, and the free pages that deleting needs.
MAP_SHARE_FOR_RECORDS = 0.4


class Batch(NamedTuple):
    block: int
    content: bytes
    filings: Sequence[tuple[str, Segment, bytes]] = ()
    drop_blocks_before: int = 0
    sweep_at: float | None = None


class Receipt(NamedTuple):
    error: str | None
    shelves: Mapping[str, Shelf | None] = {}
    swept: bool = False
    must_reopen: bool = False


class Writer(pykka.ThreadingActor):
    use_daemon_thread = True

    def __init__(
        self,
        database: Database,
        shelves: Mapping[str, Shelf],
        retention: Mapping[str, Retention],
        computed: threading.Event,
        done: Callable[[Receipt], object],
    ) -> None:
        """`shelves` changes only between batches. `computed` is set once a batch only waits for the disk."""
        super().__init__()
        self._database = database
        self._shelves = shelves
        self._retention = retention
        self._computed = computed
        self._done = done
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self._has_committed = self._has_panicked = False

    def on_receive(self, message: Batch) -> None:
        try:
            receipt = self._commit(message)
        except Exception as error:
            if not isinstance(error, lmdb.Error):
                log.exception("Internal error in the store's writer")
            self._has_panicked |= isinstance(error, lmdb.PanicError)
            receipt = Receipt(str(error), must_reopen=self._has_panicked)
        self._computed.set()
        self._done(receipt)

    def _commit(self, batch: Batch) -> Receipt:
        database = self._database
        if batch.block % READER_CHECK_BLOCKS == 0:
            # A reader that was killed, such as a backup, would keep every freed page from being used again.
            database.env.reader_check()
        with database.env.begin(write=True) as txn:
            frame = self._compressor.compress(batch.content)
            add_block(txn, database.journal, batch.block, frame, batch.drop_blocks_before)
            retention = self._retention if batch.sweep_at is None else self._retention_that_fits()
            shelving = Shelving(txn.cursor(database.segments), self._shelves, retention, self._compressor)
            for filing in batch.filings:
                shelving.file(*filing)
            swept = batch.sweep_at is not None and shelving.sweep(batch.sweep_at)
            self._computed.set()
        if not self._has_committed:
            release_ids(database.folder)
        self._has_committed, self._has_panicked = True, False
        return Receipt(None, shelving.changed, swept)

    def _retention_that_fits(self) -> Mapping[str, Retention]:
        """A full map could not even be trimmed, so budgets that would fill it are scaled down."""
        room = self._database.env.info()["map_size"] * MAP_SHARE_FOR_RECORDS
        share = room / max(room, sum(each.budget_bytes for each in self._retention.values()))
        return {
            name: each._replace(budget_bytes=int(each.budget_bytes * share))
            for name, each in self._retention.items()
        }
