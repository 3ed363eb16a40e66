"""The shapes of answers, for OpenAPI. Each may have further fields."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, create_model

from tagwright.api.access.roles import UserRole
from tagwright.runtime.model import Model

Outcome = Literal["running", "succeeded", "failed", "skipped", "missed"]


class Answer(Model):
    model_config = ConfigDict(extra="allow")


class FieldProblem(Answer):
    field: str
    message: str


class Error(Answer):
    error: str
    """A sentence that names the cause."""
    problems: list[FieldProblem]


class Health(Answer):
    status: Literal["ok", "degraded", "stopping"]
    store_lag_ms: int


class Definition(Answer):
    """The definition's own fields, and how it is doing."""

    source: str
    """`FILE:LINE`, or `api`."""
    problem: str | None = None
    """Why it no longer fits the plant, and does not run."""


class TagState(Definition):
    path: str
    value: Any
    quality: Literal["good", "uncertain", "bad"]
    reason: str | None
    timestamp: datetime


class RunRecord(Answer):
    id: int | None
    """Null for a trial."""
    workflow: str | None = None
    job: str | None = None
    trigger: str | None
    requested_by: str | None
    scheduled_for: datetime | None
    started_at: datetime
    finished_at: datetime | None
    duration_ms: float | None
    outcome: Outcome
    error: str | None
    detail: dict[str, Any] | None = None
    """Not in lists. Has `logs`, `value`, `writes`, `input`, `cause` and `steps`."""


class RunPage(Answer):
    runs: list[RunRecord]
    next_before: int | None


class Delivery(Answer):
    recipients: int
    reply: Any


class UserAccount(Answer):
    id: str
    email: str
    role: UserRole
    created_at: datetime


class ApiToken(Answer):
    id: str
    name: str
    role: UserRole
    created_by: str | None
    created_at: datetime | None
    expires_at: datetime | None
    token: str | None = None
    """Only in the answer that creates it."""


def named_page(name: str, item: Any) -> type[Answer]:
    fields: dict[str, Any] = {name: list[item], "next_after": str | None, "total": int}
    return create_model(f"{name.title()}Page", __base__=Answer, **fields)
