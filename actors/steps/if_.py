"""`if`: one of two lists of steps."""

from typing import Literal

from pydantic import Field

from tagwright.actors.expressions import compile_condition
from tagwright.actors.steps.step import Condition, Steps, StepSpec
from tagwright.actors.workflow.run import Step
from tagwright.actors.workflow.scope import Scope


class IfSpec(StepSpec):
    kind: Literal["if"]
    condition: Condition
    then: Steps = ()
    else_: Steps = Field((), alias="else")

    def compile(self, scope: Scope) -> Step:
        holds = compile_condition(self.condition)
        then, otherwise = scope.steps(self.then, "then"), scope.steps(self.else_, "else")
        return lambda run: then(run) if holds(run) else otherwise(run)
