"""The files of a data folder: the lock, the LMDB environment and its format version."""

import fcntl
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import lmdb
import zstandard

from tagwright.runtime.errors import Conflict, Refusal
from tagwright.runtime.messages import unpack

FORMAT_VERSION = 1

# Only address space: the file grows with use.
MAP_BYTES = 1 << 36 if sys.maxsize > 1 << 32 else 3 << 29

BLOCK_KEY = struct.Struct(">Q")


class Database:
    def __init__(self, folder: Path) -> None:
        with ExitStack() as opened:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = opened.enter_context((folder / "service.lock").open("a"))
                # LMDB would let a second service in, and both would then drive the same machines.
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.env = opened.enter_context(
                    lmdb.open(str(folder / "store"), map_size=MAP_BYTES, max_dbs=8, mode=0o700, lib_version=0)
                )
                self.env.reader_check()
                self._check_format(folder)
                self.journal = self.env.open_db(b"journal")
                self.segments = self.env.open_db(b"segments")
            except BlockingIOError:
                raise Conflict(f"another Tagwright service is using the data folder {folder}") from None
            except (OSError, lmdb.Error) as error:
                raise Refusal(f"the data folder {folder} cannot be opened: {error}") from None
            self.close = opened.pop_all().close

    def _check_format(self, folder: Path) -> None:
        with self.env.begin() as txn:
            stored = txn.get(b"format")
        if stored is None:
            with self.env.begin(write=True) as txn:
                txn.put(b"format", str(FORMAT_VERSION).encode())
        elif int(stored) > FORMAT_VERSION:
            raise Refusal(
                f"the store in {folder} has format {int(stored)}, and this Tagwright reads up to format "
                f"{FORMAT_VERSION}: install the newer release again"
            )

    def blocks(self) -> Iterator[tuple[int, int, Any]]:
        """The journal, oldest first: each block's number, unpacked size and content."""
        with self.env.begin(db=self.journal) as txn:
            for key, value in txn.cursor():
                packed = zstandard.decompress(bytes(value))
                yield BLOCK_KEY.unpack(key)[0], len(packed), unpack(packed)
