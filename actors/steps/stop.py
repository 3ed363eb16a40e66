"""`stop`: end the run here, and well."""

from typing import Literal

from tagwright.actors.steps.step import StepSpec
from tagwright.actors.workflow.run import Run, Step, Stopped
from tagwright.actors.workflow.scope import Scope


class StopSpec(StepSpec):
    kind: Literal["stop"]

    def compile(self, scope: Scope) -> Step:
        def stop(_run: Run) -> None:
            raise Stopped

        return stop
