"""The store as the loop sees it: writing never waits, and commits happen in groups behind it."""

import asyncio
import itertools
import logging
import struct
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import lmdb
import pykka
import zstandard

from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.messages import pack, unpack, unpack_all
from tagwright.runtime.store.ageing import Ageing
from tagwright.runtime.store.checkpoint import Checkpoint
from tagwright.runtime.store.database import Database, damaged
from tagwright.runtime.store.examining import Damaged, examine
from tagwright.runtime.store.folder import STORE, opening, reserve_ids, reserved_ids
from tagwright.runtime.store.history import OWNER, UNPACKABLE, History, Record
from tagwright.runtime.store.pacing import Pacing
from tagwright.runtime.store.search import Search
from tagwright.runtime.store.segments import Retention, read_shelves
from tagwright.runtime.store.table import Table
from tagwright.runtime.store.writer import Batch, Receipt, Writer

log = logging.getLogger(__name__)

# These times are real even under a virtual clock, because the disk is.
RETRY_EVERY_S = 1.0
STALLED_AFTER_S = 2.0
LAG_KEPT_S = 5.0
CHECKPOINT_EVERY_S = 24 * 3600.0
LEND_EVERY_S, LEND_S = 0.002, 0.0005

QUICKLY_PACKED, MAX_UNPACKED, PACK_AFTER_S = 20, 10_000, 0.0005
BEHIND_BYTES = 512 << 10
CHECKPOINT_BYTES = 10 << 20
CHECKPOINT_BYTES_PER_OWNER = 3 << 10
BLOCK_OVERHEAD_BYTES = 512
IDS_SKIPPED_AFTER_CRASH = 1_000_000_000


class Store:
    def __init__(
        self,
        folder: Path,
        clock: Clock,
        retention: dict[str, Retention],
        shrink: Callable[[Record], Record],
    ) -> None:
        self._database = database = Database(folder)
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self.retention = retention
        """A change to it counts from the next search and the next checkpoint."""
        self.history = History(retention, shrink)
        self.tables: defaultdict[str, Table] = defaultdict(Table)
        self.add: Callable[[Record], None] = self.history.pending.append
        self.entries = 0
        """How many records came through `add_entry`."""
        self.on_recovered: Callable[[], None] = lambda: None
        """Called after a commit when `history.folded` has counts to turn into records."""
        self.pacing = Pacing()
        self.lag_s = 0.0
        """How long the oldest change in the last commit may have waited for the disk. 0 once it is idle."""

        self._block = self._journal_bytes = self._rewritten_bytes = 0
        try:
            with opening(folder) as has_died:
                if has_died:  # LMDB aborts the process on some damaged pages.
                    examine(folder / STORE)
                with database.reading(database.segments) as txn:
                    self._shelves = read_shelves(txn.cursor())
                self.history.last_id = max(self._replay(), reserved_ids(folder))
        except (Damaged, lmdb.Error, zstandard.ZstdError, struct.error, UnicodeError) as error:
            database.close()
            raise damaged(folder, error) from None
        # Until the first commit, nothing else would tell the next start that this one has used ids.
        with suppress(OSError):  # A failing disk does not stop control.
            reserve_ids(folder, self.history.last_id + IDS_SKIPPED_AFTER_CRASH)
        self.search = Search(database, self.history, self._shelves, retention, clock.now)
        self._ageing = Ageing(clock, self.tables["store"])
        self.ids = itertools.count(self.history.last_id + 1)
        self.next_id: Callable[[], int] = self.ids.__next__

        self._batch: Batch | None = None
        self._error: str | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._packing: asyncio.TimerHandle | None = None
        self._waiters: list[asyncio.Future[None]] = []
        self._batch_waiters: list[asyncio.Future[None]] = []
        self._checkpoint: Checkpoint | None = None
        self._checkpoint_at = self._batch_at = self._gathering_since = monotonic()
        self._batch_lag_s = self._unlent_s = 0.0
        self._closing = False
        self._computed = threading.Event()
        self._computed.set()
        self._writer = Writer.start(database, self._shelves, retention, self._computed, self._from_writer)
        # The first block says that the store is open, so that a crash from now on is known as one.
        self._send(force=True)
        self._timer = self._loop.call_later(self.pacing.tick_s, self._tick)

    def _replay(self) -> int:
        """Rebuild tables and pages from the journal. Gives the highest id that may have been used."""
        last_id, closed = 0, True
        history = self.history
        for number, size, content in self._database.blocks():
            self._block = number
            last_id, closed, records, changes = content
            self._journal_bytes += size + BLOCK_OVERHEAD_BYTES
            for name, rows in changes.items():
                self.tables[name].apply(rows)
            for record in unpack_all(records):
                shelf = self._shelves.get(record[OWNER])
                if shelf is None or shelf.newest.block < self._block:
                    history.pending.append(record)
            history.seal()
            history.block.clear()
        return last_id if closed else last_id + IDS_SKIPPED_AFTER_CRASH

    def add_entry(self, record: Record) -> None:
        """Add a record that is no run. Runs are then counted as all the rest, at no cost to them."""
        self.entries += 1
        self.add(record)

    @property
    def problem(self) -> str | None:
        """Why nothing is reaching the disk, if that is so."""
        if self._error is None and self._batch is not None and monotonic() - self._batch_at > STALLED_AFTER_S:
            return "the disk is not answering"
        return self._error

    def check_healthy(self) -> None:
        if (problem := self.problem) is not None:
            raise _failing(problem)

    async def commit(self, timeout_s: float = 10.0) -> None:
        """Return once everything stored so far is on disk. Raises `Unavailable` if the disk is failing."""
        self.check_healthy()
        await self._next_commit(timeout_s)

    async def try_commit(self, timeout_s: float = 10.0) -> None:
        """For what goes ahead, or has happened, whatever the disk says."""
        with suppress(Unavailable):
            await self.commit(timeout_s)

    async def _next_commit(self, timeout_s: float) -> None:
        waiter = self._loop.create_future()
        self._waiters.append(waiter)
        self._clock.hold(waiter)
        # Soon and not now, so that all who ask in one turn of the loop share the commit.
        self._loop.call_soon(self._send)
        try:
            await asyncio.wait_for(waiter, timeout_s)
        except TimeoutError:
            raise _failing("the disk is not answering") from None

    def take_back(self, table: Table, key: str, value: Any) -> None:
        """Undo a change whose commit failed, also in the batch that will be tried again."""
        table.put(key, value)
        if self._batch is None:
            return
        name = next(name for name, each in self.tables.items() if each is table)
        *head, changes = unpack(self._batch.content)
        if key in changes.get(name, ()):
            content = pack((*head, {**changes, name: {**changes[name], key: value}}))
            self._batch = self._batch._replace(content=content)

    async def close(self) -> None:
        self._timer.cancel()
        self._closing = True
        self._ageing.now()
        try:
            if self._error is not None:  # The disk may have come right since the last try.
                if self._retry is not None:
                    self._retry.cancel()
                    self._write()
                await self._next_commit(STALLED_AFTER_S)
            await self.commit()
            if self.history.pending:  # The counts of what was folded.
                await self.commit()
        except Unavailable as error:
            log.error("The last changes are lost: %s", error)
        # A writer that hangs on its disk keeps the database, and the folder's lock, until the process ends.
        with suppress(pykka.Timeout):
            await asyncio.to_thread(lambda: self._writer.stop(timeout=STALLED_AFTER_S))
            self._database.close()

    def catch_up(self, worked_s: float, more_waits: bool) -> None:
        # Control comes first: records are packed once a burst's writes have had time to leave.
        unpacked = len(self.history.pending)
        if unpacked > MAX_UNPACKED or (unpacked < QUICKLY_PACKED and not more_waits):
            self._pack()
        elif not more_waits and self._packing is None:
            self._packing = self._loop.call_later(PACK_AFTER_S, self._pack)
        self._unlent_s += worked_s
        if self._unlent_s >= LEND_EVERY_S:
            self._unlent_s = 0.0
            # The writer gives up the GIL at every LMDB call, and a busy loop would take 5 ms to return it.
            self._computed.wait(LEND_S)

    def _pack(self) -> None:
        if self._packing is not None:
            self._packing.cancel()
            self._packing = None
        self.history.seal()
        if len(self.history.block) > BEHIND_BYTES:
            self._send()

    def is_behind(self) -> bool:
        piling_up = len(self.history.block) > BEHIND_BYTES or (
            self._checkpoint is not None and self._journal_bytes > self._checkpoint_bytes()
        )
        return piling_up and self.problem is None

    def _checkpoint_bytes(self) -> int:
        owners = max(len(self._shelves), len(self.history.pages))
        return max(CHECKPOINT_BYTES, CHECKPOINT_BYTES_PER_OWNER * owners, 3 * self._rewritten_bytes)

    def _tick(self) -> None:
        self._timer = self._loop.call_later(self.pacing.tick_s, self._tick)
        self.history.seal()
        self._ageing.note_if_due()
        if self._is_due():
            self._send()

    def _is_due(self) -> bool:
        now, block = monotonic(), self.history.block
        changed = [table for table in self.tables.values() if table.changes]
        if self._checkpoint is not None or len(block) > BEHIND_BYTES:
            return True
        if block or not all(table.is_unhurried for table in changed):
            return self.pacing.is_last_tick(now - self._gathering_since)
        self._gathering_since = now
        return not changed or self.pacing.ends_patience(now - self._batch_at)

    def _send(self, force: bool = False) -> None:
        """Hand the writer all that has gathered, unless it is still at work."""
        if self._batch is not None:
            return
        now, history = monotonic(), self.history
        history.seal()
        if self._checkpoint is None and (
            self._journal_bytes > self._checkpoint_bytes() or now - self._checkpoint_at > CHECKPOINT_EVERY_S
        ):
            self._checkpoint = Checkpoint(self._block + 1, history, self.tables)
            self._checkpoint_at, self._journal_bytes, self._rewritten_bytes = now, 0, 0
        checkpoint = self._checkpoint
        finishing = checkpoint is not None and checkpoint.is_copied
        filings = checkpoint.step(self._block + 1, self._clock.now()) if checkpoint else []
        sweep_at = None
        if finishing:
            oldest = min((shelf.oldest_filed_at for shelf in self._shelves.values()), default=0)
            sweep_at = self._ageing.now(oldest)
        changes = {name: table.take_changes() for name, table in self.tables.items() if table.changes}
        self._batch_lag_s, self._gathering_since = now - self._gathering_since, now
        if not (force or history.block or changes or checkpoint or (self._closing and self._waiters)):
            if now - self._batch_at > LAG_KEPT_S:
                self.lag_s = 0.0
            _release(self._waiters, None)
            return

        self._block += 1
        # After a crash so many ids are skipped that only a close needs the exact one.
        last_id = self.next_id() - 1 if self._closing else history.last_id
        content = _pack_block(last_id, self._closing, history.block, changes)
        self._journal_bytes += len(content) + BLOCK_OVERHEAD_BYTES
        if checkpoint and checkpoint.rows_in_step:
            # Only their share, or rows that change all the time would count once for each commit.
            share = checkpoint.rows_in_step / max(sum(map(len, changes.values())), checkpoint.rows_in_step)
            self._rewritten_bytes += int((len(content) - len(history.block)) * share)
        history.block.clear()
        self._batch = Batch(self._block, content, filings)
        if checkpoint and finishing:
            self._batch = Batch(self._block, content, filings, checkpoint.first_block, sweep_at)
        self._batch_waiters, self._waiters = self._waiters, []
        self._write()

    def _write(self) -> None:
        self._retry = None
        if self._writer.is_alive():
            self._batch_at = monotonic()
            self._computed.clear()
            self._writer.tell(self._batch)

    def _from_writer(self, receipt: Receipt) -> None:
        with suppress(RuntimeError):  # The loop may have closed while the disk hung.
            self._loop.call_soon_threadsafe(self._committed, receipt)

    def _committed(self, receipt: Receipt) -> None:
        assert self._batch is not None
        if receipt.error is not None:
            if self._error is None:
                log.error("The store cannot write, and control goes on without it: %s", receipt.error)
            self._error = receipt.error
            _release(self._batch_waiters, receipt.error)
            _release(self._waiters, receipt.error)
            if receipt.must_reopen and not self._closing:
                # Here, because neither the writer nor a search is in a transaction now.
                with suppress(OSError, lmdb.Error, Refusal):
                    self._database.reopen()
            self._retry = self._loop.call_later(RETRY_EVERY_S, self._write)
            return
        if self._error is not None:
            log.warning("The store can write again")
        self.pacing.note_commit(took_s := monotonic() - self._batch_at)
        self.lag_s = self._batch_lag_s + took_s
        for owner, shelf in receipt.shelves.items():
            if shelf is None:
                self._shelves.pop(owner, None)
            else:
                self._shelves[owner] = shelf
        for owner, _, _ in self._batch.filings:
            self.history.forget(owner)
        self._batch = self._error = None
        if receipt.swept:
            self._checkpoint = None
        _release(self._batch_waiters, None)
        overdue = self.pacing.is_overdue(monotonic() - self._gathering_since)
        folded = self.history.folded
        if self._waiters or (not self._closing and (overdue or folded or self.is_behind())):
            self._send()
        # Only into an empty buffer, or the counts would be folded in their turn.
        if folded and not self.history.block:
            self.on_recovered()


def _pack_block(last_id: int, closed: bool, records: bytearray, changes: dict[str, dict[str, Any]]) -> bytes:
    try:
        return pack((last_id, closed, records, changes))
    except UNPACKABLE:
        # One row that a bug has spoilt must not keep everything else off the disk.
        for name, rows in changes.items():
            for key, value in list(rows.items()):
                try:
                    pack((key, value))
                except UNPACKABLE:
                    log.exception("Internal error: the row %r of %r cannot be stored", key, name)
                    del rows[key]
        return pack((last_id, closed, records, changes))


def _failing(cause: str) -> Unavailable:
    return Unavailable(f"the store cannot write to its disk ({cause})")


def _release(waiters: list[asyncio.Future[Any]], error: str | None) -> None:
    for waiter in waiters:
        if waiter.done():
            continue
        if error is None:
            waiter.set_result(None)
        else:
            waiter.set_exception(_failing(error))
    waiters.clear()
