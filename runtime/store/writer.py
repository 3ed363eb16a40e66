"""The one thread that writes. Each batch is one durable LMDB transaction."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import lmdb
import pykka
import zstandard

from tagwright.runtime.store.database import BLOCK_KEY, Database
from tagwright.runtime.store.segments import Retention, Segment, Shelf, Shelving

log = logging.getLogger(__name__)

READER_CHECK_BLOCKS = 50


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

    def on_receive(self, message: Batch) -> None:
        try:
            receipt = self._commit(message)
        except Exception as error:
            if not isinstance(error, lmdb.Error):
                log.exception("Internal error in the store's writer")
            receipt = Receipt(str(error))
        self._computed.set()
        self._done(receipt)

    def _commit(self, batch: Batch) -> Receipt:
        database = self._database
        if batch.block % READER_CHECK_BLOCKS == 0:
            # A reader that was killed, such as a backup, would keep every freed page from being used again.
            database.env.reader_check()
        with database.env.begin(write=True) as txn:
            journal = txn.cursor(database.journal)
            journal.put(BLOCK_KEY.pack(batch.block), self._compressor.compress(batch.content))
            if batch.drop_blocks_before:
                journal.first()
                while journal.key() < BLOCK_KEY.pack(batch.drop_blocks_before):
                    journal.delete()
            shelving = Shelving(
                txn.cursor(database.segments), self._shelves, self._retention, self._compressor
            )
            for filing in batch.filings:
                shelving.file(*filing)
            swept = batch.sweep_at is not None and shelving.sweep(batch.sweep_at)
            self._computed.set()
        return Receipt(None, shelving.changed, swept)
