"""The plant as a whole: exporting and reloading it."""

from typing import Any

from tagwright.actors.plant.export import export_plant
from tagwright.api.web import Call, Routes
from tagwright.runtime.model import Flag, Model

routes = Routes()


class Reloading(Model):
    plan: Flag = False
    """Only show what would change."""


@routes.add("GET", "/plant", "engineer")
async def export(call: Call) -> Any:
    """Everything that is defined, as one plant file"""
    return await export_plant(call.plant, call.appliance.definitions)


# Admin, since the files may define devices and refer to secrets.
@routes.add("POST", "/plant/reload", "admin")
async def reload(call: Call) -> Any:
    """Load the plant's files again, and restart only what has changed"""
    plan_only = (await call.body(Reloading)).plan or call.request.query.get("plan", "false") not in (
        "false",
        "0",
    )
    return await call.appliance.reload(plan_only=plan_only, cause=call.cause)
