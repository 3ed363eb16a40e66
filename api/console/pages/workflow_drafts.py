"""What the workflow editor asks for as one works. None of it changes anything."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tagwright.actors.plant.document import read_documents
from tagwright.actors.plant.export import as_typed
from tagwright.actors.plant.problems import Invalid, Problem
from tagwright.actors.plant.yaml_text import as_yaml
from tagwright.api.console.graph import Graph
from tagwright.api.console.page import Pages, render
from tagwright.api.routes.workflows import TrialRequest, trial
from tagwright.api.web import Call
from tagwright.runtime.model import Model

pages = Pages()


class Draft(Model):
    workflow: dict[str, Any]


@pages.add("POST", "/editor/workflows/graph", "engineer")
async def draw(call: Call) -> Any:
    """A workflow that may not be saved yet, as a graph."""
    draft = (await call.body(Draft)).workflow | {"name": "Draft", "enabled": False}
    try:
        graph = Graph(call.appliance.definitions.check("workflows", draft).spec)
    except Invalid as invalid:
        return render(call, "preview.html", problem=invalid.problems[0])
    return render(call, "preview.html", graph=graph)


class DraftTrial(TrialRequest):
    workflow: dict[str, Any]


@pages.add("POST", "/editor/workflows/trial", "engineer")
async def try_out(call: Call) -> Any:
    draft, run = (await call.body(DraftTrial)).workflow, await trial(call)
    graph = Graph(call.definition("workflows", {"name": "Trial"} | draft), run)
    return render(call, "preview.html", graph=graph, run=run)


@pages.add("POST", "/editor/workflows/yaml", "engineer")
async def write_yaml(call: Call) -> Any:
    return {"text": as_yaml((await call.body(Draft)).workflow)}


class Typed(Model):
    text: str


@pages.add("POST", "/editor/workflows/definition", "engineer")
async def read_yaml(call: Call) -> Any:
    """Read as a plant file is, so that the schema decides what `1.10` or `22:00` means."""
    text, problems = (await call.body(Typed)).text, list[Problem]()
    try:
        with TemporaryDirectory() as folder:
            (file := Path(folder, "workflow.yaml")).write_text(text, encoding="utf-8")
            documents = read_documents(file, problems)
        if len(documents) != 1:
            problems.append(Problem("write one workflow, beginning with its name"))
        if not problems:
            spec = call.appliance.definitions.check("workflows", documents[0]).spec
            return {"workflow": as_typed(spec, "json")}
    except Invalid as invalid:
        problems += invalid.problems
    return {
        "problems": [
            {"line": each.origin and each.origin.line, "message": str(each._replace(origin=None))}
            for each in problems[:20]
        ]
    }
