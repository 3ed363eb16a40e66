"""Workflows and message handlers: defining, running and trying them."""

from typing import Any

from pydantic import Field

from tagwright.actors.workflow.calls import find_workflow, run_now
from tagwright.actors.workflow.trial import try_workflow
from tagwright.api.answers import RunRecord
from tagwright.api.definition_routes import add_definition_routes
from tagwright.api.routes.why import add_why_route
from tagwright.api.web import Call, Routes, Variables
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import EMPTY
from tagwright.runtime.model import Model

routes = Routes()


class RunRequest(Model):
    parameters: Variables = EMPTY


class TrialRequest(RunRequest):
    workflow: str | dict[str, Any]
    """A saved one's id, or a definition."""
    answers: Variables = EMPTY
    trigger: int | None = Field(None, ge=0)


@routes.add(
    "POST",
    "/workflows/test",
    "engineer",
    body=TrialRequest,
    answer=RunRecord,
    summary="Try a workflow, doing nothing outside",
)
async def trial(call: Call) -> Any:
    data = await call.json()
    if (
        isinstance(data, dict) and "workflow" not in data
    ):  # The definition itself, with the options beside it.
        options = {key: data.pop(key) for key in ("parameters", "answers", "trigger") if key in data}
        data = options | {"workflow": data}
    request = call.parse(TrialRequest, data)
    if isinstance(request.workflow, str):
        spec = find_workflow(call.plant, request.workflow).spec
        call.caller.require_for(spec)
    else:
        spec = call.definition("workflows", {"name": "Trial"} | request.workflow)
    assert spec is not None
    if request.trigger is not None and request.trigger >= len(spec.triggers):
        raise Refusal(f"the workflow has no trigger {request.trigger}: they are counted from 0")
    parameters, answers = request.parameters or EMPTY, request.answers or EMPTY
    return await try_workflow(call.plant, spec, call.cause, parameters, answers, request.trigger)


@routes.add("POST", "/workflows/{key}/run", "operator", answer=RunRecord, summary="Run a workflow now")
@routes.add(
    "POST",
    r"/workflows/{key}/triggers/{trigger:\d{1,6}}/fire",
    "operator",
    answer=RunRecord,
    summary="Fire one trigger",
)
async def run(call: Call) -> Any:
    trigger, request = call.request.match_info.get("trigger"), await call.body(RunRequest)
    index = None if trigger is None else int(trigger)
    return await run_now(call.plant, call["key"], request.parameters or EMPTY, call.cause, index)


add_why_route(routes, "/workflows/{key}", "workflows")
add_why_route(routes, "/handlers/{key}", "handlers")
add_definition_routes(routes, "/workflows", "workflows", "engineer", pausable=True)
add_definition_routes(routes, "/handlers", "handlers", "engineer", pausable=True)
