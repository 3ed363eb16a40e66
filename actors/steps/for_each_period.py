"""`forEachPeriod`: the same steps for each ended period of some totals that this step has not had yet."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, model_validator

from tagwright.actors.cron.schedule import parse
from tagwright.actors.plant.known import TagPath, known
from tagwright.actors.plant.parts import parts_of
from tagwright.actors.plant.plant import Plant
from tagwright.actors.steps.step import Steps, StepSpec, VariableName
from tagwright.actors.totals.actor import total_of
from tagwright.actors.totals.periods import KEPT, Period
from tagwright.actors.workflow.run import Run, Step, Stopped
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.state import WorkflowState
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.messages import freeze
from tagwright.runtime.store import Table

OWN_FIELDS = ("start", "end", "unknownS", "carried")

Ended = dict[str, tuple[int, Period]]
"""One period of each total, by its name in the step, with its serial number."""


class ForEachPeriodSpec(StepSpec):
    kind: Literal["forEachPeriod"]
    tags: Annotated[dict[str, TagPath], Field(min_length=1, max_length=1000)]
    """A name for each `counter` or `timeInState` tag. They must have the same `resetOn`."""
    as_: VariableName = Field("period", alias="as")
    steps: Steps = ()

    @model_validator(mode="after")
    def _check_tags(self, info: ValidationInfo) -> Self:
        schedules = {}
        for name, path in self.tags.items():
            if name in OWN_FIELDS:
                raise BadField(f"a period has its own {name}: choose another name", "tags", name)
            if (tag := known(info).specs["tags"].get(path)) is None:
                continue
            if tag.reset_on is None:
                raise BadField(
                    f"{path} has no periods: it needs counter or timeInState, and resetOn", "tags", name
                )
            schedules[parse(tag.reset_on).fields] = path
            if len(schedules) > 1:
                raise BadField(f"{' and '.join(schedules.values())} need the same resetOn", "tags", name)
        return self

    def compile(self, scope: Scope) -> Step:
        plant, body, reported = scope.plant, scope.steps(self.steps, "steps"), self._reported(scope)

        async def for_each_period(run: Run) -> None:
            periods = await self._periods(plant, reported, run)
            if periods and reported is not None:
                await _stored(plant)  # or a crash could move counts that were reported into the next period
            for ended in periods:
                run.assign({self.as_: (period := self._shown(ended, plant))})
                run.keep(scope.address, None, period)
                try:
                    await run.take(body)
                except Stopped:
                    await self._mark(ended, reported, plant)
                    raise
                await self._mark(ended, reported, plant)

        return for_each_period

    def _reported(self, scope: Scope) -> Table | None:
        """By tag: the serial number of the last period that this step has had. A trial has none."""
        if scope.workflow is None:
            return None
        # Not by its address, so that it keeps its place when other steps are added.
        alike = [part for part in parts_of(scope.workflow.spec) if isinstance(part, ForEachPeriodSpec)]
        number = next((at for at, part in enumerate(alike) if part is self), None)
        number = alike.index(self) if number is None and self in alike else number
        table = scope.plant.service(WorkflowState).table(scope.workflow.path, f"periods {number}")
        for path in self.tags.values():
            if table.get(path) is None:
                table.put(path, scope.plant.runs.next_id())
        return table

    async def _periods(self, plant: Plant, reported: Table | None, run: Run) -> list[Ended]:
        """Oldest first. For a trial, the open period so far."""
        totals = {name: total_of(plant, path) for name, path in self.tags.items()}
        asked_at, waiting = plant.clock.now(), {}
        for name, total in totals.items():
            if total is None:
                raise Refusal(f"{self.tags[name]} is no longer a total")
            forgotten, kept, so_far = await total.mailbox.ask(("periods",))
            if reported is None:
                waiting[name] = [(0, Period(*so_far)._replace(end=asked_at))]
                continue
            last = reported.get(path := self.tags[name]) or 0
            if last < forgotten:
                run.trail.append((" log", f"{path} keeps {KEPT} periods, and older ones were never reported"))
            waiting[name] = [(serial, Period(*fields)) for serial, *fields in kept if serial > last]
            if waiting[name] and asked_at < waiting[name][-1][1].end <= plant.clock.now():
                waiting[name].pop()  # It ended just now, after some of the others had answered.
        return list(_side_by_side(waiting))

    def _shown(self, ended: Ended, plant: Plant) -> Any:
        """Time before a tag existed is unknown. A null would fail steps, and hold up later periods."""
        start = min(period.start for _, period in ended.values())
        end = max(period.end for _, period in ended.values())
        periods = {name: ended[name][1] if name in ended else Period(end, end, 0, 0, 0) for name in self.tags}
        return freeze(
            {
                "start": rfc3339(start, plant.zone),
                "end": rfc3339(end, plant.zone),
                **{name: each.value for name, each in periods.items()},
                "unknownS": max(round(each.start - start + each.unknown_s, 3) for each in periods.values()),
                "carried": {name: each.carried for name, each in periods.items()},
            }
        )

    async def _mark(self, ended: Ended, reported: Table | None, plant: Plant) -> None:
        if reported is not None:
            for name, (serial, _) in ended.items():
                reported.put(self.tags[name], serial)
            await _stored(plant)


def _side_by_side(waiting: dict[str, list[tuple[int, Period]]]) -> Iterator[Ended]:
    """Each total's periods stay in their own order, even if the clock was set back between them."""
    while heads := {name: periods[0] for name, periods in waiting.items() if periods}:
        end = min(period.end for _, period in heads.values())
        yield {name: waiting[name].pop(0) for name, (_, period) in heads.items() if period.end == end}


async def _stored(plant: Plant) -> None:
    await plant.store.try_commit()  # A failing disk does not stop control.
