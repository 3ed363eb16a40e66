"""The first page: how the plant is doing."""

import heapq
from datetime import datetime
from typing import Any

from tagwright.actors.alarm.section import needing_attention
from tagwright.actors.mesh.actor import Mesh
from tagwright.actors.outbox.outbox import Outbox
from tagwright.api.changes import status_of
from tagwright.api.console.activity import Activity
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.console.pages.jobs import due_next
from tagwright.api.web import Call

SHOWN = 8
SPANS = {"hour": (60, 1), "day": (48, 30)}

pages = Pages(MenuEntry(0, "Overview", "/", "viewer", "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z"))


@pages.get("/", "viewer")
async def overview(call: Call) -> Any:
    plant, activity = call.plant, call.plant.service(Activity)
    span = "day" if call.request.query.get("span") == "day" else "hour"
    bars = [
        (f"{datetime.fromtimestamp(began, plant.zone):%H:%M}", counts)
        for began, counts in (await activity.spans(*SPANS[span])).items()
    ]
    devices = plant.devices.values()
    return render(
        call,
        "overview.html",
        status=status_of(plant),
        online=sum(bool(device.online) for device in devices),
        devices=heapq.nsmallest(SHOWN, devices, key=lambda device: (bool(device.online), device.spec.name)),
        bad_tags=len([None for tag in plant.tags.values() if tag.sample[1] == "bad"]),
        day=await activity.last_day(),
        span=span,
        bars=bars,
        top=_round_up(max(max(counts.runs, counts.failed) for _, counts in bars)),
        failing=await activity.failing(SHOWN),
        standing=needing_attention(plant),
        shown=SHOWN,
        held_up=plant.service(Outbox).held_up()[:SHOWN],
        out_of_reach=_out_of_reach(call)[:SHOWN],
        stuck=_stuck(call)[:SHOWN],
        due=due_next(call, 3),
        runs=await plant.runs.newest(limit=SHOWN),
    )


def _round_up(count: int) -> int:
    """The top of the chart's axis, whose half is a round number too."""
    scale: int = 10 ** (len(str(count)) - 1)
    return next(step * scale for step in (2, 4, 6, 8, 10) if step * scale >= count)


def _out_of_reach(call: Call) -> list[tuple[str, str]]:
    """Name and why: the mesh as a whole, or else each paired appliance that does not answer."""
    if call.plant.settings.mesh is None:
        return []
    mesh = call.plant.service(Mesh)
    if mesh.reason is not None:
        return [("Paired appliances", mesh.reason)]
    peers = (peer.describe() for peer in mesh.peers.values())
    return [(peer["name"], peer["reason"]) for peer in peers if not peer["online"]]


def _stuck(call: Call) -> list[tuple[str, str, str]]:
    """Section, key and why: definitions that cannot run, and workflows that owe their `finally`."""
    stuck = [
        (section, key, f"it does not run: {entry.problem}")
        for section, entries in call.appliance.definitions.entries.items()
        if len(entries) != len(call.plant.specs[section])
        for key, entry in entries.items()
        if entry.problem
    ]
    for path, workflow in call.plant.workflows.items():
        if workflow.waiting and (why := workflow.waiting.owed_because):
            stuck.append(("workflows", path.partition("/")[2], f"its finally steps are still owed: {why}"))
    return stuck
