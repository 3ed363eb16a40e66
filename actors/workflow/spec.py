"""A workflow's definition."""

from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from tagwright.actors.failure_tag import FailureTagPath
from tagwright.actors.plant.known import Named, known
from tagwright.actors.steps.step import OnError, Steps
from tagwright.actors.triggers.trigger import TRIGGER_KINDS, QueueLimit, TriggerSpec

NO_TRIGGER = "No trigger node found in workflow"


class WorkflowSpec(Named):
    triggers: tuple[Annotated[TriggerSpec, TRIGGER_KINDS], ...] = Field((), validate_default=True)
    steps: Steps = ()
    finally_: Steps = Field((), alias="finally")
    on_error: OnError = "stop"
    queue_limit: QueueLimit = 1000
    failure_tag: FailureTagPath | None = None

    def has_same_work_as(self, other: "WorkflowSpec") -> bool:
        # As JSON, because to Python a write of 1 and a write of true are equal.
        return self.model_dump_json(exclude={"enabled"}) == other.model_dump_json(exclude={"enabled"})

    @field_validator("triggers", mode="before")
    @classmethod
    def _need_trigger(cls, triggers: Any, info: ValidationInfo) -> Any:
        known(info).draft = not info.data.get("enabled", True)
        if not triggers and not known(info).draft:
            raise ValueError(NO_TRIGGER)
        return triggers or ()
