"""Restoring: unpack and check beside the data, and only then change places with it."""

import os
import shutil
import tarfile
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tagwright.actors.restored import leave_word
from tagwright.api.backup import archive
from tagwright.api.backup.archive import CONTENT, LAYOUT, MAX_ENTRIES, REPLACED_PREFIX, Manifest
from tagwright.api.backup.making import cause_of
from tagwright.api.backup.scratch import check_room, scratch_in
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Conflict, Refusal
from tagwright.runtime.files import sync
from tagwright.runtime.store.examining import Damaged, examine
from tagwright.runtime.store.folder import (
    DATA_FILE,
    HALF_RESTORED,
    LOCK_FILE,
    STORE,
    locked,
    reserve_ids,
    reserved_ids,
)
from tagwright.runtime.store.store import IDS_SKIPPED_AFTER_CRASH

CLOCKS_DIFFER_S = 60
# No appliance uses ids this fast, and they stay exact in JavaScript for over a century.
IDS_PER_S, IDS_COUNT_FROM, MAX_CLOCK_ID = 1_000_000, 1_735_689_600, 1 << 52
MAX_DEPTH = 100


class Restored(NamedTuple):
    manifest: Manifest
    replaced: Path | None
    """Where the data is that the folder held before."""


def restore(file: Path, data: Path, *, ignore_clock: bool = False) -> Restored:
    try:
        with archive.opened(file) as (manifest, tar), locked(data), scratch_in(data) as staged:
            _give_to_owner_of(data, data / LOCK_FILE)
            _unpack(tar, file, staged)
            _check_machine(file, manifest, ignore_clock)  # Only now has the checksum vouched for it.
            _prepare(file, manifest, staged, data)
            return Restored(manifest, _change_places(staged, data, keep=file.resolve()))
    except Conflict:
        raise Conflict(f"a service or another restore is using {data}: stop it first") from None
    except OSError as error:
        raise Refusal(f"{file} was not restored: {cause_of(error)}") from None


def _check_machine(file: Path, manifest: Manifest, ignore_clock: bool) -> None:
    if manifest.layout != LAYOUT:
        raise Refusal(f"{file} comes from a {manifest.layout} system, and this one is {LAYOUT}")
    if (made := manifest.created_at.timestamp()) > time.time() + CLOCKS_DIFFER_S and not ignore_clock:
        raise Refusal(
            f"{file} was made at {rfc3339(made)}, and this computer's clock says {rfc3339(time.time())}. "
            "Set the clock first, or jobs could run twice. If this clock is the right one, add --ignore-clock"
        )


def _unpack(tar: tarfile.TarFile, file: Path, staged: Path) -> None:
    """Only plain files and folders are made, so no link can lead a later member elsewhere."""
    for number, member in enumerate(archive.members(tar), 1):
        if number > MAX_ENTRIES:
            raise Refusal(f"{file} holds more than the {MAX_ENTRIES:,} files that a backup can have")
        target = staged.joinpath(*_parts_of(member, file))
        try:
            if member.isdir():
                target.mkdir(parents=True, exist_ok=True)
            else:
                check_room(staged, member.size)
                target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                content = tar.extractfile(member)
                assert content is not None
                with target.open("xb") as stream:
                    shutil.copyfileobj(content, stream)
        except (FileExistsError, NotADirectoryError):
            raise archive.NoBackup(file, f"{member.name!r} clashes with another of its files") from None
        target.chmod(member.mode & 0o755 | (0o700 if member.isdir() else 0o600))
        with suppress(OverflowError, ValueError):
            os.utime(target, (member.mtime, member.mtime))


def _parts_of(member: tarfile.TarInfo, file: Path) -> tuple[str, ...]:
    parts = PurePosixPath(member.name).parts
    if parts[:1] != (CONTENT,) or not 1 < len(parts) <= MAX_DEPTH or ".." in parts or "\0" in member.name:
        raise archive.NoBackup(file, f"{member.name[:200]!r} has no place in a data folder")
    if member.type not in (tarfile.REGTYPE, tarfile.DIRTYPE):
        raise archive.NoBackup(file, f"{member.name[:200]!r} is neither a plain file nor a folder")
    if not archive.is_backed_up(parts[1]) or (parts[1] == STORE and parts[2:] != (DATA_FILE,)):
        raise archive.NoBackup(file, f"{member.name[:200]!r} is nothing that a backup holds")
    return parts[1:]


def _prepare(file: Path, manifest: Manifest, staged: Path, data: Path) -> None:
    if not (staged / STORE / DATA_FILE).is_file():
        raise archive.NoBackup(file, "it holds no store")
    try:
        last_id = examine(staged / STORE)
    except Damaged as damage:
        raise Refusal(f"the store in {file} is damaged ({damage})") from None
    with suppress(Refusal):  # It may well be missing or damaged: that is what a restore is for.
        last_id = max(last_id, reserved_ids(data))
        last_id = max(last_id, examine(data / STORE))
    # The box that made the backup went on using ids. Only the clock says how far it can have come.
    by_the_clock = min(int((time.time() - IDS_COUNT_FROM) * IDS_PER_S), MAX_CLOCK_ID)
    reserve_ids(staged, max(last_id + IDS_SKIPPED_AFTER_CRASH, by_the_clock))
    leave_word(staged, manifest.created_at.timestamp(), time.time())

    for path in staged.rglob("*"):
        _give_to_owner_of(data, path)
        sync(path)


def _give_to_owner_of(data: Path, path: Path) -> None:
    """Restored with sudo, it must still be the service's."""
    if os.geteuid() == 0:
        owner = data.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _change_places(staged: Path, data: Path, keep: Path) -> Path | None:
    """Inside the folder, which may be a mount point. The mark keeps a service off a half-changed one."""
    incoming = sorted(entry.name for entry in staged.iterdir())
    # In a folder that was never a service's, what is not in the way is none of our business.
    is_ours = (data / STORE).exists() or (data / HALF_RESTORED).exists()
    outgoing = [
        entry
        for entry in sorted(data.iterdir())
        if entry.name in incoming
        or (is_ours and not archive.stays_in_place(entry.name) and entry.resolve() != keep)
    ]
    aside, mark = _new_folder_in(data), data / HALF_RESTORED
    moves = [(entry, aside / entry.name) for entry in outgoing]
    moves += [(staged / name, data / name) for name in incoming]
    with ExitStack() as undo:
        undo.callback(aside.rmdir)
        if not mark.exists():
            mark.touch()
            # Not if putting things back has failed too.
            undo.callback(lambda: None if any(aside.iterdir()) else mark.unlink())
        sync(data)
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        sync(aside)
        sync(data)
        undo.pop_all()
    mark.unlink()
    if not outgoing:
        aside.rmdir()
    sync(data)
    return aside if outgoing else None


def _new_folder_in(data: Path) -> Path:
    name = f"{REPLACED_PREFIX}{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    names = (data / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    folder = next(each for each in names if not each.exists())
    folder.mkdir(mode=0o700)
    _give_to_owner_of(data, folder)
    return folder
