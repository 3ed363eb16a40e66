"""Jobs as a section of the plant, and running one by hand."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.cron.job import JobActor
from tagwright.actors.cron.jobs import Jobs
from tagwright.actors.cron.schedule import parse
from tagwright.actors.cron.spec import JobSpec
from tagwright.actors.cron.words import in_words, warnings
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.section import Section
from tagwright.actors.workflow.calls import ANSWER_WITHIN_S

STATUS_FIELDS = frozenset({"nextRunAt", "overdue", "running", "lastRun", "scheduleInWords", "warnings"})


def _apply(plant: Plant, key: str, spec: JobSpec | None) -> None:
    jobs = plant.service(Jobs)
    if spec is None:
        job = jobs.actors.pop(key)
        job.cancel("cancelled: the job was deleted")
        job.stop()
        jobs.forget(key)
    elif key in jobs.actors:
        jobs.actors[key].define(spec)
    else:
        jobs.actors[key] = plant.supervisor.start(JobActor(plant, spec))


def _status(plant: Plant, key: str) -> dict[str, Any]:
    job = plant.service(Jobs).actors[key]
    schedule = parse(job.spec.schedule)
    warned = [*warnings(schedule), *job.spec.action.warnings(plant)]
    return job.describe() | {"scheduleInWords": in_words(schedule), "warnings": warned}


async def run_job(plant: Plant, key: str, cause: Cause) -> Mapping[str, Any]:
    """Gives the record once it is on disk, or as it stands after a minute."""
    job = plant.service(Jobs).actors[key]
    run_id = await job.mailbox.ask(("run", cause))
    if job.run is not None and job.run.cause[1] == run_id:
        job.run.over = over = asyncio.Event()
        with contextlib.suppress(TimeoutError):
            async with plant.clock.timeout(ANSWER_WITHIN_S):
                await over.wait()
    await plant.store.try_commit()
    return await plant.runs.one(run_id, ("job",))


JOBS = Section("jobs", JobSpec, "id", _apply, _status, STATUS_FIELDS)
