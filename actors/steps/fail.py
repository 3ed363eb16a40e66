"""`fail`: end the run here, and badly."""

from typing import Literal

from tagwright.actors.expressions import compile_text
from tagwright.actors.steps.step import StepSpec, Text
from tagwright.actors.workflow.run import Aborted, Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal


class FailSpec(StepSpec):
    kind: Literal["fail"]
    message: Text = "a fail step ended the run"

    def compile(self, scope: Scope) -> Step:
        message = compile_text(self.message)
        # Ending the run is this step's job, so only its own `onError` can forgive that.
        error = Refusal if self.on_error == "continue" else Aborted

        def fail(run: Run) -> None:
            raise error(message(run))

        return fail
