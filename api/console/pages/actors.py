"""The actor inspector."""

from typing import Any

from pydantic import Field

from tagwright.actors.inspector import Inspector, Selection
from tagwright.actors.inspector.family import GROUPS
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.inspector import wording
from tagwright.api.web import Call

ICON = "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2.5h4l1-2.5h5"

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
