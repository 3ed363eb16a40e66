"""`log`: a line in the run's record."""

from typing import Literal

from tagwright.actors.expressions import compile_text
from tagwright.actors.steps.step import StepSpec, Text
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope

MAX_LINE = 8000


class LogSpec(StepSpec):
    kind: Literal["log"]
    message: Text

    def compile(self, scope: Scope) -> Step:
        message = compile_text(self.message)

        def log(run: Run) -> None:
            line = message(run)
            run.trail.append((" log", line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}... (cut)"))

        return log
