"""Making a backup. It reads the folder itself, so the service may be running or not."""

import gzip
import io
import logging
import os
import shutil
import sqlite3
import tarfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from tagwright.api.backup import archive
from tagwright.api.backup.archive import CONTENT, END, MANIFEST, MAX_ENTRIES, Manifest
from tagwright.api.backup.scratch import check_room, scratch_in
from tagwright.runtime.errors import Refusal
from tagwright.runtime.files import sync
from tagwright.runtime.store.database import damaged
from tagwright.runtime.store.examining import Damaged, examine
from tagwright.runtime.store.folder import DATA_FILE, HALF_RESTORED, STORE

log = logging.getLogger(__name__)

# What a working copy leaves free on the service's own disk.
SPARE_BYTES = 64 << 20

SQLITE_START = b"SQLite format 3\0"
SQLITE_COMPANIONS = ("-wal", "-shm", "-journal")
SQLITE_WAIT_S = 30.0


def back_up(data: Path, file: Path) -> None:
    """The file gets its name only when it is whole and on disk."""
    try:
        _check_target(data, file)
        with scratch_in(file.parent) as scratch, NamedTemporaryFile(dir=scratch, delete=False) as stream:
            write_backup(data, stream, scratch)
            stream.flush()
            os.fsync(stream.fileno())
            Path(stream.name).replace(file)
        sync(file.parent)
    except OSError as error:
        raise Refusal(f"{file} was not written: {cause_of(error)}") from None


def stream_backup(data: Path, stream: IO[bytes]) -> None:
    """Nothing is written before the store has been copied and checked."""
    try:
        _check_source(data)
        with scratch_in(data) as scratch:
            write_backup(data, stream, scratch)
            stream.flush()
    except OSError as error:
        raise Refusal(f"the backup failed: {cause_of(error)}") from None


def cause_of(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)


def _check_source(data: Path) -> None:
    if (data / HALF_RESTORED).exists():
        raise Refusal(f"a restore into {data} has not finished, so there is nothing whole to back up")
    if not (data / STORE / DATA_FILE).exists():
        raise Refusal(f"there is no store in {data}: name the service's data folder with --data")


def _check_target(data: Path, file: Path) -> None:
    _check_source(data)
    if not file.parent.is_dir():
        raise Refusal(f"there is no folder {file.parent} to put the backup in")
    if file.parent.resolve().is_relative_to(data.resolve()):
        raise Refusal(f"{file} is inside the data folder and would be lost with it: choose another place")
    if file.is_dir():
        raise Refusal(f"{file} is a folder: give a file name, such as {file / 'backup.tar.gz'}")
    if file.exists() and not (file.is_file() and (not file.stat().st_size or _is_backup(file))):
        raise Refusal(f"{file} exists and is not a backup that may be replaced: choose another name")


def _is_backup(file: Path) -> bool:
    with suppress(Refusal), archive.opened(file):
        return True
    return False


def write_backup(data: Path, stream: IO[bytes], scratch: Path) -> None:
    manifest, copy = Manifest.of_now(), scratch / STORE
    _check_room_for(data / STORE / DATA_FILE, scratch)
    copy.mkdir()
    try:
        examine(data / STORE, copy_to=copy)
    except Damaged as damage:
        raise damaged(data, damage) from None

    with (
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream) as zipped,
        tarfile.TarFile(fileobj=zipped, mode="w") as tar,
    ):
        text = manifest.model_dump_json(by_alias=True, indent=2).encode()
        _add(tar, MANIFEST, io.BytesIO(text), 0o600, time.time())
        _add_file(tar, f"{STORE}/{DATA_FILE}", copy / DATA_FILE, (data / STORE / DATA_FILE).stat())
        shutil.rmtree(copy)
        top = (entry for entry in data.iterdir() if archive.is_backed_up(entry.name) and entry.name != STORE)
        for number, entry in enumerate(_walk(sorted(top), {data.resolve()}, scratch.resolve()), 2):
            if number > MAX_ENTRIES:
                raise Refusal(f"{data} holds more than the {MAX_ENTRIES:,} files that a backup can take")
            _add_entry(tar, entry, data, scratch)
        _add(tar, END, io.BytesIO(), 0o600, time.time())


def _check_room_for(file: Path, scratch: Path) -> None:
    shares_disk = file.stat().st_dev == scratch.stat().st_dev
    check_room(scratch, file.stat().st_size + SPARE_BYTES * shares_disk)


def _walk(entries: list[Path], above: set[Path], scratch: Path) -> Iterator[Path]:
    """Links are followed, since the box that gets the backup will not have what they point to."""
    for entry in entries:
        if entry.is_file():
            yield entry
        elif not entry.is_dir() or any(each.is_relative_to(entry.resolve()) for each in above):
            if os.path.lexists(entry):
                log.warning("%s is left out: it is no file or folder, or it leads in a circle", entry)
        elif (real := entry.resolve()) != scratch:
            yield entry
            yield from _walk(sorted(entry.iterdir()), above | {real}, scratch)


def _add_entry(tar: tarfile.TarFile, entry: Path, data: Path, scratch: Path) -> None:
    name = entry.relative_to(data).as_posix()
    with suppress(FileNotFoundError):  # It was deleted meanwhile.
        status = entry.stat()
        if entry.is_dir():
            _add(tar, f"{CONTENT}/{name}", None, status.st_mode, status.st_mtime)
        elif _is_sqlite(entry):
            copy = scratch / "copy.sqlite"
            _check_room_for(entry, scratch)
            _copy_sqlite(entry, copy)
            _add_file(tar, name, copy, status)
            copy.unlink()
        elif not (name.endswith(SQLITE_COMPANIONS) and _is_sqlite(Path(str(entry).rpartition("-")[0]))):
            _add_file(tar, name, entry, status)


def _add_file(tar: tarfile.TarFile, name: str, file: Path, status: os.stat_result) -> None:
    with file.open("rb") as content:
        _add(tar, f"{CONTENT}/{name}", content, status.st_mode, status.st_mtime)


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes] | None, mode: int, changed_at: float) -> None:
    member = tarfile.TarInfo(name)
    member.mode, member.mtime = mode & 0o777, int(changed_at)
    if content is None:
        member.type = tarfile.DIRTYPE
    else:
        member.size = content.seek(0, os.SEEK_END)
        content.seek(0)
    tar.addfile(member, content)


def _is_sqlite(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(SQLITE_START)) == SQLITE_START


def _copy_sqlite(file: Path, copy: Path) -> None:
    """As of one moment, with what is committed in its write-ahead log and nothing that is not."""

    def give_up_if_locked(status: int, _remaining: int, _total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError(f"it was locked for {SQLITE_WAIT_S:g} s")

    address = f"{file.absolute().as_uri()}?mode=rw"
    try:
        with (
            closing(sqlite3.connect(address, SQLITE_WAIT_S, uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target, progress=give_up_if_locked)
    except sqlite3.Error as error:
        raise Refusal(f"the SQLite file {file} cannot be copied: {error}") from None
