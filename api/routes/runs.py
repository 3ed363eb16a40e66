"""Run records."""

from typing import Any

from tagwright.actors.causes import RUNNERS
from tagwright.actors.plant.plant import Plant
from tagwright.actors.workflow.cancelling import cancel_run
from tagwright.api.answers import Outcome, RunPage, RunRecord
from tagwright.api.web import Call, NumberedPage, Routes, numbered_page
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import Flag, Model

routes = Routes()


class RunFilter(NumberedPage):
    workflow: str | None = None
    job: str | None = None
    handler: str | None = None
    alarm: str | None = None
    outcome: Outcome | None = None

    def owner(self, plant: Plant, kinds: tuple[str, ...] = RUNNERS) -> str | None:
        named = [kind for kind in RUNNERS if getattr(self, kind)]
        if len(named) > 1:
            raise Refusal(f"a run has one owner: give either {named[0]} or {named[1]}")
        for kind in named:
            if kind not in kinds:
                raise Refusal(f"this list has no runs of {kind}s: ask /runs")
            return f"{kind}/{key_of(plant, f'{kind}s', getattr(self, kind))}"
        return None


def key_of(plant: Plant, section: str, given: str) -> str:
    """For an id or a name. What was deleted still has its records, so neither needs to exist."""
    specs = plant.specs[section]
    if given in specs:
        return given
    return next((key for key, spec in specs.items() if spec.name == given), given[:100])


async def page_of_runs(call: Call, classes: tuple[str, ...]) -> Any:
    wanted = call.query(RunFilter)
    runs = await call.plant.runs.newest(
        classes,
        owner=wanted.owner(call.plant, classes),
        outcome=wanted.outcome,
        before=wanted.before,
        limit=wanted.limit + 1,
    )
    return numbered_page("runs", runs, wanted.limit)


@routes.add("GET", "/runs", "viewer", query=RunFilter, answer=RunPage)
async def list_runs(call: Call) -> Any:
    return await page_of_runs(call, RUNNERS)


@routes.add("GET", r"/runs/{id:\d{1,18}}", "viewer", answer=RunRecord)
async def read_run(call: Call) -> Any:
    return await call.plant.runs.one(int(call["id"]))


class Cancellation(Model):
    abandon_finally: Flag = False
    """Gives up `finally` steps that are owed, for a device that will not come back."""


@routes.add("POST", r"/runs/{id:\d{1,18}}/cancel", "operator", answer=RunRecord, summary="Cancel a run")
async def cancel(call: Call) -> Any:
    run_id, abandon = int(call["id"]), (await call.body(Cancellation)).abandon_finally
    if abandon:  # They are what closes a valve that the run opened.
        call.caller.require("engineer", "Giving up finally steps")
    await cancel_run(call.plant, run_id, call.cause, abandon_finally=abandon)
    await call.plant.store.try_commit()
    return await call.plant.runs.one(run_id)
