"""`sql`: one statement, with bound parameters, on a SQLite file under the data folder's `files/`."""

from collections.abc import Awaitable
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from tagwright.actors.expressions import compile_value, is_lone_expression, shown
from tagwright.actors.files.folder import Files, compile_name
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.append_file import FileName
from tagwright.actors.steps.step import As, Value, WaitingStepSpec, keeping
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import EMPTY, freeze
from tagwright.runtime.model import checked


def _statement(text: str) -> str:
    from tagwright.actors.files.database import check_statement  # SQLite takes 1 MiB, and few plants use it.

    if "{{" in text:
        raise ValueError("a statement takes no expressions: write :name here, and give it in parameters")
    checked(check_statement, text)
    return text


def _as_parameters(given: Any) -> Any:
    if not isinstance(given, dict | tuple):
        raise Refusal(f"parameters are a mapping for :name or a list for ?, and this is {shown(given)}")
    return given


def _parameters(given: Any) -> Any:
    return given if isinstance(given, str) and is_lone_expression(given) else checked(_as_parameters, given)


class SqlSpec(WaitingStepSpec):
    kind: Literal["sql"]
    file: FileName
    statement: Annotated[str, Field(min_length=1, max_length=100_000), AfterValidator(_statement)]
    parameters: Annotated[Value, AfterValidator(_parameters)] = ()
    """A mapping for `:name`, or a list for `?`."""
    timeout_ms: int = Field(5000, ge=1, le=60_000)
    as_: As = None

    def deadline_ms(self) -> None:
        """SQLite keeps it, and undoes a statement that passes it."""

    def compile(self, scope: Scope) -> Step:
        from tagwright.actors.files.database import execute

        name_of, parameters_of = compile_name(self.file), compile_value(self.parameters)
        statement = partial(execute, statement=self.statement, timeout_s=self.timeout_ms / 1000)

        def query(run: Run) -> Awaitable[None] | None:
            name, parameters = name_of(run), _as_parameters(parameters_of(run))
            asked = {"statement": clipped(self.statement), "parameters": clipped(parameters)}
            run.trail.append((" request", {"kind": self.kind, "file": name, **asked}))
            if scope.trial is None:
                job = partial(statement, parameters=parameters)
                return keeping(
                    scope.plant.service(Files).work(run, "sql", name, job), run, scope.address, self.as_
                )
            answer = scope.trial.answer(self.as_, scope.address, needed=self.as_ is not None) or EMPTY
            if not isinstance(answer, dict):
                raise Refusal("the answer for a sql step is an object with rows, changes and lastRowId")
            run.keep(scope.address, self.as_, freeze({"rows": [], "changes": 0, "lastRowId": None, **answer}))
            return None

        return query
