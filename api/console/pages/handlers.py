"""Message handlers."""

from typing import Any

from tagwright.api.console.editing import Part, add_editor
from tagwright.api.console.listing import RECENT_RUNS, add_last_runs, definition, listing
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.why import why
from tagwright.api.web import Call

pages = Pages(
    MenuEntry(25, "Message handlers", "/handlers", "viewer", "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12h5")
)
add_editor(
    pages,
    "handlers",
    "engineer",
    Part("The handler", "name message description enabled id"),
    Part("Its script", "*", "Each field of the payload is a variable. What it returns answers a request."),
)


@pages.get("/handlers", "viewer")
async def list_handlers(call: Call) -> Any:
    page = listing(call, "handlers")
    await add_last_runs(call, "handler", page["rows"])
    return render(call, "handlers.html", **page)


@pages.get("/handlers/{key}", "viewer")
async def show_handler(call: Call) -> Any:
    runs = await call.plant.runs.newest(owner=f"handler/{call['key']}", limit=RECENT_RUNS)
    return render(
        call, "handler.html", **definition(call, "handlers"), runs=runs, why=await why(call, "handlers")
    )
