"""Runs: the list with its filters, and all that one run did."""

from typing import Any

from tagwright.actors.causes import RUNNERS
from tagwright.actors.records.shape import OUTCOMES
from tagwright.api.console.listing import keys_called, one_run
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.runs import RunFilter
from tagwright.api.web import Call, numbered_page

ROWS = 50

pages = Pages(MenuEntry(50, "Runs", "/runs", "viewer", "M3 12h4l3-7 4 14 3-7h4"))


@pages.get("/runs", "viewer")
async def list_runs(call: Call) -> Any:
    query = {name: given for name, given in call.request.query.items() if given}
    kind, name = query.pop("kind", None), query.pop("name", None)
    kinds = (kind,) if kind in RUNNERS else RUNNERS
    wanted = call.parse(RunFilter, query)
    owner = _owners_called(call, name, kinds) if name else wanted.owner(call.plant)
    runs = await call.plant.runs.newest(
        kinds, owner=owner, outcome=wanted.outcome, before=wanted.before, limit=ROWS + 1
    )
    return render(call, "runs.html", **numbered_page("runs", runs, ROWS), kinds=RUNNERS, outcomes=OUTCOMES)


def _owners_called(call: Call, name: str, kinds: tuple[str, ...]) -> list[str]:
    if len(kinds) == 1 and name in call.appliance.definitions.entries[f"{kinds[0]}s"]:
        return [f"{kinds[0]}/{name}"]
    return [f"{kind}/{key}" for kind in kinds for key in keys_called(call, f"{kind}s", name)]


@pages.get(r"/runs/{id:\d{1,18}}", "viewer")
async def show_run(call: Call) -> Any:
    return render(
        call, "run.html", run=await one_run(call, int(call["id"]), call.query(RunFilter).owner(call.plant))
    )
