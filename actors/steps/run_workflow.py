"""`runWorkflow`: start another workflow and, unless told not to, wait for it."""

from collections.abc import Awaitable
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from tagwright.actors.exchanges import run_workflow_in_run
from tagwright.actors.expressions import compile_text, compile_value, is_template
from tagwright.actors.plant.known import id_from, known
from tagwright.actors.steps.step import As, Fields, Text, WaitingStepSpec, keeping
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.messages import EMPTY
from tagwright.runtime.model import Flag


class RunWorkflowSpec(WaitingStepSpec):
    kind: Literal["runWorkflow"]
    workflow: Text = Field(min_length=1)
    parameters: Fields = EMPTY
    wait: Flag = True
    as_: As = None
    """What the other workflow replied."""

    @field_validator("workflow")
    @classmethod
    def _check_callee(cls, name: str, info: ValidationInfo) -> str:
        # Only in a file: over the API things are made one at a time, and the other may be yet to come.
        workflows = known(info).specs["workflows"]
        if known(info).folder is not None and not is_template(name) and id_from(name) not in workflows:
            known(info).use("workflows", name)
        return name

    def is_safe_to_repeat(self) -> bool:
        return False

    def compile(self, scope: Scope) -> Step:
        name, parameters = compile_text(self.workflow), compile_value(self.parameters)

        def call(run: Run) -> Awaitable[None] | None:
            result = run_workflow_in_run(scope, run, name(run), parameters(run), self.as_, wait=self.wait)
            return None if result is None else keeping(result, run, scope.address, self.as_)

        return call
