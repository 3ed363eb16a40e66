"""What a step or a trigger keeps while its workflow is saved or paused, and until that is deleted."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tagwright.runtime.store import Table

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

T = TypeVar("T")
PREFIX = "step state "


class WorkflowState:
    def __init__(self, plant: "Plant") -> None:
        self._tables = plant.store.tables
        self.of_triggers = self._tables["workflow state"]
        """Each key begins with its workflow's path and a space."""
        self._owned: dict[str, dict[str, Any]] = {}

    def own(self, workflow: str, name: str, make: Callable[[], T]) -> T:
        """One object for each name, however many chains its step is compiled into."""
        owned = self._owned.setdefault(workflow, {})
        if name not in owned:
            owned[name] = make()
        state: T = owned[name]
        return state

    def table(self, workflow: str, name: str) -> Table:
        return self._tables[f"{PREFIX}{workflow} {name}"]

    def forget(self, workflow: str) -> None:
        self._owned.pop(workflow, None)
        for key, _ in self.of_triggers.items():
            if key.startswith(f"{workflow} "):
                self.of_triggers.delete(key)
        for name, table in self._tables.items():
            if name.startswith(f"{PREFIX}{workflow} "):
                for key, _ in table.items():
                    table.delete(key)
