"""Getting jobs' claims onto the disk before they act, and what happens if the disk fails."""

import asyncio
import contextlib
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from tagwright.actors.restored import is_before_restore
from tagwright.runtime.errors import Unavailable
from tagwright.runtime.mailbox import Mailbox

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

STORE_WAIT_S = 1.0
UNSTORED_FILE = "unstored-claims"


class Claims:
    """All jobs that are due together share one commit."""

    def __init__(self, plant: "Plant") -> None:
        self._plant = plant
        self._waiting: list[tuple[Mailbox, int]] = []
        self._commits: set[asyncio.Task[None]] = set()
        self._file = plant.data_folder / UNSTORED_FILE
        self._unstored_at = self._file.stat().st_mtime if self._file.exists() else None
        self._marking: threading.Thread | None = None

    def confirm(self, mailbox: Mailbox, run_id: int) -> None:
        """The mailbox gets `("claimed", run id, why it is not on disk or None)`."""
        if not self._waiting:
            self._commits.add(commit := asyncio.create_task(self._commit()))
            commit.add_done_callback(self._commits.remove)
        self._waiting.append((mailbox, run_id))

    async def _commit(self) -> None:
        waiting, self._waiting, problem = self._waiting, [], None
        try:
            await self._plant.store.commit(STORE_WAIT_S)
        except Unavailable as error:
            problem = str(error)
        for mailbox, run_id in waiting:
            mailbox.post(("claimed", run_id, problem), urgent=True)

    def note_unstored(self) -> None:
        """Leave word for the next start in the time of an empty file, which even a full disk can take."""
        # A thread of its own, since a disk that hangs must hold up neither the loop nor the exit.
        if self._marking is None or not self._marking.is_alive():
            now = self._plant.clock.now()
            self._marking = threading.Thread(target=_mark, args=(self._file, now), daemon=True)
            self._marking.start()

    def doubt_about(self, due: int) -> str | None:
        """Why, before this start, runs may have been made as late as this with no claim in the store."""
        if is_before_restore(self._plant, due):
            return "The store was restored from a backup"
        if self._unstored_at is not None and due <= self._unstored_at <= self._plant.clock.now():
            return "The disk was failing"
        return None


def _mark(file: Path, moment: float) -> None:
    with contextlib.suppress(OSError):
        file.touch()
        os.utime(file, (moment, moment))
