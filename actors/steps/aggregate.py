"""`aggregate`: put a value into a window, and get the window's average, extremes, sum and count."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tagwright.actors.condition import as_number
from tagwright.actors.expressions import compile_value, shown
from tagwright.actors.steps.step import As, StepSpec, Value
from tagwright.actors.window import MAX_VALUES, Window, WindowShape
from tagwright.actors.workflow.run import Run, Step, Stopped
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import Period


class AggregateSpec(StepSpec):
    kind: Literal["aggregate"]
    value: Value = "{{ value }}"
    ms: Period | None = None
    count: int | None = Field(None, ge=1, le=MAX_VALUES)
    window: Literal["sliding", "tumbling"] = "sliding"
    as_: As = None

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.ms is None) == (self.count is None):
            raise ValueError("give the window's size as either ms or count")
        return self

    def compile(self, scope: Scope) -> Step:
        evaluate = compile_value(self.value)
        shape = WindowShape(self.ms and self.ms / 1000, self.count, self.window == "tumbling")
        identity = f"{scope.address} {self.value} {self.ms} {self.count} {self.window}"
        window = (
            Window(shape)
            if scope.workflow is None
            else Window.kept(scope.plant, scope.workflow.path, identity, shape)
        )

        def aggregate(run: Run) -> None:
            event = run.event[0]
            metadata = about if isinstance(about := event.get("_metadata"), dict) else event
            at = _time_of(metadata, event) or run.world.clock.now()
            number = None
            if metadata is not event and metadata.get("action") == "Remove":
                window.remove(at)
            elif metadata.get("quality") != "bad" and (number := as_number(value := evaluate(run))) is None:
                raise Refusal(f"aggregate needs a number, not {shown(value)}")
            result = window.add(at, number)
            if result is None and scope.trial is None:
                raise Stopped  # What follows wants a result, and there is none yet.
            run.keep(scope.address, self.as_, result or window.summary())

        return aggregate


def _time_of(metadata: Mapping[str, Any], event: Mapping[str, Any]) -> float | None:
    given = metadata.get("timestamp") or event.get("scheduledFor")
    try:
        return None if given is None else datetime.fromisoformat(given).timestamp()
    except (TypeError, ValueError):
        raise Refusal(f"the event's timestamp, {shown(given)}, is not an RFC 3339 time") from None
