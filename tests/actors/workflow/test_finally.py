"""`finally` as a stored obligation, and the order of stopping."""

import asyncio

import pytest

from support import eventually, standin
from support.modbus import FaultyPlc
from support.service import Service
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
    plant_with,
    run,
    script,
    start,
    workflow,
)
from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable

CRASHED = "the service stopped unexpectedly during this run"
DOSE = workflow(OPEN, delay(10), on=ON_IN, last=CLOSE)


@pytest.mark.parametrize(
    ("step", "error"), [(log("fine"), None), ("{kind: stop}", None), ("{kind: fail, message: no}", "no")]
)
async def test_finally_runs_however_the_run_ends(plant, plc, step, error):
    await start(plant, workflow(OPEN, step, last=f"{CLOSE}, {{kind: reply, value: '{{{{ error }}}}'}}"))
    record = await run(plant)
    assert (plc.writes, record["error"], record["detail"]["value"]) == ([OPENED, CLOSED], error, error)


async def test_a_finally_that_is_refused_fails_the_run_and_is_not_owed(plant, plc):
    plc.write_error = Refusal("the device said no")
    await start(plant, workflow(last=CLOSE))
    assert (await run(plant))["error"] == "finally: the device said no"
    await plant.restart(crash=True)
    assert plc.writes == [CLOSED]


@pytest.mark.parametrize(
    "last",
    [
        CLOSE,
        CLOSE.replace("}", ", onError: continue}, {kind: stop}"),
        f"""{{kind: if, condition: "tag('Valve')", then: [{CLOSE}]}}""",
        script("if (tag('Valve')) writeTag('Valve', false)"),
        "{kind: runWorkflow, workflow: close}",
        "{kind: sendMessage, name: close, wait: true}",
    ],
)
@pytest.mark.parametrize("restart", [None, "stop", "crash"])
async def test_finally_is_owed_until_its_device_returns(plant, plc, last, restart):
    closer = workflow(CLOSE, name="close", on="{kind: messageReceived, name: close}")
    await start(plant, workflow(OPEN, delay(10), on=ON_IN, last=last), closer)
    await plant.write("In", 1)
    plc.go_offline()
    await plant.advance(60)
    if restart:
        await plant.restart(crash=restart == "crash")
    [owing] = await plant.runs("w")
    assert (owing["outcome"], owing["finallyOwed"]) == ("failed", True)
    assert "plc is offline" in (await plant.api("GET", "/workflows/w"))["owed"]
    assert "finally steps that are owed" in (await run(plant))["error"]

    await plant.write("In", 2)
    plc.go_online()
    await plant.advance(60)
    assert plc.writes == [OPENED, CLOSED] * 2
    assert await plant.outcomes("w") == ["failed", "skipped", "succeeded"]
    assert "finallyOwed" not in (await plant.runs("w"))[0]


async def test_a_device_that_stays_away_does_not_hold_up_one_that_returns(plant, plc):
    both = f"{CLOSE}, {{kind: write, path: Pump, value: false}}"
    plc.go_offline()
    standin.machines["other"].go_offline()
    await start(plant, workflow(last=both, more="onError: continue"))
    await run(plant)
    plc.go_online()
    await plant.advance(600)
    assert plc.writes == [CLOSED]


async def test_an_unconfirmed_write_in_finally_is_sent_again(plant, plc):
    plc.write_error = OutcomeUnknown("no answer")
    await start(plant, workflow(last=CLOSE))
    await run(plant)
    plc.write_error = None
    await plant.advance(600)
    assert plc.writes == [CLOSED, CLOSED]


@pytest.mark.parametrize("last", [CLOSE, "{kind: waitFor, path: In, threshold: 1}"])
async def test_a_person_can_give_up_a_finally_that_will_never_end(plant, plc, last):
    plc.go_offline()
    await start(plant, workflow(last=last))
    await begin(plant)
    path = f"/runs/{(await plant.runs('w'))[0]['id']}/cancel"
    assert "abandonFinally" in (await plant.api("POST", path, status=409))["error"]
    assert "given up by admin" in (await plant.api("POST", path, {"abandonFinally": True}))["error"]
    plc.go_online()
    await plant.restart(crash=True)
    assert (plc.writes, (await plant.api("GET", "/workflows/w"))["running"]) == ([], None)


@pytest.mark.parametrize("before", [[], [delay(1)]])
@pytest.mark.parametrize("afterwards", [None, plant_with(), plant_with(workflow())])
async def test_after_a_crash_finally_runs_as_it_was_and_with_the_runs_variables(
    plant, plc, before, afterwards
):
    choose = "{kind: set, variables: {valve: Valve}}"
    nested = f"{{kind: if, condition: true, then: [{choose}, {delay(10)}]}}"
    last = CLOSE.replace("Valve", "'{{ valve }}'") + ", " + log("{{ trigger.kind }} {{ value }} {{ error }}")
    await start(plant, workflow(*before, nested, on=ON_IN, last=last))
    await plant.write("In", 7)
    await plant.appliance.settle()
    await plant.advance(2)
    await plant.restart(afterwards, crash=True)
    await plant.advance(10)
    assert (plc.writes, await endings(plant)) == ([CLOSED], [CRASHED])
    assert await plant.logs("w") == [f"tagChange 7 {CRASHED}"]


async def test_the_obligation_is_on_disk_before_the_first_step(plant, plc, monkeypatch):
    await start(plant, DOSE)
    stored = asyncio.Event()
    with monkeypatch.context() as patch:
        patch.setattr(plant.appliance.plant.store, "commit", lambda _: stored.wait())
        await plant.write("In", 1)
        assert plc.writes == []
        stored.set()
        await plant.advance(0)
    assert plc.writes == [OPENED]


async def test_a_failing_disk_does_not_stop_the_run(plant, plc, monkeypatch):
    async def failing(_timeout_s):
        raise Unavailable("the disk is full")

    await start(plant, DOSE)
    with monkeypatch.context() as patch:
        patch.setattr(plant.appliance.plant.store, "commit", failing)
        await plant.write("In", 1)
        await plant.advance(10)
    assert plc.writes == [OPENED, CLOSED]
    assert "the disk is full" in (await plant.runs("w"))[0]["note"]


async def test_a_crash_leaves_no_record_running_and_no_id_is_used_again(plant):
    await start(
        plant,
        workflow(log("begun"), delay(10), on=ON_IN),
        workflow(log("{{ error }}"), name="told", on="{kind: runFailed}"),
        workflow(name="bye", on="{kind: shutdown}"),
    )
    await plant.write("In", 1)
    await plant.restart(crash=True)
    await plant.write("In", 1)
    assert await endings(plant) == [CRASHED, "running"]
    assert (await plant.logs("w"), await plant.logs("told")) == (["begun"] * 2, [CRASHED])
    assert await plant.runs("bye") == []


async def test_the_order_of_stopping(plant, plc):
    stuck = workflow(delay(99), name="stuck", on=ON_IN, last=f"{delay(3)}, {log('done')}")
    farewell = workflow("{kind: write, path: In, value: 9}", OPEN, name="bye", on="{kind: shutdown}")
    slow = workflow(delay(1.9), log("nearly"), delay(0.2), log("late"), name="slow", on="{kind: shutdown}")
    await start(plant, DOSE, stuck, farewell, slow)
    await plant.write("In", 1, 2, 3)
    await plant.stop()
    assert (plc.writes, plant.clock.monotonic()) == ([OPENED, CLOSED, OPENED], 4)

    await plant.start()
    cancelled, queued = await plant.runs("w")
    assert cancelled["error"] == "cancelled: the service was stopping"
    assert (queued["outcome"], queued["count"], queued["error"]) == ("skipped", 2, "the service was stopping")
    assert [each["startedAt"] for each in await plant.runs("bye")] == ["2027-01-04T08:00:02.000Z"]
    assert await endings(plant, "slow") == ["cut off: a shutdown chain has 2 s"]
    assert (await plant.logs("slow"), await plant.logs("stuck")) == (["nearly"], [])
    await plant.advance(3)
    assert await plant.logs("stuck") == ["done"]


async def test_a_stopping_service_takes_no_more_work(plant):
    await start(plant, workflow(delay(0.3), on="{kind: shutdown}"), real_time=True)
    client, appliance = await plant.client(), plant.appliance
    stopping = asyncio.ensure_future(appliance.__aexit__())
    await eventually(lambda: appliance.plant.stopping)
    for path, body in (("workflows/w/run", {}), ("messages", {"name": "m"}), ("workflows/w/pause", {})):
        assert (await client.post(f"/api/v1/{path}", json=body)).status == 503
    await stopping


async def test_after_kill_9_the_valve_is_closed_when_the_plc_comes_back(tmp_path):
    async def newest_run():
        return (await service.api("GET", "/runs?workflow=dose"))["runs"][0]

    async def is_done():
        return "finallyOwed" not in await newest_run()

    plc = FaultyPlc()
    await plc.start()
    dose = workflow(OPEN, delay(600), name="dose", on="{kind: messageReceived, name: dose}", last=CLOSE)
    plant_file = tmp_path / "plant.yaml"
    devices_and_tags = f"""
        devices: [{{name: plc, kind: modbus, host: 127.0.0.1, port: {plc.port}}}]
        tags: [{{path: Valve, device: plc, address: 00001, type: bool, writable: true}}]"""
    plant_file.write_text(f"{devices_and_tags}\n        workflows: [{dose}]")
    async with Service(plant_file, tmp_path / "data") as service:
        await eventually(lambda: len(plc.reads) > 1)
        await service.api("POST", "/messages", {"name": "dose"})
        await eventually(lambda: plc.get("00001"))
        await service.kill()
        await plc.stop()

        await service.start()
        record = await newest_run()
        assert (record["outcome"], record["error"], record["finallyOwed"]) == ("failed", CRASHED, True)
        assert plc.get("00001")
        async with plc:
            await eventually(is_done)
            assert not plc.get("00001")
