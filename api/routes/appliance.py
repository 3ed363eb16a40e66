"""The appliance itself: what it runs, and restarting it."""

import asyncio
from importlib.metadata import version
from typing import Any

from tagwright.actors.plant.loader import load_plant
from tagwright.api.restart import Restart
from tagwright.api.web import Call, Routes, json_response
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Conflict

routes = Routes()


@routes.add("GET", "/appliance", "viewer")
async def describe(call: Call) -> Any:
    """What this appliance runs, and since when"""
    plant, source = call.plant, call.appliance.source
    return {
        "name": plant.name,
        "version": version("tagwright"),
        "timeZone": str(plant.zone),
        "now": rfc3339(plant.clock.now()),
        "startedAt": rfc3339(plant.started_at),
        "plant": source and str(source.absolute()),
        "data": str(plant.data_folder.absolute()),
        "storeProblem": plant.store.problem,
    }


@routes.add("POST", "/appliance/restart", "admin", status=202)
async def restart(call: Call) -> Any:
    """Stop gracefully and start again, unless the plant's files have errors"""
    plant, source = call.plant, call.appliance.source
    if (begin := plant.service(Restart).begin) is None:
        raise Conflict("this appliance is run by a Python program, which has to restart it")
    plant.check_running()
    if source is not None:
        await asyncio.to_thread(load_plant, source)  # or it would stop, and never start
    plant.audit.note(call.cause, "appliance.restart", plant.name)
    begin()
    return json_response({"status": "restarting"}, status=202)
