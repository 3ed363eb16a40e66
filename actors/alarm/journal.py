"""Each change of each alarm."""

from collections.abc import Collection
from typing import Any, Literal

from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import ID, OWNER, STARTED, SUCCEEDED, TRIGGER, extra_of
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.store import Record

Change = Literal["raised", "cleared", "acknowledged", "paused", "resumed", "removed"]

# What a failing disk let the store only count has none of these.
_UNKNOWN = dict.fromkeys(("name", "severity", "value", "by", "comment"))


def note(plant: Plant, key: str, change: Change, **fields: Any) -> None:
    """Each alarm is an owner of its own, so one that chatters pushes out only itself."""
    store = plant.store
    store.add_entry(
        (f"journal/{key}", store.next_id(), plant.clock.now(), SUCCEEDED, 0.0, change, b"", (), fields)
    )


async def newest(
    plant: Plant, keys: Collection[str], limit: int, before: int | None = None
) -> list[dict[str, Any]]:
    """Of these alarms or, with none, of all."""
    search = plant.store.search
    owners = [f"journal/{key}" for key in keys] or search.owners("journal")
    return [_shown(record) for record in await search.newest(owners, limit, before=before)]


def _shown(record: Record) -> dict[str, Any]:
    entry = {"id": record[ID], "at": rfc3339(record[STARTED]), "alarm": record[OWNER].partition("/")[2]}
    return {**entry, "change": record[TRIGGER], **_UNKNOWN, **extra_of(record)}
