"""The audit log."""

from datetime import datetime
from typing import Any, Literal

from tagwright.api.answers import Answer
from tagwright.api.web import Call, NumberedPage, Routes

routes = Routes()

Result = Literal["succeeded", "failed"]


class AuditFilter(NumberedPage):
    who: str | None = None
    action: str | None = None
    target: str | None = None
    correlation_id: str | None = None
    result: Result | None = None


class AuditEntry(Answer):
    id: int
    at: datetime
    who: str | None
    action: str | None
    target: str | None
    result: Result
    error: str | None
    correlation_id: str | None


class AuditPage(Answer):
    entries: list[AuditEntry]
    next_before: int | None


@routes.add("GET", "/audit", "engineer", answer=AuditPage, summary="Read the audit log")
async def list_entries(call: Call) -> Any:
    asked = call.query(AuditFilter)
    wanted = asked.model_dump(exclude={"limit", "before"}, exclude_none=True)
    entries, next_before = await call.plant.audit.page(asked.limit, asked.before, wanted)
    return {"entries": entries, "nextBefore": next_before}
