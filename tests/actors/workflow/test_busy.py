"""What an event does while its workflow waits, and cancelling."""

import pytest

from support.workflows import (
    CLOSE,
    CLOSED,
    ON_IN,
    OPEN,
    OPENED,
    begin,
    delay,
    endings,
    log,
    run,
    start,
    workflow,
)

VALUE = log("{{ value }}")


def writes(*values):
    """They all reach their triggers in one turn of the dispatcher."""
    return ", ".join(f"{{kind: write, path: In, value: {value}}}" for value in values)


@pytest.mark.parametrize(
    ("trigger", "done", "skipped", "failed"),
    [
        ("kind: tagValue, operator: '>'", "1", 3, 0),
        ("kind: tagChange", "1 2 3 4", 0, 0),
        ("kind: tagChange, whenBusy: skip", "1", 3, 0),
        ("kind: tagChange, queueLimit: 1", "1 2", 2, 0),
        ("kind: tagChange, whenBusy: latest", "1 4", 2, 0),
        ("kind: tagChange, whenBusy: restart", "4", 0, 3),
    ],
)
@pytest.mark.parametrize("last", ["", CLOSE])
async def test_when_busy(plant, trigger, done, skipped, failed, last):
    await start(plant, workflow(delay(1), VALUE, on=f"{{{trigger}, path: In}}", last=last))
    await plant.write("In", 1, 2, 3, 4)
    await plant.advance(10)
    assert await plant.logs("w") == done.split()
    assert [each["count"] for each in await plant.runs("w", outcome="skipped")] == [skipped] * bool(skipped)
    assert [each["error"] for each in await plant.runs("w", outcome="failed")] == [
        "cancelled: a newer event replaced this run"
    ] * failed


@pytest.mark.parametrize(
    ("step", "last"), [(VALUE, ""), (VALUE, VALUE), ("{kind: forEach, items: '{{ range(1200) }}'}", "")]
)
async def test_a_run_that_never_waits_causes_no_skip(plant, step, last):
    burst = workflow(writes(*[0] * 20), name="burst")
    await start(plant, workflow(step, on="{kind: tagValue, path: In}", last=last), burst)
    await run(plant, "burst")
    assert await plant.outcomes("w") == ["succeeded"] * 20


@pytest.mark.parametrize(("when_busy", "done"), [("skip", ["1"]), ("latest", ["1", "3"]), ("restart", ["3"])])
async def test_events_that_arrive_between_two_runs_meet_the_second(plant, when_busy, done):
    first = f"{{kind: tagChange, path: In2, steps: [{delay(1)}, {writes(1, 2, 3)}]}}"
    second = f"{{kind: tagChange, path: In, whenBusy: {when_busy}}}"
    await start(plant, workflow(delay(1), VALUE, on=f"{first}, {second}"))
    await plant.write("In2", 1)
    await plant.advance(10)
    assert await plant.logs("w") == done


async def test_a_flood_is_bounded_counted_and_recovered_from(plant):
    flood = (
        "{kind: forEach, items: '{{ range(5000) }}', steps: [{kind: write, path: In, value: '{{ item }}'}]}"
    )
    await start(plant, workflow(delay(0.001), on=ON_IN), workflow(flood, name="flood"))
    await run(plant, "flood")
    assert (await plant.api("GET", "/workflows/w"))["queued"] == 1000
    [skip] = await plant.runs("w", outcome="skipped")
    assert (skip["count"], skip["error"]) == (3999, "the workflow was busy and its queue was full, at 1,000")
    await plant.advance(2)
    await plant.write("In", 1)
    await plant.advance(1)
    assert len(await plant.runs("w", outcome="succeeded")) == 1002


async def test_run_now_on_a_busy_workflow_is_skipped(plant):
    await start(plant, workflow(delay(5), on=ON_IN))
    await plant.write("In", 1)
    [running] = await plant.runs("w")
    skipped = await run(plant)
    assert (skipped["outcome"], skipped["count"]) == ("skipped", 1)
    assert skipped["error"] == f"the workflow was busy with its run {running['id']}"


async def test_run_now_answers_after_a_minute_with_the_run_still_going(plant):
    await start(plant, workflow(delay(100)))
    assert (await run(plant))["outcome"] == "running"
    await plant.advance(40)
    assert await plant.outcomes("w") == ["succeeded"]


@pytest.mark.parametrize("withdrawal", [(0,), (None, "bad")])
async def test_while_cancels_the_run_and_refuses_those_that_have_queued(plant, plc, withdrawal):
    plc.set("Temp", 1)
    trigger = "{kind: tagChange, path: In, while: {path: Temp, operator: '>'}}"
    await start(plant, workflow(OPEN, delay(5), log("late"), on=trigger, last=CLOSE))
    await plant.write("In", 1, 2)
    plc.set("Temp", 2)
    assert await plant.outcomes("w") == ["running"]
    plc.set("Temp", *withdrawal)
    assert await endings(plant) == ["cancelled: Temp > 0 no longer holds"] * 2
    assert (plc.writes, await plant.logs("w")) == ([OPENED, CLOSED, CLOSED], [])


async def test_while_notices_what_happened_before_the_first_wait(plant):
    withdraw = "{kind: write, path: In2, value: 1}"
    await start(plant, workflow(withdraw, delay(5), on="{kind: tagChange, path: In, while: {path: In2}}"))
    await plant.write("In", 1)
    assert await endings(plant) == ["cancelled: In2 = 0 no longer holds"]


@pytest.mark.parametrize(
    "wait",
    [
        delay(5),
        "{kind: waitFor, path: In, threshold: 1}",
        f"{{kind: parallel, branches: [[{delay(5)}, {log('late')}], [{delay(6)}]]}}",
        "{kind: write, path: Out, value: 101, retry: {times: 9}}",
        "{kind: runWorkflow, workflow: slow}",
        "{kind: sendMessage, name: slow, wait: true}",
    ],
)
async def test_a_run_can_be_cancelled_wherever_it_waits(plant, wait):
    await start(
        plant,
        workflow(wait, log("late"), last=log("{{ error }}"), more="onError: continue"),
        workflow(delay(5), name="slow", on="{kind: messageReceived, name: slow}"),
    )
    await begin(plant)
    [running] = await plant.runs("w")
    record = await plant.api("POST", f"/runs/{running['id']}/cancel")
    assert (record["outcome"], record["error"]) == ("failed", "cancelled by admin")
    await plant.advance(60)
    assert await plant.logs("w") == ["cancelled by admin"]
