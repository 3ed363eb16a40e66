"""Alarms: those that need attention, all of them, and their journal."""

from typing import Any

from tagwright.actors.alarm import journal
from tagwright.actors.alarm.section import needing_attention
from tagwright.api.console.editing import Part, add_editor
from tagwright.api.console.listing import RECENT_RUNS, definition, keys_called, listing
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.alarms import JournalFilter
from tagwright.api.routes.why import why
from tagwright.api.web import Call, numbered_page

ROWS, RECENT_CHANGES = 50, 10
BELL = "M6 16V11a6 6 0 0 1 12 0v5l2 2H4zM10 21h4"

pages = Pages(
    MenuEntry(5, "Alarms", "/alarms", "viewer", BELL),
    MenuEntry(55, "Alarm journal", "/alarm-journal", "viewer", "M6 3h13v18H6zM10 8h5M10 12h5M4 8h2M4 16h2"),
)
add_editor(
    pages,
    "alarms",
    "engineer",
    Part("The alarm", "name id severity description enabled"),
    Part(
        "Its condition",
        "path operator threshold forMs hysteresis",
        "Bad quality neither raises nor clears it.",
    ),
    Part("When it is raised", "onRaise"),
    Part("When it clears", "onClear"),
    Part(
        "Reminders and failures",
        "*",
        "A reminder repeats the steps for a raise, until someone acknowledges it.",
    ),
    blank={"operator": ">"},
)


@pages.get("/alarms", "viewer")
async def list_alarms(call: Call) -> Any:
    standing = needing_attention(call.plant)
    return render(call, "alarms.html", **listing(call, "alarms"), standing=standing, shown=ROWS)


@pages.get("/alarms/{key}", "viewer")
async def show_alarm(call: Call) -> Any:
    runs = await call.plant.runs.newest(owner=f"alarm/{call['key']}", limit=RECENT_RUNS)
    entries = await journal.newest(call.plant, [call["key"][:100]], RECENT_CHANGES)
    item: dict[str, Any] = definition(call, "alarms")
    return render(call, "alarm.html", **item, runs=runs, entries=entries, why=await why(call, "alarms"))


@pages.get("/alarm-journal", "viewer")
async def show_journal(call: Call) -> Any:
    asked = call.query(JournalFilter)
    keys = {asked.alarm} if asked.alarm else set()
    if asked.alarm and asked.alarm not in call.plant.specs["alarms"]:
        keys = keys_called(call, "alarms", asked.alarm)
    entries = await journal.newest(call.plant, keys, ROWS + 1, asked.before)
    return render(call, "alarm_journal.html", **numbered_page("entries", entries, ROWS))
