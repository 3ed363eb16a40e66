"""A change that somebody asked for is on disk, and audited, before it takes effect."""

from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.errors import Unavailable
from tagwright.runtime.store import Table


async def save(
    plant: Plant, table: Table, key: str, row: Any, cause: Cause, action: str, target: str, **details: Any
) -> None:
    """Store and audit a change, or take it back if the disk fails."""
    before = table.get(key)
    plant.check_running()
    plant.store.check_healthy()
    table.put(key, row)
    plant.audit.note(cause, action, target, **details)
    try:
        await plant.store.commit()
    except Unavailable as error:
        plant.store.take_back(table, key, before)
        plant.audit.note(cause, action, target, error=f"taken back: {error}")
        raise
