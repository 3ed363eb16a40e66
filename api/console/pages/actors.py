"""The actor inspector."""

from typing import Any

from pydantic import Field

from tagwright.actors.inspector import Inspector, Selection
from tagwright.actors.inspector.family import GROUPS
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.inspector import wording
from tagwright.api.web import Call

ICON = "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4"

pages = Pages(MenuEntry(70, "Actors", "/actors", "viewer", ICON))


class TableSelection(Selection):
    limit: int = Field(50, ge=1, le=200)


@pages.get("/actors", "viewer")
async def actors(call: Call) -> Any:
    inspector, wanted = call.plant.service(Inspector), call.query(TableSelection)
    table = await inspector.actors(wanted)
    overview = inspector.overview()
    return render(
        call, "actors.html", overview=overview, table=table, wanted=wanted, groups=GROUPS, wording=wording
    )


@pages.get("/actors/{path:.+}", "engineer")
async def actor(call: Call) -> Any:
    shown = await call.plant.service(Inspector).actor(call["path"])
    return render(call, "actor.html", actor=shown, groups=GROUPS, wording=wording)
