"""The data folder around the store: who may use it, and the marks that are kept in the names of files."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tagwright.runtime.errors import Conflict, Refusal
from tagwright.runtime.files import sync

STORE, DATA_FILE, LOCK_FILE = "store", "data.mdb", "service.lock"
HALF_RESTORED = "restore.unfinished"
OPENING = "opening"
IDS_PREFIX = "ids-up-to-"

MOUNTS = Path("/proc/self/mounts")
NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "ceph", "afs", "fuse.sshfs", "fuse.glusterfs")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be. LMDB would let a second service in, and both would drive the machines."""
    _check_local(folder / STORE)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"another Tagwright service is using the data folder {folder}") from None
        yield


def _check_local(store: Path) -> None:
    kinds: dict[Path, str] = {}
    for line in MOUNTS.read_text(errors="surrogateescape").splitlines() if MOUNTS.exists() else ():
        _, place, kind, *_ = line.split(" ")
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), place))] = kind
    real = store.resolve()
    kind = next((kinds[place] for place in (real, *real.parents) if place in kinds), "")
    if kind in NETWORK_FILE_SYSTEMS:
        raise Refusal(
            f"the data folder {store.parent} is on a network file system ({kind}), where the store would be "
            "damaged: choose a folder on a local disk"
        )


@contextmanager
def opening(folder: Path) -> Iterator[bool]:
    """Around the first reading of the store. Tells whether the last process that tried it died meanwhile."""
    mark = folder / STORE / OPENING
    has_died = mark.exists()
    with suppress(OSError):
        mark.touch(mode=0o600)
    try:
        yield has_died
    finally:
        with suppress(OSError):
            mark.unlink()


def reserved_ids(folder: Path) -> int:
    """The highest id that may have been used although the store does not know of it."""
    numbers = (mark.name.removeprefix(IDS_PREFIX) for mark in (folder / STORE).glob(f"{IDS_PREFIX}*"))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)


def reserve_ids(folder: Path, last_id: int) -> None:
    """In the name of an empty file, which even a full disk can take."""
    store = folder / STORE
    mark = store / f"{IDS_PREFIX}{last_id}"
    if (earlier := store / f"{IDS_PREFIX}{reserved_ids(folder)}").exists():
        earlier.rename(mark)
    else:
        mark.touch(mode=0o600)
    sync(store)


def release_ids(folder: Path) -> None:
    """For when the store knows better. A mark that stays only makes the next start skip some ids."""
    with suppress(OSError):
        for mark in (folder / STORE).glob(f"{IDS_PREFIX}*"):
            mark.unlink()
