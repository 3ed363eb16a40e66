"""Workflows as a section of the plant."""

from typing import TYPE_CHECKING, Any

from tagwright.actors.plant.section import Section
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.actors.workflow.state import WorkflowState

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

STATUS_FIELDS = frozenset({"running", "queued", "owed"})


def define(plant: "Plant", path: str, spec: WorkflowSpec | None) -> None:
    if path not in plant.workflows:
        plant.workflows[path] = plant.supervisor.start(WorkflowActor(plant, path))
    plant.workflows[path].define(spec)
    if spec is None:
        plant.service(WorkflowState).forget(path)


def _status(plant: "Plant", key: str) -> dict[str, Any]:
    return plant.workflows[f"workflow/{key}"].describe()


WORKFLOWS = Section(
    "workflows",
    WorkflowSpec,
    "id",
    lambda plant, key, spec: define(plant, f"workflow/{key}", spec),
    _status,
    STATUS_FIELDS,
    lambda plant, key: define(plant, f"workflow/{key}", None),
)
