"""An alarm's definition."""

from typing import Literal, get_args

from pydantic import Field

from tagwright.actors.edge import Edge
from tagwright.actors.plant.known import Named
from tagwright.actors.steps.step import OnError, Steps
from tagwright.runtime.model import MAX_WAIT_MS

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class AlarmSpec(Edge, Named):
    severity: Severity = "medium"
    remind_every_ms: int | None = Field(None, ge=100, le=MAX_WAIT_MS)
    on_raise: Steps = ()
    on_clear: Steps = ()
    on_error: OnError = "stop"

    def differs_from(self, other: "AlarmSpec", *fields: str) -> bool:
        # As JSON, because to Python a write of 1 and a write of true are equal.
        return self.model_dump_json(include=set(fields)) != other.model_dump_json(include=set(fields))
