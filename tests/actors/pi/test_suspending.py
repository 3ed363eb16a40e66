"""PI events while an actor on their way is suspended."""

from support import eventually
from support.pi import workflow


async def test_a_suspended_connection_loses_no_value(site):
    await site.start(workflow())
    api = site.plant.api
    for path in ("pi/historian/kiln", "trigger/follow/0"):
        await api("POST", f"/actors/{path}/suspend", status=409)
    assert (await api("GET", "/actors/pi/historian/kiln"))["receivers"]["paths"] == ["trigger/follow/0"]
    await api("POST", "/actors/device/historian/suspend")
    site.emit(1)
    await site.plant.advance(5)
    assert await site.plant.runs("follow") == []
    await api("POST", "/actors/device/historian/resume")
    [run] = await site.ended(1)
    assert run["detail"]["input"]["result"]["value"] == 1


async def test_events_that_would_come_again_cannot_be_skipped(site):
    await site.start(workflow())
    api, route = site.plant.api, "/actors/workflow/follow"
    await api("POST", f"{route}/suspend")
    site.emit(1, 2)
    await eventually(lambda: site.actors["workflow/follow"].mailbox.waiting)
    assert (
        "pause the workflow"
        in (await api("POST", f"{route}/resume", {"waiting": "skip"}, status=409))["error"]
    )
    await api("POST", "/workflows/follow/pause")
    await api("POST", f"{route}/resume", {"waiting": "skip"})
    await api("POST", "/workflows/follow/resume")
    await site.armed()
    site.emit(3)
    runs = await eventually(lambda: site.plant.runs("follow", outcome="succeeded"))
    assert [run["detail"]["input"]["result"]["value"] for run in runs] == [3]
