"""Room to work in, on the disk where the result is wanted."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tagwright.api.backup.archive import SCRATCH_PREFIX
from tagwright.runtime.errors import Unavailable

# A new folder is not locked for a moment.
YOUNG_S = 5


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """It is locked while in use, which tells it from those that a killed process has left behind."""
    for earlier in folder.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if abs(time.time() - earlier.stat().st_mtime) > YOUNG_S:
                with _held(earlier):
                    shutil.rmtree(earlier)
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=folder) as name, _held(Path(name)):
        yield Path(name)


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def check_room(scratch: Path, wanted_bytes: int) -> None:
    if (free := shutil.disk_usage(scratch).free) < wanted_bytes:
        needed_mib = (wanted_bytes >> 20) + 1
        raise Unavailable(
            f"the disk of {scratch.parent} has {free >> 20:,} MiB free, and this needs {needed_mib:,} MiB"
        )
