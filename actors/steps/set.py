"""`set`: give variables values, one after another."""

from typing import Literal

from tagwright.actors.expressions import compile_value
from tagwright.actors.steps.step import StepSpec, Value, VariableName
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.messages import FrozenMap


class SetSpec(StepSpec):
    kind: Literal["set"]
    variables: dict[VariableName, Value]

    def compile(self, scope: Scope) -> Step:
        variables = [(name, compile_value(value)) for name, value in self.variables.items()]

        def set_variables(run: Run) -> None:
            for name, value in variables:
                run.assign({name: value(run)})
            run.keep(scope.address, None, FrozenMap({name: run.variables[name] for name, _ in variables}))

        return set_variables
