"""`switch`: the steps of the first case that holds, or of all that do, or else the default."""

from collections.abc import Awaitable
from itertools import islice
from typing import Literal

from tagwright.actors.expressions import compile_condition
from tagwright.actors.steps.step import Condition, Steps, StepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope, perform
from tagwright.runtime.model import Model


class Case(Model):
    when: Condition
    steps: Steps = ()


class SwitchSpec(StepSpec):
    kind: Literal["switch"]
    cases: tuple[Case, ...]
    default: Steps = ()
    match: Literal["first", "all"] = "first"

    def compile(self, scope: Scope) -> Step:
        cases = [
            (compile_condition(case.when), scope.steps(case.steps, f"cases[{index}].steps"))
            for index, case in enumerate(self.cases)
        ]
        default, most = scope.steps(self.default, "default"), 1 if self.match == "first" else None

        def switch(run: Run) -> Awaitable[None] | None:
            # All are chosen before any runs, so that one case's steps cannot switch on the next.
            chosen = list(islice((steps for holds, steps in cases if holds(run)), most))
            return perform(iter(chosen or [default]), run)

        return switch
