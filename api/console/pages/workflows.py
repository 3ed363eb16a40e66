"""Workflows: the list, and each as a graph with its runs."""

from typing import Any

from tagwright.actors.plant.yaml_text import as_yaml
from tagwright.api.console.editing import Part, add_editor
from tagwright.api.console.graph import Graph, summary
from tagwright.api.console.listing import (
    RECENT_RUNS,
    add_last_runs,
    as_given,
    definition,
    listing,
    one_run,
)
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.why import why
from tagwright.api.web import Call
from tagwright.runtime.model import Model

ICON = "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4"

pages = Pages(MenuEntry(20, "Workflows", "/workflows", "viewer", ICON))
add_editor(
    pages,
    "workflows",
    "engineer",
    Part("The workflow", "name id description enabled"),
    Part("Triggers", "triggers", "What starts a run."),
    Part("Steps", "steps", "What a run does, in order."),
    Part("Finally", "finally", "These run however a run ends, even after a crash."),
    Part("Failure handling", "*"),
    template="workflow_editor.html",
)


@pages.get("/workflows", "viewer")
async def list_workflows(call: Call) -> Any:
    page = listing(call, "workflows")
    await add_last_runs(call, "workflow", page["rows"])
    return render(call, "workflows.html", **page, summary=summary)


class Choice(Model):
    run: int | None = None


@pages.get("/workflows/{key}", "viewer")
async def show_workflow(call: Call) -> Any:
    shown, owner = definition(call, "workflows"), f"workflow/{call['key']}"
    runs = await call.plant.runs.newest(owner=owner, limit=RECENT_RUNS)
    started = (run["id"] for run in runs if run["outcome"] not in ("skipped", "missed"))
    run_id = call.query(Choice).run or next(started, None)
    run = await one_run(call, run_id, owner) if run_id else None
    return render(
        call,
        "workflow.html",
        **shown,
        runs=runs,
        run=run,
        why=await why(call, "workflows"),
        graph=(spec := shown["item"]["spec"]) and Graph(spec, run),
        yaml=as_yaml(as_given(call, "workflows", call["key"])),
    )
