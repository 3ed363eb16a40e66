"""Who changed what, when, and with which result."""

import asyncio
from collections.abc import Mapping
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.records.shape import (
    FAILED,
    ID,
    OUTCOME,
    OUTCOME_NAMES,
    STARTED,
    SUCCEEDED,
    clipped,
    extra_of,
)
from tagwright.runtime.clock import Clock, rfc3339
from tagwright.runtime.messages import EMPTY, thaw
from tagwright.runtime.store import Record, Store

OWNER = "audit/log"
BATCH, MAX_LOOKED_AT = 1000, 15_000

# Entries that a failing disk let the store only count have none of these.
_UNKNOWN = dict.fromkeys(("who", "action", "target", "error", "correlationId"))


class AuditLog:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def note(
        self, cause: Cause, action: str, target: str, *, error: str | None = None, **details: Any
    ) -> None:
        entry_id = self._store.next_id()
        who, correlation_id = _attribution(cause)
        fields = {"who": who, "action": action, "target": target, "error": error}
        fields |= {"correlationId": correlation_id or f"request-{entry_id}"}
        fields |= {name: clipped(value) for name, value in details.items()}
        # In the shape of a run record, so that the store shrinks and folds both alike.
        outcome = SUCCEEDED if error is None else FAILED
        self._store.add_entry((OWNER, entry_id, self._clock.now(), outcome, 0.0, None, b"", (), fields))

    async def newest(self, limit: int = 100, before: int | None = None) -> list[dict[str, Any]]:
        return (await self.page(limit, before))[0]

    async def page(
        self, limit: int = 100, before: int | None = None, wanted: Mapping[str, str] = EMPTY
    ) -> tuple[list[dict[str, Any]], int | None]:
        """The newest entries that have the wanted values, and the `before` of the next page if there is one.

        A search for something rare gives a short page once it has looked at `MAX_LOOKED_AT` entries.
        """
        found: list[dict[str, Any]] = []
        batch = BATCH if wanted else limit + 1
        for _ in range(0, MAX_LOOKED_AT, batch):
            records = await self._store.search.newest([OWNER], batch, before=before)
            found += [_shown(record) for record in records if wanted.items() <= _fields(record).items()]
            if len(found) > limit:
                return found[:limit], found[limit - 1]["id"]
            if len(records) < batch:
                return found, None
            before = records[-1][ID]
            await asyncio.sleep(0)
        return found, before


def _attribution(cause: Cause) -> tuple[str, str | None]:
    """A job's run follows from `user/NAME` if someone asked for it, and else from `cron/NAME`."""
    kind, _, name = cause[0].partition("/")
    if kind == "job":
        return _attribution(cause[3])[0], f"cron-run-{cause[1]}"
    who = name if kind == "user" else f"{kind}:{name}" if name else kind
    return who, f"run-{cause[1]}" if kind in ("workflow", "handler", "alarm") else None


def _fields(record: Record) -> dict[str, Any]:
    return {**_UNKNOWN, **extra_of(record), "result": OUTCOME_NAMES[record[OUTCOME]]}


def _shown(record: Record) -> dict[str, Any]:
    return {"id": record[ID], "at": rfc3339(record[STARTED]), **thaw(_fields(record))}
