"""Reading or copying a whole store in a child process, since a damaged file can kill whoever reads it."""

import json
import signal
import subprocess
import sys
from pathlib import Path

from tagwright.runtime.errors import Refusal
from tagwright.runtime.store.segments import note_loss


class Damaged(Refusal):
    """The message is only the cause. The caller knows what to call the store."""


def examine(store: Path, copy_to: Path | None = None) -> int:
    """Read every value, and give the last id that the journal names. A service may be writing meanwhile.

    A damaged segment is only logged, since the store works without it.
    With `copy_to`, an empty folder, it is a compact copy there that is read.
    """
    folders = [store.absolute()] if copy_to is None else [store.absolute(), copy_to.absolute()]
    command = [sys.executable, "-P", "-m", "tagwright.runtime.store.examiner", *map(str, folders)]
    child = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if child.returncode == -signal.SIGBUS:
        raise Damaged("data.mdb is cut short")
    if child.returncode in (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGFPE):
        raise Damaged("its pages make no sense")
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
        raise Refusal(f"the store could not be read through: {cause}")
    match json.loads(child.stdout):
        case {"lastId": int(last_id), "lost": lost}:
            for segment in lost:
                note_loss(*segment)
            return last_id
        case {"damage": cause}:
            raise Damaged(cause)
        case answer:
            raise Refusal(answer["refusal"])
