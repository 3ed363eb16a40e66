"""One list of a plant file, such as `tags`: how its items are checked, named and brought to life."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from tagwright.actors.plant.known import Known, id_from
from tagwright.actors.plant.mending import validated
from tagwright.actors.plant.parts import share_given_names
from tagwright.actors.plant.problems import Invalid, Origin, problems_in
from tagwright.runtime.model import Model

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant


@dataclass(slots=True)
class Entry:
    """A definition, with where it came from."""

    spec: Any
    uses: tuple[tuple[str, str], ...] = ()
    origin: Origin | None = None
    """None for one that was made through the API."""
    problem: str | None = None
    """Why a stored definition no longer fits the plant file. It then has no spec, and does not run."""


def specs_of(entries: dict[str, dict[str, Entry]]) -> dict[str, dict[str, Any]]:
    """By section and key, as `Known` takes them."""
    return {name: {key: entry.spec for key, entry in of.items()} for name, of in entries.items()}


@dataclass(frozen=True)
class Section:
    name: str
    model: Any
    key_field: str
    apply: Callable[["Plant", str, Any], None]
    """Starts, changes or (given None) removes the running thing of that key."""
    status: Callable[["Plant", str], dict[str, Any]]
    """How the running thing is doing, to show beside its definition."""
    status_fields: frozenset[str] = frozenset()
    """Ignored in a definition, so that what was read from the API can be sent back."""
    forget: Callable[["Plant", str], None] | None = None
    """Drops what is kept for one that is deleted while it does not fit the plant, and so does not run."""

    @property
    def noun(self) -> str:
        return self.name.removesuffix("s")

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        if isinstance(self.model, type) and issubclass(self.model, Model):
            self.model.model_rebuild()  # or adapter and model would each build a schema, of up to 2 MiB
        return TypeAdapter(self.model)

    def key_of(self, data: Any) -> str | None:
        """The key that a definition claims, even if it has errors."""
        if not isinstance(data, dict):
            return None
        key = data.get(self.key_field)
        if not key and self.key_field == "id" and isinstance(data.get("name"), str):
            key = id_from(data["name"])
        return str(key) if isinstance(key, str) else None

    def check(self, data: Any, known: Known, prefix: str = "") -> Entry:
        def validate(data: Any) -> Any:
            known.uses.clear()
            known.draft = False
            return self._adapter.validate_python(data, context=known)

        try:
            spec = validated(validate, data)
        except ValidationError as error:
            raise Invalid(list(problems_in(error, data, prefix))) from None
        share_given_names(spec)
        return Entry(spec, tuple(known.uses), getattr(data, "origin", None))
