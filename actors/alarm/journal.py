"""Each change of each alarm."""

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
    plant: Plant, key: str | None, limit: int, before: int | None = None
) -> list[dict[str, Any]]:
    search = plant.store.search
    owners = [f"journal/{key}"] if key else search.owners("journal")
    return [_shown(record) for record in await search.newest(owners, limit, before=before)]


def _shown(record: Record) -> dict[str, Any]:
    entry = {"id": record[ID], "at": rfc3339(record[STARTED]), "alarm": record[OWNER].partition("/")[2]}
    return {**entry, "change": record[TRIGGER], **_UNKNOWN, **extra_of(record)}
