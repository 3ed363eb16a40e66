"""What is a gap, how it is filled, and what is recorded when it is not."""

import math

import pytest

from support import eventually, standin
from support.pi import HOUR, KILN, NOTE, workflow
from tagwright.drivers.pi.values import timestamp_of


async def missed(site):
    return await site.plant.runs("follow", outcome="missed")


@pytest.mark.parametrize("how", ["expired", "invalid", "updated", "removed", "restart", "lost reply"])
async def test_a_dead_subscription_is_renewed_and_its_gap_filled(site, how):
    site.emit("before")
    await site.start(workflow())
    site.emit(1)
    await site.shows([1])
    if how == "restart":
        await site.server.stop()
        await site.offline_reason()
    elif how == "lost reply":
        site.server.quirks.replays_markers = False
        site.server.fail("lost", route="poll")
    else:
        site.server.end_subscriptions(how)
    site.emit(2)
    site.emit("compressed away", archived=False)
    site.emit(3)
    if how == "restart":
        await site.server.start()
    await site.ended(3)
    site.emit(4)

    assert await site.seen(4) == [(1, False), (2, True), (3, True), (4, False)]
    assert not await missed(site)


async def test_an_attribute_that_is_made_anew_is_found_again(site):
    await site.start(workflow())
    site.server.add(KILN)
    site.emit(1)
    await site.shows(backfilled=[1])


async def test_our_own_restart_is_a_gap_even_before_any_event(site):
    site.emit("old", "older twin", at=site.server.now_ticks() - 100 * HOUR)
    await site.start(workflow())
    await site.shows([])
    await site.plant.stop()
    site.emit(1, 2)
    await site.start()
    await site.shows(backfilled=[1, 2])
    assert not await missed(site)


async def test_a_time_that_repeats_across_the_seam_and_over_several_pages(site):
    await site.start(workflow())
    at = site.server.now_ticks() + 1
    site.emit(0, 0, at=at)
    await site.shows([0, 0])
    await site.plant.stop()
    site.emit(0, *range(1, 1500), at=at)
    await site.start()
    await site.ended(1502)
    site.emit("live", at=at)
    assert [value for value, _ in await site.seen(1503)] == [0, 0, *range(1500), "live"]


async def test_events_during_a_slow_backfill_come_once_and_live(site):
    gate = {"kind": "waitFor", "path": "Go", "threshold": 1, "timeoutMs": 3_600_000}
    await site.start(workflow(steps=[gate]), tags=[{"path": "Go", "type": "int", "initial": 0}])
    await site.plant.stop()
    site.emit(*range(1200))
    await site.start()
    await eventually(lambda: site.plant.outcomes("follow"))
    site.emit("a")
    site.emit("b", archived=False)
    site.emit("c")
    await site.polls()
    await site.plant.write("Go", 1)
    await site.shows(["a", "b", "c"], backfilled=range(1200))


@pytest.mark.parametrize("remembered", [200, 100_000])
async def test_what_is_inserted_during_a_backfill_comes_once(site, monkeypatch, remembered):
    monkeypatch.setattr("tagwright.actors.pi.follower.SEAM_VALUES", remembered)
    monkeypatch.setattr("tagwright.actors.pi.follower.PAGE_VALUES", 100)
    gate = {"kind": "waitFor", "path": "Go", "threshold": 1, "timeoutMs": 3_600_000}
    first = site.server.now_ticks() - HOUR
    site.emit("start", at=first - 2)
    await site.start(workflow(steps=[gate]), tags=[{"path": "Go", "type": "int", "initial": 0}])
    await site.plant.stop()
    for number in range(500):
        site.emit(number, at=first + 2 * number)
    await site.start()
    await eventually(lambda: site.plant.outcomes("follow"))
    site.emit("live")
    site.emit("in a page that was read", at=first + 21)
    site.emit("ahead", at=first + 299)
    await site.polls()
    await site.plant.write("Go", 1)
    await site.shows(["live", "in a page that was read"], backfilled=[*range(150), "ahead", *range(150, 500)])


@pytest.mark.parametrize("replayed", [False, True])
@pytest.mark.parametrize("gap", [False, True], ids=["first subscription", "after a gap"])
async def test_an_equal_value_of_the_same_time_is_not_taken_for_a_repeat(site, gap, replayed):
    site.server.quirks.first_poll_has_value = replayed
    at = site.server.now_ticks()
    site.emit(7, at=at)
    await site.start(workflow())
    if gap:
        await site.polls()  # A replay that is still being looked up would stand for the next value.
        site.server.end_subscriptions()
        site.emit(7, at=at)
        await site.shows(backfilled=[7])
    site.emit(7, 7, at=at)
    await site.shows([7, 7], backfilled=[7] * gap)


@pytest.mark.parametrize("old", [3, 1500])
@pytest.mark.parametrize("skew_s", [0, -1.7e9], ids=["", "our clock says 1973"])
async def test_what_is_older_than_backfill_hours_is_missed(site, old, skew_s):
    now = site.server.now_ticks()
    site.emit("start", at=now - 9 * HOUR)
    await site.start(workflow(backfillHours=2))
    await site.plant.stop()
    for number in range(old):
        site.emit("old", at=now - 5 * HOUR + number)
    site.emit(1, at=now - HOUR)
    site.plant.clock.skew_s = skew_s
    await site.start()

    await site.shows(backfilled=[1])
    [record] = await missed(site)
    assert record["missedFrom"] == timestamp_of(now - 5 * HOUR)
    assert record["missedCount"] == (3 if old == 3 else None)
    assert "older than backfillHours, 2" in record["error"]


@pytest.mark.parametrize("count", [2, 1500])
async def test_with_backfill_off_a_gap_is_missed_once(site, count):
    now = site.server.now_ticks()
    site.emit("start", at=now - 2 * HOUR)
    await site.start(workflow(backfillHours=0))
    await site.plant.stop()
    site.emit(*range(count), at=now - HOUR)
    await site.start()
    await eventually(lambda: missed(site))
    await site.plant.stop()
    await site.start()
    await site.polls()
    site.emit("live")

    await site.shows(["live"])
    [record] = await missed(site)
    assert "backfillHours is 0" in record["error"]


@pytest.mark.parametrize(
    ("status", "times", "filled"), [(500, 3, True), (403, math.inf, False), (500, 9, False)]
)
async def test_an_archive_that_fails(site, monkeypatch, status, times, filled):
    monkeypatch.setattr("tagwright.actors.pi.backfill.RETRY_PAUSES_S", (0.1,) * 8)
    await site.start(workflow())
    site.server.fail(status, times, route="recorded")
    site.server.end_subscriptions()
    site.emit(1)
    await eventually(lambda: site.plant.outcomes("follow"))
    site.emit(2)

    await site.shows([2], backfilled=[1] if filled else [])
    assert [f"PI answered {status}" in record["error"] for record in await missed(site)] == [True] * (
        not filled
    )


@pytest.mark.parametrize("shared", [False, True], ids=["alone", "while another keeps the stream"])
async def test_time_spent_paused_is_no_gap(site, shared):
    streams = [{"name": "kiln", "piPath": KILN, "pollSeconds": 5}]
    await site.start(workflow(), workflow("other", enabled=shared), streams=streams)
    await site.plant.api("POST", "/workflows/follow/pause")
    site.emit("paused")
    await site.plant.api("POST", "/workflows/follow/resume")
    await site.armed()
    site.emit(1)
    await site.shows([1])
    assert not await missed(site)
    if shared:
        await site.shows(["paused", 1], name="other")


async def test_a_pause_that_lasts_through_a_restart_is_no_gap(site):
    await site.start(workflow(steps=[{"kind": "delay", "ms": 2000}]))
    site.emit(1)
    await eventually(lambda: site.plant.outcomes("follow"))
    await site.plant.api("POST", "/workflows/follow/pause")
    await eventually(lambda: site.plant.outcomes("follow", outcome="succeeded"))
    await site.plant.stop()
    site.emit("paused")
    await site.start()
    await site.plant.api("POST", "/workflows/follow/resume")
    await site.armed()
    await site.shows([1])


async def test_changing_a_workflow_loses_nothing_and_repeats_no_finished_run(site):
    closing = [{"kind": "write", "path": "Closing", "value": True}, {"kind": "delay", "ms": 10_000}]
    definition = workflow() | {"finally": closing}
    await site.start(tags=[{"path": "Closing", "type": "bool"}])
    await site.plant.api("POST", "/workflows", definition)
    await site.armed()
    site.emit(1, 2, 3)
    await eventually(lambda: site.plant.value("Closing"))
    changed = workflow()
    changed["triggers"].insert(0, {"kind": "manual"})
    await site.plant.api("PUT", "/workflows/follow", changed)
    assert [value for value, _ in await site.seen(3)] == [1, 2, 3]


@pytest.mark.parametrize("crash", [False, True])
async def test_an_event_whose_run_was_cut_off_comes_again(site, crash):
    gate = {"kind": "waitFor", "path": "Go", "operator": ">=", "threshold": 1, "timeoutMs": 3_600_000}
    hold = {"kind": "if", "condition": "{{ $trigger.result.value == 2 }}", "then": [gate]}
    await site.start(workflow(steps=[hold, NOTE]), tags=[{"path": "Go", "type": "int", "initial": 0}])
    site.emit(1, 2, 3)
    await eventually(lambda: site.plant.outcomes("follow", outcome="running"))
    await site.plant.restart(crash=crash)
    await site.plant.write("Go", 1)

    assert await site.seen(3) == [(1, False), (2, True), (3, True)]
    assert await site.plant.outcomes("follow") == ["succeeded", "failed", "succeeded", "succeeded"]


@pytest.mark.parametrize("allowed", [False, True])
async def test_old_data_moves_no_machine_unless_the_trigger_says_so(site, allowed):
    value = "{{ $trigger.result.value }}"
    steps = [
        {"kind": "write", "path": "Valve", "value": value},
        {"kind": "piWrite", "connection": "historian", "piPath": site.streams["flow"], "value": value},
        {"kind": "write", "path": "Last", "value": value},
    ]
    relay = {
        "name": "relay",
        "triggers": [{"kind": "tagChange", "path": "Last"}],
        "steps": [{"kind": "write", "path": "Fan", "value": "{{ value }}"}],
    }
    tags = [{"path": path, "device": "plc", "writable": True} for path in ("Valve", "Fan")]
    await site.start(
        workflow(steps=steps, backfillWrites=allowed),
        relay,
        tags=[*tags, {"path": "Last", "type": "int"}],
        devices=[{"name": "plc", "kind": "standIn"}],
        writable=True,
    )
    site.server.end_subscriptions()
    site.emit(1)
    [run] = await site.ended(1)
    site.emit(2)
    await site.ended(2)

    sent = [1, 2] if allowed else [2]
    assert standin.machines["plc"].writes == [(path, each) for each in sent for path in ("Valve", "Fan")]
    assert site.server.values(site.streams["flow"]) == sent
    assert [write["applied"] for write in run["detail"]["writes"]] == [allowed, allowed, True]
    assert allowed or all("withheld" in write["error"] for write in run["detail"]["writes"][:2])


@pytest.mark.parametrize("what", ["workflow", "trigger", "removed"])
async def test_time_spent_disabled_in_the_plant_file_is_no_gap(site, what):
    await site.start(workflow())
    idle = workflow(enabled=what != "workflow")
    idle["triggers"][0]["enabled"] = what != "trigger"
    await site.plant.restart(site.text() if what == "removed" else site.text(idle))
    site.emit("disabled")
    await site.plant.restart(site.text(workflow()))
    await site.armed()
    site.emit(1)
    await site.shows([1])
