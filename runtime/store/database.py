"""The LMDB environment of a data folder, and its format version."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import lmdb
import zstandard

from tagwright.runtime.errors import Refusal
from tagwright.runtime.files import sync
from tagwright.runtime.messages import unpack
from tagwright.runtime.store.examining import Damaged, examine
from tagwright.runtime.store.folder import DATA_FILE, HALF_RESTORED, STORE, locked
from tagwright.runtime.store.journal import read_blocks

FORMAT_VERSION = 1
JOURNAL, SEGMENTS = b"journal", b"segments"

# Only address space: the file grows with use. The map is never resized, which would break every reader.
MAP_BYTES = 1 << 36 if sys.maxsize > 1 << 32 else 3 << 29


def open_environment(path: Path, **options: Any) -> lmdb.Environment:
    return lmdb.open(str(path), map_size=MAP_BYTES, max_dbs=8, mode=0o700, lib_version=0, **options)


def check_format(version: int, subject: str, newest_known: int = FORMAT_VERSION) -> None:
    if version > newest_known:
        raise Refusal(
            f"{subject} has format {version}, and this Tagwright reads up to format {newest_known}: "
            "install the newer release"
        )


def format_of(env: lmdb.Environment) -> int:
    with env.begin() as txn:
        stored = bytes(txn.get(b"format") or b"")
    if not stored.isdigit():
        raise Damaged("it has no format version, so Tagwright did not make it")
    return int(stored)


def damaged(folder: Path, cause: object) -> Refusal:
    return Refusal(f"the store in {folder} is damaged ({cause}): bring a backup back with tagwright restore")


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with ExitStack() as opened:
            try:
                opened.enter_context(locked(folder))
                if (folder / HALF_RESTORED).exists():
                    raise Refusal(f"a restore into {folder} was cut off: run tagwright restore again")
                if not (folder / STORE / DATA_FILE).exists():
                    _create(folder / STORE)
                self._open()
            except (Damaged, lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
                raise damaged(folder, error) from None
            except (OSError, lmdb.Error) as error:
                raise Refusal(f"the data folder {folder} cannot be opened: {error}") from None
            opened.callback(lambda: self.env.close())
            self.close = opened.pop_all().close

    def _open(self) -> None:
        store = self.folder / STORE
        if not (size := (store / DATA_FILE).stat().st_size):  # LMDB would begin a new store in it.
            raise Damaged(f"{DATA_FILE} is empty")
        with ExitStack() as opened:
            env = opened.enter_context(open_environment(store))
            # Reading past the file's end is fatal. A sound file can be short too, if its last pages are free.
            if size < (env.info()["last_pgno"] + 1) * env.stat()["psize"]:
                examine(store)
            env.reader_check()
            check_format(format_of(env), f"the store in {self.folder}")
            self.journal = env.open_db(JOURNAL, create=False)
            self.segments = env.open_db(SEGMENTS, create=False)
            self.env = env
            opened.pop_all()

    def reopen(self) -> None:
        """After one failed write of its header, LMDB refuses everything until it is opened again."""
        self.env.close()
        self._open()

    def reading(self, db: Any = None) -> lmdb.Transaction:
        """Never keep it across an await: while it is open, no freed page is used again."""
        try:
            return self.env.begin(db=db)
        except lmdb.ReadersFullError:
            self.env.reader_check()
            return self.env.begin(db=db)

    def blocks(self) -> Iterator[tuple[int, int, Any]]:
        """The journal, oldest first: each block's number, unpacked size and content."""
        with self.reading() as txn:
            for number, frame in read_blocks(txn, self.journal):
                packed = zstandard.decompress(frame)
                yield number, len(packed), unpack(packed)


def _create(store: Path) -> None:
    """Whole or not at all, so that an empty or unmarked file can only be a damaged one."""
    store.mkdir(mode=0o700, exist_ok=True)
    draft = store / "new.mdb"
    draft.unlink(missing_ok=True)
    with open_environment(draft, subdir=False, lock=False) as env, env.begin(write=True) as txn:
        txn.put(b"format", str(FORMAT_VERSION).encode())
        for name in (JOURNAL, SEGMENTS):
            env.open_db(name, txn=txn)
    draft.rename(store / DATA_FILE)
    sync(store)
    sync(store.parent)
