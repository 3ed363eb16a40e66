"""`delay`: wait a while. The workflow is busy meanwhile."""

from collections.abc import Awaitable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from tagwright.actors.expressions import compile_value, is_template, shown
from tagwright.actors.steps.step import StepSpec, Value
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import MAX_WAIT_MS, checked


def _duration(ms: Any) -> Any:
    if type(ms) not in (int, float) or not 0 <= ms <= MAX_WAIT_MS:
        raise Refusal(f"a delay is a number of milliseconds from 0 to a year, not {shown(ms)}")
    return ms


class DelaySpec(StepSpec):
    kind: Literal["delay"]
    ms: Annotated[Value, AfterValidator(lambda ms: ms if is_template(ms) else checked(_duration, ms))]

    def compile(self, scope: Scope) -> Step:
        ms, clock = compile_value(self.ms), scope.plant.clock

        def delay(run: Run) -> Awaitable[None] | None:
            delay_s = _duration(ms(run)) / 1000
            return None if scope.trial else clock.sleep(delay_s)

        return delay
