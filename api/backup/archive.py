"""What a backup is: a gzipped tar file of a manifest, the data folder's files and an end mark."""

import gzip
import socket
import struct
import sys
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tagwright.actors.restored import RESTORED_FILE
from tagwright.api.data_folder import ADDRESS_FILE
from tagwright.runtime.errors import Refusal
from tagwright.runtime.store.database import FORMAT_VERSION, check_format
from tagwright.runtime.store.folder import HALF_RESTORED, LOCK_FILE

ARCHIVE_FORMAT = 1
MANIFEST, CONTENT, END = "tagwright-backup.json", "data", "tagwright-backup.end"
MAX_MANIFEST_BYTES = 64 << 10
MAX_ENTRIES = 100_000

SCRATCH_PREFIX, REPLACED_PREFIX = ".tagwright-scratch-", "replaced-"
# LMDB's file has the word size and byte order of the machine that wrote it.
LAYOUT = f"{struct.calcsize('P') * 8}-bit {sys.byteorder}-endian"


def stays_in_place(name: str) -> bool:
    """Whether this entry of a data folder belongs to the folder itself, and not to the data in it."""
    own = (LOCK_FILE, HALF_RESTORED, "lost+found")
    return name in own or name.startswith((SCRATCH_PREFIX, REPLACED_PREFIX))


def is_backed_up(name: str) -> bool:
    return not stays_in_place(name) and name not in (ADDRESS_FILE, RESTORED_FILE)


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned):
    store_format: int = Field(alias="storeFormat")
    layout: str
    release: str
    host: str
    created_at: AwareDatetime = Field(alias="createdAt")

    @classmethod
    def of_now(cls) -> Self:
        return cls(
            format=ARCHIVE_FORMAT,
            storeFormat=FORMAT_VERSION,
            layout=LAYOUT,
            release=version("tagwright"),
            host=socket.gethostname(),
            createdAt=datetime.now(UTC).replace(microsecond=0),
        )


class NoBackup(Refusal):
    def __init__(self, file: Path, cause: str) -> None:
        super().__init__(f"{file} is not a Tagwright backup: {cause}")


class _Bounded(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        # tarfile reads a header whole, however long it claims to be.
        if size is None or not 0 <= size <= 1 << 20:
            raise tarfile.ReadError("a header has an absurd length")
        return super().read(size)


@contextmanager
def opened(file: Path) -> Iterator[tuple[Manifest, tarfile.TarFile]]:
    """Whatever is wrong with the archive, also while the caller reads on, becomes a `Refusal`."""
    with file.open("rb") as stream:
        if (start := stream.peek(2)[:2]) != b"\x1f\x8b":
            raise NoBackup(file, "it is not a gzip file" if start else "it is empty")
        try:
            with _Bounded(fileobj=stream) as unzipped, tarfile.TarFile(fileobj=unzipped) as tar:
                yield _manifest_in(tar, file), tar
        except EOFError:
            raise Refusal(f"{file} is cut short: its end is missing") from None
        except (gzip.BadGzipFile, zlib.error, tarfile.TarError, RecursionError) as error:
            raise Refusal(f"{file} is damaged, or not a Tagwright backup: {error}") from None


def _manifest_in(tar: tarfile.TarFile, file: Path) -> Manifest:
    first = tar.next()
    if first is None or first.name != MANIFEST or not first.isreg():
        raise NoBackup(file, f"it does not begin with {MANIFEST}")
    content = tar.extractfile(first)
    assert content is not None
    text = content.read(MAX_MANIFEST_BYTES)
    try:
        check_format(_Versioned.model_validate_json(text).format, f"the backup {file}", ARCHIVE_FORMAT)
        manifest = Manifest.model_validate_json(text)
    except ValidationError:
        raise Refusal(f"{file} is damaged: its {MANIFEST} makes no sense") from None
    check_format(manifest.store_format, f"the store in {file}")
    return manifest


def members(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Those of the data folder. Trust none before the last, since the checksum comes after them all."""
    while (member := tar.next()) is not None and member.name != END:
        yield member
    while tar.fileobj.read(1 << 20):
        pass
    if member is None:  # A backup that failed halfway may still be a proper gzip file.
        raise EOFError
