"""Cron jobs."""

import heapq
from typing import Any

from tagwright.actors.cron.jobs import Jobs
from tagwright.actors.records.shape import FAILED
from tagwright.api.console.activity import Activity
from tagwright.api.console.editing import Part, add_editor
from tagwright.api.console.listing import RECENT_RUNS, definition, listing
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.cron import trial
from tagwright.api.routes.why import why
from tagwright.api.web import Call

pages = Pages(
    MenuEntry(30, "Cron jobs", "/jobs", "viewer", "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3.5 2")
)
add_editor(
    pages,
    "jobs",
    "engineer",
    Part("The job", "name id description enabled"),
    Part("Its timing", "schedule timeZone"),
    Part("Its action", "action"),
    Part("Its failure handling", "*"),
    blank={"schedule": "0 6 * * *", "action": {"kind": "script"}},
    api_path="/cron/jobs",
    template="job_editor.html",
)


def due_next(call: Call, count: int) -> list[tuple[float, str]]:
    """The time and the id of the jobs that come first."""
    jobs = call.plant.service(Jobs)
    alarms = jobs.timer.alarms
    due = ((alarms[job.mailbox], key) for key, job in jobs.actors.items() if job.mailbox in alarms)
    return heapq.nsmallest(count, due)


@pages.get("/jobs", "viewer")
async def list_jobs(call: Call) -> Any:
    jobs = call.plant.service(Jobs)
    return render(
        call,
        "jobs.html",
        **listing(call, "jobs"),
        running=sum(job.run is not None for job in jobs.actors.values()),
        failing=sum(last[2] == FAILED for _, last in jobs.last_runs.items()),
        next_due=next(iter(due_next(call, 1)), None),
        day=await call.plant.service(Activity).last_day(),
    )


@pages.get("/jobs/{key}", "viewer")
async def show_job(call: Call) -> Any:
    runs = await call.plant.runs.newest(owner=f"job/{call['key']}", limit=RECENT_RUNS)
    return render(call, "job.html", **definition(call, "jobs"), runs=runs, why=await why(call, "jobs"))


@pages.add("POST", "/editor/jobs/trial", "engineer")
async def try_out(call: Call) -> Any:
    return render(call, "preview.html", run=await trial(call))
