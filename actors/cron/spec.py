"""A cron job's definition, and the three kinds of action."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tagwright.actors.cron.schedule import CronText
from tagwright.actors.failure_tag import FailureTagPath
from tagwright.actors.plant.known import Named, id_from, known
from tagwright.actors.plant.settings import TimeZone
from tagwright.actors.records.shape import clipped
from tagwright.actors.script_source import ScriptSource
from tagwright.actors.scripting import script_step
from tagwright.actors.steps.write import write_in_turn
from tagwright.actors.tag_spec import as_typed
from tagwright.actors.workflow.calls import call_workflow
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import EMPTY
from tagwright.runtime.model import Flag, Json, Model

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant

SCRIPT_TURN = "cron"


class Action(Model):
    reads_tags: ClassVar[bool] = True

    def devices(self, plant: "Plant") -> Collection["DeviceActor"]:
        """Those that it may need."""
        return plant.devices.values()

    def warnings(self, plant: "Plant") -> list[str]:
        """Why it would fail if it ran now, as far as that is quick to see."""
        return []


class ScriptAction(ScriptSource, Action):
    kind: Literal["script"]

    def compile(self, scope: Scope) -> Step:
        return script_step(scope, self.script, turn=SCRIPT_TURN)


class WriteAction(Action):
    """Its tag need not exist yet."""

    kind: Literal["write"]
    path: str = Field(min_length=1, max_length=1000)
    value: Json

    reads_tags: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _read_by_type(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, dict) and "value" in data and isinstance(data.get("path"), str):
            tag = known(info).specs["tags"].get(data["path"])
            return data | {"value": as_typed(data["value"], tag and tag.type)}
        return data

    def devices(self, plant: "Plant") -> Collection["DeviceActor"]:
        tag = plant.tags.get(self.path)
        return [tag.device] if tag and tag.device else []

    def warnings(self, plant: "Plant") -> list[str]:
        if (tag := plant.tags.get(self.path)) is None:
            return [f'Its runs will fail: there is no tag "{self.path}".']
        try:
            tag.accept(self.value)
        except Refusal as refusal:
            return [f"Its runs will fail: {refusal}."]
        return []

    def compile(self, scope: Scope) -> Step:
        return partial(write_in_turn, scope, self.path, self.value)


class WorkflowAction(Action):
    kind: Literal["workflow"]
    workflow: str = Field(min_length=1, max_length=200)
    parameters: Json = EMPTY

    @field_validator("workflow")
    @classmethod
    def _exists_in_a_file(cls, name: str, info: ValidationInfo) -> str:
        plant = known(info)
        if plant.folder is not None and id_from(name) not in plant.specs["workflows"]:
            plant.use("workflows", name)
        return name

    @field_validator("parameters")
    @classmethod
    def _is_mapping(cls, parameters: Any) -> Any:
        if not isinstance(parameters, dict | None):
            raise ValueError("must be a mapping of names to values")
        return parameters or EMPTY

    def warnings(self, plant: "Plant") -> list[str]:
        exists = any(key in plant.specs["workflows"] for key in (self.workflow, id_from(self.workflow)))
        return [] if exists else [f'Its runs will fail: there is no workflow "{self.workflow}".']

    def parameters_for(self, run: Run) -> dict[str, Any]:
        return {**self.parameters, "scheduledFor": run.variables["scheduledFor"]}

    def compile(self, scope: Scope) -> Step:
        async def call(run: Run) -> None:
            parameters = self.parameters_for(run)
            run.trail.append((" request", {"workflow": self.workflow, "parameters": clipped(parameters)}))
            answer = call_workflow(
                scope.plant, self.workflow, parameters, run.cause, scheduledFor=parameters["scheduledFor"]
            )
            if answer is not None and (value := await answer) is not None:
                run.progress.fields["value"] = clipped(value)

        return call


class JobSpec(Named):
    schedule: CronText
    time_zone: TimeZone | None = None
    action: Annotated[ScriptAction | WriteAction | WorkflowAction, Field(discriminator="kind")]
    catch_up: Flag = False
    failure_tag: FailureTagPath | None = None
