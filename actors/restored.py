"""The first start after a restore. The store cannot know what the old box did after its backup."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tagwright.actors.causes import root
from tagwright.runtime.clock import rfc3339

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

RESTORED_FILE = "restored.json"
TABLE, ROW = "store", "restored"


def leave_word(data_folder: Path, backed_up_at: float, now: float) -> None:
    (data_folder / RESTORED_FILE).write_text(json.dumps([backed_up_at, now]))


def note_restore(plant: "Plant") -> bool:
    """Move the word of a restore, if there is one, into the store. `forget_word` follows the commit."""
    if not (file := plant.data_folder / RESTORED_FILE).exists():
        return False
    backed_up_at, restored_at = json.loads(file.read_text())
    # Both, since the old box may have run until now, and since the clock may not be set yet.
    plant.store.tables[TABLE].put(ROW, (restored_at, plant.clock.now()))
    plant.audit.note(root("restart"), "appliance.restore", plant.name, backupFrom=rfc3339(backed_up_at))
    return True


def forget_word(plant: "Plant") -> None:
    with suppress(OSError):
        (plant.data_folder / RESTORED_FILE).unlink()


def is_before_restore(plant: "Plant", moment: float) -> bool:
    """Whether the box that made the backup may have been running as late as this."""
    return any(moment <= until <= plant.clock.now() for until in plant.store.tables[TABLE].get(ROW) or ())
