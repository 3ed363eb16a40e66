"""Suspending, resuming and restarting, through the routes."""

import pytest

from support import cron
from support.workflows import CLOSE, CLOSED, ON_IN, OPEN, OPENED, begin, delay, endings, log, start, workflow

COPY = "{kind: write, path: Out, value: '{{ value }}'}"
SUSPENDED = "workflow/w was suspended by admin"


async def act(plant, path, verb, status=None, **body):
    return await plant.api("POST", f"/actors/{path}/{verb}", body, status=status)


async def problems(plant):
    found = (await plant.api("GET", "/inspector"))["problems"]
    # These two go by real time, and a loaded machine brings them about.
    return [
        (each["code"], each["path"]) for each in found if each["code"] not in ("blockingLoop", "storeBehind")
    ]


@pytest.mark.parametrize("path", ["workflow/w", "trigger/w/0"])
async def test_old_events_run_only_if_someone_says_so(plant, path):
    await start(plant, workflow(COPY, log("{{ value }}"), on=ON_IN))
    assert (await act(plant, path, "suspend"))["state"] == "suspended"
    await plant.write("In", 1, 2)
    assert await problems(plant) == [("suspended", path)]
    waiting = (await plant.api("GET", f"/actors/{path}"))["waitingMessages"]
    assert [message["content"]["value"] for message in waiting] == [1, 2]
    assert '"skip"' in (await act(plant, path, "resume", 409))["error"]

    await act(plant, path, "resume", waiting="skip")
    [skipped] = await plant.runs("w")
    assert (skipped["count"], skipped["error"]) == (2, f"{path} was suspended by admin")
    assert (plant.value("Out"), await problems(plant)) == (0, [])

    await plant.write("In", 3)
    await act(plant, path, "suspend")
    await plant.write("In", 4, 5)
    await act(plant, path, "resume", waiting="handle")
    assert await plant.logs("w") == ["3", "4", "5"]


async def test_a_triggers_timer_goes_on_after_its_event_was_skipped(plant):
    await start(plant, workflow(log("stale"), on="{kind: tagStale, path: In, forMs: 1000}"))
    await act(plant, "trigger/w/0", "suspend")
    await plant.advance(5)
    await act(plant, "trigger/w/0", "resume", waiting="skip")
    await plant.write("In", 1)
    await plant.advance(2)
    assert await plant.outcomes("w") == ["skipped", "succeeded"]


async def test_actions_and_refusals_are_audited(plant):
    await start(plant, workflow(COPY, on=ON_IN))
    for verb in ("suspend", "resume", "restart"):
        await act(plant, "workflow/w", verb)
    assert "frozen value" in (await act(plant, "tag/In", "suspend", 409))["error"]
    await act(plant, "tag/Nothing", "restart", 404)
    entries = (await plant.appliance.plant.audit.newest())[::-1]
    assert [(each["who"], each["action"], each["target"], each["result"]) for each in entries] == [
        ("admin", "actor.suspend", "workflow/w", "succeeded"),
        ("admin", "actor.resume", "workflow/w", "succeeded"),
        ("admin", "actor.restart", "workflow/w", "succeeded"),
        ("admin", "actor.suspend", "tag/In", "failed"),
    ]


async def test_a_suspended_workflow_still_cancels_its_run_and_closes_its_valve(plant, plc):
    guarded = "{kind: tagChange, path: In2, while: {path: In2, operator: '>', threshold: 0}}"
    await start(plant, workflow(OPEN, delay(600), on=guarded, last=CLOSE))
    await plant.write("In2", 1)
    await act(plant, "workflow/w", "suspend")
    await plant.write("In2", 0)
    assert plc.writes == [OPENED, CLOSED]
    assert await plant.outcomes("w") == ["failed"]


async def test_a_suspended_workflow_starts_nothing_from_its_queue(plant):
    await start(plant, workflow(delay(1), COPY, on=ON_IN))
    await plant.write("In", 1, 2)
    await act(plant, "workflow/w", "suspend")
    await plant.advance(10)
    assert plant.value("Out") == 1
    await act(plant, "workflow/w", "resume", waiting="skip")
    await plant.write("In", 3)
    await plant.advance(1)
    assert await endings(plant) == ["succeeded", SUSPENDED, "succeeded"]


async def test_nothing_runs_later_for_a_caller_that_was_told_it_did_not(plant):
    call = "{kind: runWorkflow, workflow: w, timeoutMs: 1000}"
    await start(plant, workflow(log("ran")), workflow(call, name="caller", on=ON_IN))
    await act(plant, "workflow/w", "suspend")
    assert (await (await begin(plant)))["error"] == "the workflow was suspended by admin"
    await plant.write("In", 1)
    await plant.advance(2)
    await act(plant, "workflow/w", "resume")
    assert (await plant.outcomes("caller"), await plant.logs("w")) == (["failed"], [])


async def test_a_suspended_device_is_offline_and_gets_what_is_owed_when_resumed(plant, plc):
    plc.set("Temp", 20.0)
    await start(plant, workflow(OPEN, delay(1), on=ON_IN, last=CLOSE))
    await plant.write("In", 1)
    await act(plant, "device/plc", "suspend")
    plc.set("Temp", 21.0)
    await plant.advance(60)
    tag = await plant.api("GET", "/tags/Temp")
    assert (tag["quality"], tag["value"]) == ("bad", 20.0) and "suspended by admin" in tag["reason"]
    refused = await plant.api("PUT", "/tags/Valve/value", {"value": True}, status=503)
    assert "suspended by admin" in refused["error"]
    assert await problems(plant) == [("suspended", "device/plc"), ("finallyOwed", "workflow/w")]

    await act(plant, "workflow/w", "suspend")
    await act(plant, "device/plc", "resume")
    assert (plc.writes, plc.connections) == ([OPENED, CLOSED], 2)
    assert plant.appliance.read("Temp")[:2] == (21.0, "good")


async def test_a_stop_ends_suspensions_so_that_finally_and_shutdown_chains_run(plant, plc):
    await start(
        plant,
        workflow(OPEN, delay(600), on=ON_IN, last=CLOSE),
        workflow(log("bye"), name="last", on="{kind: shutdown}"),
    )
    await plant.write("In", 1)
    for path in ("workflow/w", "device/plc", "workflow/last", "trigger/last/0"):
        await act(plant, path, "suspend")
    await plant.write("In", 2)
    await plant.stop()
    assert plc.writes == [OPENED, CLOSED]
    await plant.start()
    assert await endings(plant) == ["cancelled: the service was stopping", SUSPENDED]
    assert (await plant.logs("last"), await problems(plant)) == (["bye"], [])


async def test_deleting_a_suspended_workflow_leaves_nothing_behind(plant):
    await start(plant)
    await plant.api("POST", "/workflows", {"name": "w", "triggers": [{"kind": "tagChange", "path": "In"}]})
    await act(plant, "workflow/w", "suspend")
    await plant.write("In", 1)
    await plant.api("DELETE", "/workflows/w")
    await plant.api("GET", "/actors/workflow/w", status=404)
    assert (await plant.outcomes("w"), await problems(plant)) == (["skipped"], [])


async def test_restarting_a_stuck_workflow_ends_its_run_and_carries_out_finally(plant, plc):
    await start(plant, workflow(OPEN, delay(600), on=ON_IN, last=CLOSE))
    await plant.write("In", 1, 2)
    await act(plant, "workflow/w", "restart")
    await plant.advance(1)
    assert plc.writes == [OPENED, CLOSED]
    assert await endings(plant) == ["cancelled: it was restarted by admin", "it was restarted by admin"]
    actor = await plant.api("GET", "/actors/workflow/w")
    assert (actor["state"], actor["restarts"], await problems(plant)) == ("running", 1, [])


async def test_every_actor_works_after_a_restart(plant, plc):
    listener = workflow(log("heard"), name="ear", on="{kind: messageReceived, name: m}")
    await start(plant, workflow(OPEN, "{kind: sendMessage, name: m}", on=ON_IN), listener)
    for actor in (await plant.api("GET", "/actors"))["actors"]:
        await act(plant, actor["path"], "restart")
    assert (await plant.api("GET", "/devices/plc"))["reason"] == "it was restarted by admin"
    await plant.advance(1)
    await plant.write("In", 1)
    assert (plc.writes, plc.connections, await plant.logs("ear")) == ([OPENED], 2, ["heard"])


async def test_a_suspended_job_records_what_it_missed_and_can_be_run_by_hand(plant):
    await cron.start_with(plant, cron.job("*/10 * * * *"))
    await act(plant, "cron/zero", "suspend")
    await plant.advance(1500)
    assert (await plant.api("POST", "/cron/jobs/zero/run"))["outcome"] == "succeeded"
    await act(plant, "cron/zero", "resume")
    await plant.advance(300)
    assert await cron.history(plant) == [
        ("succeeded", "manual", None),
        ("missed", "schedule", "08:20"),
        ("succeeded", "schedule", "08:30"),
    ]


async def test_restarting_a_job_cancels_its_run_and_keeps_its_schedule(plant):
    await cron.start_with(plant, cron.job("*/10 * * * *", cron.SLOW))
    await plant.advance(600)
    await act(plant, "cron/zero", "restart")
    await plant.advance(800)
    errors = [run["error"] for run in await plant.runs(job="zero")]
    assert errors == ["cancelled: it was restarted by admin", None]
