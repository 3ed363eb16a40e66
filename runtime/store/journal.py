"""The journal's blocks in LMDB.

Every commit writes the main database's page anyway, so the newest blocks lie there until it is full. A small
commit then leaves the pages of the `journal` database alone, which halves what it writes.
"""

import struct
from collections.abc import Iterator

import lmdb

BLOCK_KEY = struct.Struct(">Q")
RECENT = b"recent"
# With the main database's own rows, they fit a page of 4 KiB. LMDB moves a larger value to pages of its own.
RECENT_BYTES, LARGEST_RECENT_BYTES, ROW_OVERHEAD_BYTES = 3800, 2000, 26


def _recent(txn: lmdb.Transaction) -> list[tuple[bytes, bytes]]:
    cursor = txn.cursor()
    rows = ((bytes(key), bytes(value)) for key, value in (cursor if cursor.set_range(RECENT) else ()))
    return [(key.removeprefix(RECENT), value) for key, value in rows if key.startswith(RECENT)]


def read_blocks(txn: lmdb.Transaction, journal: "lmdb._Database") -> Iterator[tuple[int, bytes]]:
    """Each block's number and frame, oldest first. `txn` is one of the main database."""
    for rows in (txn.cursor(journal), _recent(txn)):
        for key, frame in rows:
            yield BLOCK_KEY.unpack(key)[0], bytes(frame)


def add_block(
    txn: lmdb.Transaction, journal: "lmdb._Database", number: int, frame: bytes, drop_before: int
) -> None:
    key, recent = BLOCK_KEY.pack(number), _recent(txn)
    rows = [*recent, (key, frame)]
    fits = sum(len(value) + ROW_OVERHEAD_BYTES for _, value in rows) <= RECENT_BYTES
    if fits and len(frame) <= LARGEST_RECENT_BYTES and not drop_before:
        txn.put(RECENT + key, frame)
        return
    for moved, _ in recent:
        txn.delete(RECENT + moved)
    cursor = txn.cursor(journal)
    cursor.putmulti(rows)
    cursor.first()
    while bytes(cursor.key()) < BLOCK_KEY.pack(drop_before):
        cursor.delete()
