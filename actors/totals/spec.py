"""The `counter` of a tag's definition. Its `timeInState` is a tag condition with one more field."""

from pydantic import Field, ValidationInfo, field_validator

from tagwright.actors.condition import TagCondition
from tagwright.actors.plant.known import TagPath, known
from tagwright.runtime.model import Model


def _gives_numbers(path: str, info: ValidationInfo) -> str:
    if getattr(known(info).specs["tags"].get(path), "type", None) == "json":
        raise ValueError(f"{path} is a json tag, and a total needs a number or a boolean")
    return path


class CounterSpec(Model):
    path: TagPath
    """The tag with the machine's own counter."""
    rolls_over_at: float | None = Field(None, gt=0)
    """The first value that it cannot show, such as 10000. By default that of its type."""
    max_per_minute: float | None = Field(None, gt=0)
    """The fastest that it can count, which tells a roll-over from a reset."""

    _check_path = field_validator("path")(_gives_numbers)


class TimeInStateSpec(TagCondition):
    path: TagPath
    update_ms: int = Field(1000, ge=100, le=10_000)
    """How often the total is updated while the condition holds."""

    _check_path = field_validator("path")(_gives_numbers)
