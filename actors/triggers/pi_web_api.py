"""`piWebApi`: fires once for each event of a PI stream."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from tagwright.actors.pi.connection import NO_CONNECTION, check_connection, pi_driver, spec_of
from tagwright.actors.pi.events import Source
from tagwright.actors.plant.known import known
from tagwright.actors.triggers.trigger import Trigger, TriggerSpec, supply
from tagwright.actors.workflow.run import Run, Step
from tagwright.drivers.pi.values import decode, ticks_of
from tagwright.drivers.point import Quality
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import FrozenMap
from tagwright.runtime.model import Flag, Json, Model, as_flag

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope

NO_STREAM = "Subscribe function is required"


def _check_time(timestamp: str) -> str:
    try:
        ticks_of(timestamp)
    except ValueError:
        raise ValueError("write a time such as 2027-01-04T08:00:00Z") from None
    return timestamp


class SamplePayload(Model):
    timestamp: Annotated[str, AfterValidator(_check_time)] | None = None
    value: Json = 0
    good: Flag = True


class PiWebApiSpec(TriggerSpec):
    kind: Literal["piWebApi"]
    connection: str = Field("", validate_default=True)
    stream: str = Field("", validate_default=True)
    when_busy: Literal["queue"] = "queue"
    backfill_hours: float = Field(24, ge=0, le=366 * 24)
    backfill_writes: Flag = False
    sample_payload: SamplePayload = Field(default_factory=SamplePayload)
    sample_quality: Quality | None = None
    """By default `good` or `bad`, as the sample is."""

    @field_validator("label", mode="before")
    @classmethod
    def _need_label(cls, label: Any) -> Any:
        if label is None or (isinstance(label, str) and not label.strip()):
            raise ValueError("Node name is required")
        return label

    @field_validator("enabled", mode="before")
    @classmethod
    def _need_flag(cls, enabled: Any) -> Any:
        if not isinstance(as_flag(enabled), bool):
            raise ValueError("Enabled must be a boolean value")
        return enabled

    @field_validator("connection", mode="before")
    @classmethod
    def _need_connection(cls, name: Any, info: ValidationInfo) -> Any:
        if not known(info).draft:
            check_connection(name if isinstance(name, str) else None, info)
        return name or ""

    @field_validator("stream", mode="before")
    @classmethod
    def _need_stream(cls, name: Any, info: ValidationInfo) -> Any:
        if not known(info).draft:
            device = known(info).specs["devices"].get(info.data.get("connection", ""))
            if not isinstance(name, str) or not name or (device and name not in device.streams_by_name):
                raise ValueError(NO_STREAM)
        return name or ""

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> Trigger[Any]:
        from tagwright.actors.pi.follower import Follower  # Steps and triggers load before the workflow does.

        return Follower(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step:
        plant = scope.plant

        def give_sample(run: Run) -> None:
            sample, source = self.sample_payload, self._source(plant)
            _, fields = decode({"Timestamp": sample.timestamp or rfc3339(plant.clock.now())})
            doubtful = self.sample_quality == "uncertain"
            result = FrozenMap(fields, value=sample.value, good=sample.good, questionable=doubtful)
            supply(run, source.variables(result, quality=self.sample_quality))

        async def read_current(run: Run, source: Source) -> None:
            archive = (await pi_driver(plant.devices[self.connection])).archive
            async with archive.stream(source.pi_path) as web_id:
                _, result = await archive.current(web_id)
            supply(run, source._replace(web_id=web_id).variables(result))

        def give_current(run: Run) -> Awaitable[None]:
            if not (source := self._source(plant)).pi_path:
                raise Refusal(NO_STREAM if spec_of(plant, self.connection) else NO_CONNECTION)
            return read_current(run, source)

        return give_sample if scope.trial else give_current

    def _source(self, plant: "Plant") -> Source:
        """With no path, if this is a draft that names no stream yet."""
        device = spec_of(plant, self.connection)
        stream = device.streams_by_name.get(self.stream) if device else None
        return Source(self.connection, self.stream, stream.pi_path if stream else "", "")
