"""Devices."""

from typing import Any

from tagwright.api.definition_routes import add_definition_routes
from tagwright.api.web import Call, Routes
from tagwright.runtime.errors import Conflict
from tagwright.runtime.model import Model

routes = Routes()
add_definition_routes(routes, "/devices", "devices", "admin")


class Place(Model):
    node: str | None = None


@routes.add("GET", "/devices/{key}/browse", "engineer")
async def browse(call: Call) -> Any:
    if (problem := call.appliance.definitions.entry("devices", call["key"]).problem) is not None:
        raise Conflict(problem)
    return {"nodes": await call.plant.devices[call["key"]].driver().browse(call.query(Place).node)}
