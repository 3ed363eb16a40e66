"""`reply`: the answer to the request or call that started the run. Only the first one counts."""

from typing import Literal

from tagwright.actors.expressions import compile_value
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import StepSpec, Value
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope


class ReplySpec(StepSpec):
    kind: Literal["reply"]
    value: Value = None

    def compile(self, scope: Scope) -> Step:
        evaluate, workflow = compile_value(self.value), scope.workflow

        def reply(run: Run) -> None:
            if run.progress.replied:
                return
            value = evaluate(run)
            run.progress.replied, run.progress.fields["value"] = True, clipped(value)
            if workflow is not None and run.ticket in workflow.tickets:
                workflow.tickets[run.ticket].on_reply(value)

        return reply
