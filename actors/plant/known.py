"""What validators know of the rest of the plant. It reaches them as pydantic's context."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from tagwright.actors.suggestions import nearest
from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Flag, Model, Name

MAX_SUGGESTIONS = 50  # each one compares thousands of names


@dataclass
class Known:
    specs: Mapping[str, Mapping[str, Any]]
    """By section and key. None stands for a definition that is not checked yet, or has errors of its own."""
    folder: Path | None = None
    """Of the plant file that the definition is in, if it is in one."""
    draft: bool = False
    is_complete: bool = True
    """False if an instance has errors. What it would have defined must not be reported as missing."""
    has_smtp: bool = True
    uses: set[tuple[str, str]] = field(default_factory=set)
    _misses: int = 0

    def use(self, section: str, key: str) -> Any:
        """The definition that another refers to. It cannot be deleted while that one exists."""
        specs = self.specs[section]
        if key not in specs:
            if not self.is_complete:
                return None
            self._misses += 1
            guess = nearest(key, specs) if self._misses <= MAX_SUGGESTIONS else ""
            raise ValueError(f'there is no {section.removesuffix("s")} "{key}"{guess}')
        self.uses.add((section, key))
        return specs[key]


def known(info: ValidationInfo) -> Known:
    assert isinstance(info.context, Known)
    return info.context


def reference(section: str, *, draftable: bool = False) -> AfterValidator:
    """For a field that names another definition. In a draft, a `draftable` one may name nothing yet."""

    def check(key: str, info: ValidationInfo) -> str:
        if not (draftable and known(info).draft):
            if not key:
                raise ValueError(f"name the {section.removesuffix('s')}")
            known(info).use(section, key)
        return key

    return AfterValidator(check)


TagPath = Annotated[str, reference("tags")]
DeviceName = Annotated[str, reference("devices")]


def id_from(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower()))[:100]


class Named(Model):
    """A definition that has a name for people and an id for everything else."""

    id: str = Field("", max_length=100, pattern=r"^(\w[\w.-]*)?$")
    name: Name
    description: str = ""
    enabled: Flag = True

    @model_validator(mode="after")
    def _give_id(self) -> Self:
        self.id = self.id or id_from(self.name)
        if not self.id:
            raise BadField("the name has no letter or digit to make an id from: give an id", "name")
        return self
