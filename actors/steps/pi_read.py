"""`piRead`: the current, recorded, interpolated or summary values of a PI point or attribute."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic.alias_generators import to_camel

from tagwright.actors.expressions import compile_text
from tagwright.actors.pi.connection import ConnectionName, pi_driver
from tagwright.actors.pi.fields import PiPath, PiTime, pi_time
from tagwright.actors.steps.step import As, WaitingStepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.drivers.pi.spec import concrete_path
from tagwright.drivers.pi.values import Value
from tagwright.runtime.errors import BadField
from tagwright.runtime.messages import FrozenMap

if TYPE_CHECKING:
    from tagwright.drivers.pi.archive import Archive

Summary = Literal[
    "average", "minimum", "maximum", "total", "range", "stdDev", "populationStdDev", "count", "percentGood"
]

_MODES_OF = {
    "start_time": ("recorded", "interpolated", "summary"),
    "end_time": ("recorded", "interpolated", "summary"),
    "interval": ("interpolated",),
    "summaries": ("summary",),
    "basis": ("summary",),
}


def _as_pi_writes(name: str) -> str:
    return name[0].upper() + name[1:]


def _fields(value: Value) -> FrozenMap:
    return FrozenMap({name: field for name, field in value[1].items() if name != "action"})


class PiReadSpec(WaitingStepSpec):
    kind: Literal["piRead"]
    connection: ConnectionName = ""
    pi_path: PiPath
    mode: Literal["current", "recorded", "interpolated", "summary"] = "current"
    start_time: PiTime = "*-1d"
    end_time: PiTime = "*"
    interval: str = Field("1h", pattern=r"^[1-9][0-9]{0,8}(ms|s|m|h|d)$")
    summaries: tuple[Summary, ...] = Field(("average",), min_length=1, max_length=9)
    basis: Literal["timeWeighted", "eventWeighted"] = "timeWeighted"
    as_: As = None

    @model_validator(mode="after")
    def _fit_the_mode(self) -> Self:
        for name, modes in _MODES_OF.items():
            if self.mode not in modes and getattr(self, name) != PiReadSpec.model_fields[name].default:
                raise BadField(f"this needs mode: {' or '.join(modes)}", to_camel(name))
        if "count" in self.summaries and self.basis == "timeWeighted":
            raise BadField("count needs basis: eventWeighted, or PI would count seconds", "summaries")
        return self

    def compile(self, scope: Scope) -> Step:
        plant, path = scope.plant, compile_text(self.pi_path)
        times = compile_text(self.start_time), compile_text(self.end_time)

        async def fetch(run: Run, pi_path: str, start: str, end: str) -> None:
            archive = (await pi_driver(plant.devices[self.connection])).archive
            async with archive.stream(pi_path) as web_id:
                run.keep(scope.address, self.as_, await self._read(archive, web_id, start, end))

        def read(run: Run) -> Awaitable[None] | None:
            pi_path = concrete_path(path(run))
            start, end = (pi_time(time(run), plant.zone) for time in times)
            run.trail.append(
                (" request", {"connection": self.connection, "piPath": pi_path, "mode": self.mode})
            )
            if scope.trial is None:
                return fetch(run, pi_path, start, end)
            answer = scope.trial.answer(self.as_, scope.address, needed=self.as_ is not None)
            run.keep(scope.address, self.as_, answer)
            return None

        return read

    async def _read(self, archive: "Archive", web_id: str, start: str, end: str) -> Any:
        match self.mode:
            case "current":
                return _fields(await archive.current(web_id))
            case "recorded":
                return tuple(map(_fields, await archive.recorded(web_id, start, end)))
            case "interpolated":
                return tuple(map(_fields, await archive.interpolated(web_id, start, end, self.interval)))
            case "summary":
                names = {_as_pi_writes(name): name for name in self.summaries}
                found = await archive.summary(web_id, start, end, list(names), _as_pi_writes(self.basis))
                return FrozenMap({names[kind]: _fields(found[kind]) for kind in names if kind in found})
