"""Cron jobs: defining, previewing, trying and running them, and their runs."""

import contextlib
import re
from datetime import datetime
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from tagwright.actors.cron.calendar import due_times
from tagwright.actors.cron.schedule import CronText, parse
from tagwright.actors.cron.section import run_job
from tagwright.actors.cron.spec import JobSpec, WorkflowAction
from tagwright.actors.cron.trial import try_job
from tagwright.actors.cron.words import in_words, warnings
from tagwright.actors.plant.settings import TimeZone
from tagwright.actors.workflow.calls import find_workflow
from tagwright.api.answers import Answer, RunPage, RunRecord
from tagwright.api.definition_routes import add_definition_routes
from tagwright.api.routes.runs import RunFilter, page_of_runs
from tagwright.api.routes.why import add_why_route
from tagwright.api.web import PREFIX, Call, Handler, Routes, Variables
from tagwright.runtime.errors import Conflict, NotFound
from tagwright.runtime.messages import EMPTY
from tagwright.runtime.model import Model

routes = Routes(f"{PREFIX}/cron", f"{PREFIX}/modules/io.scadex.cron")


def _then_stored(change: Handler) -> Handler:
    """A job counts its times from the change, and a crash just after the answer must not undo that."""

    async def handle(call: Call) -> Any:
        answer = await change(call)
        await call.plant.store.try_commit()  # The definition itself is on disk.
        return answer

    return handle


add_why_route(routes, "/jobs/{key}", "jobs")
add_definition_routes(routes, "/jobs", "jobs", "engineer", pausable=True)
routes[:] = [
    route if route.method == "GET" else route._replace(handler=_then_stored(route.handler))
    for route in routes
]


@routes.add("POST", "/jobs/{key}/run", "engineer", answer=RunRecord, summary="Run a job now")
async def run(call: Call) -> Any:
    if (problem := call.appliance.definitions.entry("jobs", call["key"]).problem) is not None:
        raise Conflict(problem)
    return await run_job(call.plant, call["key"], call.cause)


class TrialOptions(Model):
    answers: Variables = EMPTY


@routes.add("POST", "/test", "engineer", body=JobSpec, answer=RunRecord, summary="Try a job, writing nothing")
async def trial(call: Call) -> Any:
    data, options = await call.json(), TrialOptions()
    if isinstance(data, dict):
        options = call.parse(TrialOptions, {"answers": data.pop("answers", None)})
        data = {"name": "Trial", "schedule": "@daily"} | data
    spec = call.definition("jobs", data)
    if isinstance(spec.action, WorkflowAction):
        # Trying a workflow through a job takes the role that trying it by itself does.
        with contextlib.suppress(NotFound):
            call.caller.require_for(find_workflow(call.plant, spec.action.workflow).spec)
    return await try_job(call.plant, spec, call.cause, options.answers or EMPTY)


@routes.add("GET", "/runs", "viewer", query=RunFilter, answer=RunPage, summary="List the runs of jobs")
async def list_runs(call: Call) -> Any:
    return await page_of_runs(call, ("job",))


@routes.add("GET", r"/runs/{id:\d{1,18}}", "viewer", answer=RunRecord, summary="Read a job's run")
async def read_run(call: Call) -> Any:
    return await call.plant.runs.one(int(call["id"]), ("job",))


class Preview(Model):
    schedule: CronText
    time_zone: TimeZone | None = None
    count: int = Field(5, ge=1, le=1000)
    from_: datetime | None = Field(None, alias="from")
    """Without an offset, it is a time in the zone."""

    @field_validator("from_", mode="before")
    @classmethod
    def _read_time(cls, text: str) -> datetime:
        # In a query, a + that was not escaped arrives as a space.
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(
                re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.upper())
            )
            if 1970 <= moment.year < 3000:
                return moment
        raise ValueError(f'must be a time from 1970 to 2999, such as 2027-03-28T06:00:00Z, not "{text[:60]}"')


class Previewed(Answer):
    times: list[datetime]
    description: str
    warnings: list[str]


@routes.add("GET", "/preview", "viewer", answer=Previewed, summary="Preview a schedule")
async def preview(call: Call) -> Any:
    asked = call.query(Preview)
    schedule = parse(asked.schedule)
    zone = ZoneInfo(asked.time_zone) if asked.time_zone else call.plant.zone
    after = call.plant.clock.now()
    if asked.from_ is not None:
        after = asked.from_.replace(tzinfo=asked.from_.tzinfo or zone).timestamp()
    times = []
    for due in islice(due_times(schedule, zone, after), asked.count):
        times.append(datetime.fromtimestamp(due, zone).isoformat())
        await call.plant.dispatcher.pace()  # The times of a rare schedule lie decades apart.
    return {"times": times, "description": in_words(schedule), "warnings": list(warnings(schedule))}
