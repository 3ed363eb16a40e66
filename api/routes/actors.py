"""Looking into the actors, and acting on them."""

from typing import Any

from tagwright.actors.inspector import Control, Inspector, Selection
from tagwright.actors.inspector.control import Waiting
from tagwright.api.web import Call, Routes
from tagwright.runtime.model import Model

routes = Routes()


class Resumption(Model):
    waiting: Waiting | None = None
    """What becomes of the events that came meanwhile. It is required if there are any."""


@routes.add("GET", "/inspector", "viewer")
async def read_overview(call: Call) -> Any:
    """The actors' problems, the supervision tree, and the services that are no actors."""
    return call.plant.service(Inspector).overview()


@routes.add("GET", "/actors", "viewer")
async def list_actors(call: Call) -> Any:
    return await call.plant.service(Inspector).actors(call.query(Selection))


@routes.add("GET", "/actors/{path:.+}", "engineer")
async def read_actor(call: Call) -> Any:
    """One actor with its state. Its messages are noted from the first look on."""
    return await call.plant.service(Inspector).actor(call["path"])


@routes.add("POST", "/actors/{path:.+}/suspend", "engineer")
async def suspend_actor(call: Call) -> Any:
    call.plant.service(Control).suspend(call["path"], call.cause)
    return await _once_audited(call)


@routes.add("POST", "/actors/{path:.+}/resume", "engineer")
async def resume_actor(call: Call) -> Any:
    call.plant.service(Control).resume(call["path"], call.cause, (await call.body(Resumption)).waiting)
    return await _once_audited(call)


@routes.add("POST", "/actors/{path:.+}/restart", "engineer")
async def restart_actor(call: Call) -> Any:
    call.plant.service(Control).restart(call["path"], call.cause)
    return await _once_audited(call)


async def _once_audited(call: Call) -> Any:
    summary = call.plant.service(Inspector).summary(call["path"])
    await call.plant.store.try_commit()
    return summary
