"""The child process of `examining`: `python -m ... STORE [COPY]`. It prints one JSON object."""

import errno
import json
import os
import resource
import struct
import sys
from pathlib import Path

import lmdb
import zstandard

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import unpack
from tagwright.runtime.store.database import JOURNAL, SEGMENTS, check_format, format_of, open_environment
from tagwright.runtime.store.examining import Damaged
from tagwright.runtime.store.folder import DATA_FILE
from tagwright.runtime.store.journal import read_blocks
from tagwright.runtime.store.segments import Segment, owner_in, records_in

# The system's own errors, which say nothing about the file's content.
NO_DAMAGE = (errno.EACCES, errno.EPERM, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EROFS)


def read_whole(store: Path, copy_to: Path | None = None, *, lock: bool = True) -> dict[str, object]:
    if not (store / DATA_FILE).stat().st_size:
        raise Damaged(f"{DATA_FILE} is empty")
    with open_environment(store, readonly=True, create=False, lock=lock) as env:
        env.reader_check()
        check_format(format_of(env), "the store")
        # A copy also reads the list of free pages, as the next commit would.
        with (copy_to / DATA_FILE if copy_to else Path(os.devnull)).open("wb") as copy:
            env.copyfd(copy.fileno(), compact=True)
        # Nobody writes to the copy, and it may be on a share that has no locks.
        return read_whole(copy_to, lock=False) if copy_to else _read_values(env)


def _read_values(env: lmdb.Environment) -> dict[str, object]:
    journal, segments = env.open_db(JOURNAL, create=False), env.open_db(SEGMENTS, create=False)
    last_id, lost, decompressor = 0, [], zstandard.ZstdDecompressor()
    with env.begin() as txn:
        for _, frame in read_blocks(txn, journal):
            last_id = unpack(zstandard.decompress(frame))[0]
        for key, value in txn.cursor(segments):
            owner, segment = owner_in(bytes(key)), Segment.from_key(bytes(key))
            if not records_in(bytes(value), owner, segment, decompressor):
                lost.append((owner, segment.records, segment.first_id))
    return {"lastId": last_id, "lost": lost}


def main() -> dict[str, object]:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        return read_whole(*map(Path, sys.argv[1:]))
    except (Damaged, zstandard.ZstdError, ValueError, struct.error) as error:
        return {"damage": str(error)}
    except lmdb.Error as error:
        if str(error).endswith(tuple(map(os.strerror, NO_DAMAGE))):
            return {"refusal": f"the store cannot be read or copied: {error}"}
        return {"damage": str(error)}
    except (Refusal, OSError) as error:
        return {"refusal": str(error)}


if __name__ == "__main__":
    print(json.dumps(main()))
