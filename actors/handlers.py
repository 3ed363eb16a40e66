"""Message handlers: a script that runs for each message of one name, and answers with what it returns."""

from typing import Any

from tagwright.actors.plant.known import Known, Named
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.section import Section
from tagwright.actors.script_source import ScriptSource
from tagwright.actors.workflow.section import STATUS_FIELDS, define
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.runtime.model import Name


class HandlerSpec(ScriptSource, Named):
    message: Name

    def as_workflow(self, plant: Plant) -> WorkflowSpec:
        """So a handler queues, is cancelled and is recorded just as a workflow is."""
        definition = {
            **self.model_dump(include={"id", "name", "enabled"}),
            "triggers": [{"kind": "messageReceived", "name": self.message, "whenBusy": "queue"}],
            "steps": [
                {"kind": "script", "script": self.script, "as": "answer"},
                {"kind": "reply", "value": "{{ answer }}"},
            ],
        }
        return WorkflowSpec.model_validate(definition, context=Known(plant.specs))


def _apply(plant: Plant, key: str, spec: HandlerSpec | None) -> None:
    define(plant, f"handler/{key}", spec.as_workflow(plant) if spec else None)


def _status(plant: Plant, key: str) -> dict[str, Any]:
    return plant.workflows[f"handler/{key}"].describe()


HANDLERS = Section("handlers", HandlerSpec, "id", _apply, _status, STATUS_FIELDS)
