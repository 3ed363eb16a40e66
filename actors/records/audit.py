"""Who changed what, when, and with which result."""

from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.records.shape import FAILED, SUCCEEDED, clipped, extra_of
from tagwright.runtime.clock import Clock, rfc3339
from tagwright.runtime.messages import thaw
from tagwright.runtime.store import Record, Store

OWNER = "audit/log"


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
        self._store.add((OWNER, entry_id, self._clock.now(), outcome, 0.0, None, b"", (), fields))

    async def newest(self, limit: int = 100, before: int | None = None) -> list[dict[str, Any]]:
        return [_shown(record) for record in await self._store.search.newest([OWNER], limit, before=before)]


def _attribution(cause: Cause) -> tuple[str, str | None]:
    """A job's run follows from `user/NAME` if someone asked for it, and else from `cron/NAME`."""
    kind, _, name = cause[0].partition("/")
    if kind == "job":
        return _attribution(cause[3])[0], f"cron-run-{cause[1]}"
    who = name if kind == "user" else f"{kind}:{name}" if name else kind
    return who, f"run-{cause[1]}" if kind in ("workflow", "handler") else None


def _shown(record: Record) -> dict[str, Any]:
    result = "succeeded" if record[3] == SUCCEEDED else "failed"
    return {"id": record[1], "at": rfc3339(record[2]), "result": result, **thaw(extra_of(record))}
