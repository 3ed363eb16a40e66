"""What every step has. A kind is a subclass of `StepSpec` in this package that fixes `kind`."""

from abc import abstractmethod
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationInfo

from tagwright.actors.expressions import (
    compile_condition,
    compile_text,
    compile_value,
    is_template,
    tags_named,
)
from tagwright.actors.plant.known import known
from tagwright.actors.workflow.run import BUILT_IN_NAMES, Run, Step
from tagwright.runtime.messages import freeze
from tagwright.runtime.model import Json, Kinds, Milliseconds, Model, Period, checked, untyped

if TYPE_CHECKING:
    from tagwright.actors.workflow.scope import Scope

OnError = Literal["stop", "continue"]


class Retry(Model):
    times: int = Field(ge=1, le=1000)
    """Further tries after the first."""
    delay_ms: Milliseconds = 1000


class StepSpec(Model):
    notes_itself: ClassVar[bool] = False
    """Whether the step adds its own entries and failures to the run's trail, to save time."""

    kind: str
    label: str = ""
    on_error: OnError | None = None

    @abstractmethod
    def compile(self, scope: "Scope") -> Step:
        """Do now whatever can be done before a run."""

    def deadline_ms(self) -> int | None:
        return None

    def retries(self) -> Retry | None:
        return None

    def is_safe_to_repeat(self) -> bool:
        """Whether it may be tried again after it timed out."""
        return True


class WaitingStepSpec(StepSpec):
    """A step that depends on something outside the run."""

    timeout_ms: Period | None = None
    retry: Retry | None = None

    def deadline_ms(self) -> int | None:
        return self.timeout_ms

    def retries(self) -> Retry | None:
        return self.retry


STEP_KINDS = Kinds(StepSpec, "tagwright.actors.steps")  # type: ignore[type-abstract]
Steps = Annotated[
    tuple[Annotated[StepSpec, STEP_KINDS], ...], BeforeValidator(lambda steps: () if steps is None else steps)
]


def check_expressions(value: Any, info: ValidationInfo) -> Any:
    if is_template(value):
        compile_value(value)
        for path in tags_named(value):
            known(info).use("tags", path)
    return value


def _check_text(text: str, info: ValidationInfo) -> str:
    if is_template(text):
        compile_text(check_expressions(text, info))
    return text


def _check_condition(given: Any, info: ValidationInfo) -> str | bool:
    condition: object = untyped(given)
    if not isinstance(condition, str | bool):
        raise ValueError('must be an expression, such as "{{ value > 5 }}"')
    if isinstance(condition, str) and not is_template(condition):
        condition = f"{{{{ {condition} }}}}"
    compile_condition(check_expressions(condition, info))
    return condition


def _check_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f'"{name}" cannot be a variable: use letters, digits and _')
    if name in BUILT_IN_NAMES:
        raise ValueError(f'"{name}" is a built-in name: choose another')
    return name


Value = Annotated[Json, AfterValidator(check_expressions)]
Text = Annotated[str, Field(coerce_numbers_to_str=True, max_length=1 << 20), AfterValidator(_check_text)]
Condition = Annotated[str | bool, PlainValidator(_check_condition, json_schema_input_type=str | bool)]
VariableName = Annotated[str, AfterValidator(_check_name)]
As = Annotated[VariableName | None, Field(alias="as")]
Fields = Annotated[
    dict[str, Any],
    AfterValidator(lambda fields: checked(freeze, untyped(fields))),
    AfterValidator(check_expressions),
]
"""A payload or parameters, with expressions in the values."""


async def keeping(result: Awaitable[Any], run: Run, address: str, name: str | None) -> None:
    run.keep(address, name, await result)
