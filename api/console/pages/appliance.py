"""The appliance: what it runs, and reloading, backing up and restarting it."""

from typing import Any

from tagwright.actors import Invalid
from tagwright.actors.outbox.outbox import Outbox
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.appliance import describe
from tagwright.api.web import Call

pages = Pages(
    MenuEntry(90, "Appliance", "/appliance", "viewer", "M3 8h18v9H3zM7 12.5h.01M11 12.5h6M7 17v2M17 17v2")
)

MAX_SHOWN = 200


@pages.get("/appliance", "viewer")
async def show_appliance(call: Call) -> Any:
    plan, problems = None, []
    if "plan" in call.request.query and call.may("admin"):
        try:
            plan = await call.appliance.reload(plan_only=True)
        except Invalid as invalid:
            problems = [str(problem) for problem in invalid.problems]
    return render(
        call,
        "appliance.html",
        about=await describe(call),
        plan=plan,
        problems=problems,
        outbox=call.plant.service(Outbox),
        most=MAX_SHOWN,
    )
