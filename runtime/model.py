"""The base of everything that users define, and the field types that those models share."""

import importlib
import pkgutil
import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetCoreSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze

T = TypeVar("T")
MAX_WAIT_MS = 366 * 24 * 3600 * 1000


class Model(BaseModel):
    """Written in camelCase. Validators raise `ValueError` with a sentence that says what to do."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )

    def differs_only_in(self, other: "Model", names: set[str]) -> bool:
        """False for an equal one too: saving a definition again is how a user asks for a fresh start."""
        if type(other) is not type(self):
            return False
        changed = {name for name in type(self).model_fields if getattr(self, name) != getattr(other, name)}
        return bool(changed) and changed <= names


class Plain(str):
    """A scalar that a file gave without quotes. The field that takes it decides what it means."""

    __slots__ = ()


_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})|0x[0-9a-fA-F]{1,16}")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def untyped(value: Any) -> Any:
    """Read plain scalars where no field decides: as JSON would, so `22:00`, `007` and `NO` stay text."""
    if isinstance(value, Plain):
        if value.lower() in ("true", "false"):
            return value.lower() == "true"
        if _INTEGER.fullmatch(value):
            return int(value, 0)
        return float(value) if _DECIMAL.fullmatch(value) else str(value)
    if isinstance(value, dict):
        return {key: untyped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [untyped(item) for item in value]
    return value


def as_flag(value: Any) -> Any:
    """`on`, `off`, `yes` and `no` as booleans, for where one is expected. Anything else is unchanged."""
    return _FLAGS.get(value.lower(), value) if isinstance(value, Plain) else value


def checked(check: Callable[..., T], *args: Any) -> T:
    """Use a check of the running plant inside a validator."""
    try:
        return check(*args)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None


Flag = Annotated[bool, Field(strict=True), BeforeValidator(as_flag)]
Json = Annotated[Any, BeforeValidator(lambda value: checked(freeze, untyped(value)))]
Milliseconds = Annotated[int, Field(ge=0, le=MAX_WAIT_MS)]
Period = Annotated[int, Field(ge=1, le=MAX_WAIT_MS)]
Name = Annotated[
    str, Field(min_length=1, max_length=200, pattern=r"^[^\s\x00-\x1f]([^\x00-\x1f]*[^\s\x00-\x1f])?$")
]

M = TypeVar("M", bound=Model)


class Kinds(Generic[M]):
    """The models of a package that subclass `base` and fix their `kind`, so a new kind is one new file.

    `Annotated[base, kinds]` is a field that takes any of them.
    """

    def __init__(self, base: type[M], package: str) -> None:
        self._base = base
        self._package = package

    @cached_property
    def models(self) -> dict[str, type[M]]:
        for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
            importlib.import_module(f"{self._package}.{module.name}")
        found: dict[str, type[M]] = {}
        classes = [self._base]
        for model in classes:
            classes += model.__subclasses__()
            found |= dict.fromkeys(get_args(model.model_fields["kind"].annotation), model)
        return dict(sorted(found.items()))

    def __get_pydantic_core_schema__(self, _source: Any, _handler: GetCoreSchemaHandler) -> CoreSchema:
        choices = {kind: _built_when_used(model) for kind, model in self.models.items()}
        by_itself = core_schema.simple_ser_schema("any")
        return core_schema.tagged_union_schema(choices, "kind", serialization=by_itself)


def _built_when_used(model: type[Model]) -> CoreSchema:
    """A plant uses few kinds, and the schemas of all would take 2 MiB for each definition that has steps."""
    return core_schema.with_info_plain_validator_function(
        lambda data, info: model.__pydantic_validator__.validate_python(data, context=info.context),
        metadata={"model": model},
    )


def fields_by_choice(of: str, **fields: str) -> ConfigDict:
    """Tells forms which fields, with spaces between, belong to each value of the field `of`."""
    choice: dict[str, Any] = {"of": of, "fields": {value: names.split() for value, names in fields.items()}}
    return ConfigDict(json_schema_extra={"x-choice": choice})
