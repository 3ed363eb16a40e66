import re

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from support import eventually
from support.workflows import ON_IN, endings, log, run, save, start, workflow
from tagwright.actors import Invalid

FAIL = "{kind: fail, message: broken}"


async def test_machine_triggers_fire_on_every_change_and_once_for_an_unreachable_device(plant, plc):
    plc.go_offline()
    triggers = "{kind: machineOnline, device: plc}, {kind: machineOffline, device: plc}"
    await start(plant, workflow(log("{{ trigger.kind }} {{ device }} {{ reason }}"), on=triggers))
    for change in (plc.go_offline, plc.go_online, plc.go_offline, plc.go_online):
        change()
        await plant.advance(60)
    assert await plant.logs("w") == [
        "machineOffline plc no answer",
        "machineOnline plc null",
        "machineOffline plc the connection was lost",
        "machineOnline plc null",
    ]


async def test_startup_fires_once_for_each_start_and_never_on_a_save_or_resume(plant):
    await start(plant, *(workflow(name=name, on="{kind: startup}") for name in ("w", "second")))
    await plant.advance(0.099)
    assert await plant.runs() == []
    await plant.advance(0.001)
    await save(plant, workflow(name="saved", on="{kind: startup}"))
    for path in ("w/pause", "w/resume", "second/pause"):
        await plant.api("POST", f"/workflows/{path}")
    await plant.advance(60)
    await plant.restart()
    await plant.advance(60)
    assert [len(await plant.runs(name)) for name in ("w", "second", "saved")] == [2, 1, 1]


@pytest.mark.parametrize(("online_after_s", "earliest_s", "latest_s"), [(3, 3, 8), (100, 20, 20)])
async def test_startup_waits_for_devices_but_not_for_ever(plant, plc, online_after_s, earliest_s, latest_s):
    plc.go_offline()
    plc.set("Temp", 5)
    await plant.start("""
        devices: [{name: plc, kind: standIn}]
        tags: [{path: Temp, device: plc, address: temp}]
        workflows: [{name: w, triggers: [{kind: startup, waitForDevicesMs: 20000}]}]
    """)
    await plant.advance(online_after_s)
    plc.go_online()
    await plant.advance(60)
    [record] = await plant.runs("w")
    assert earliest_s <= float(record["startedAt"][17:-1]) <= latest_s


async def test_a_bad_reading_is_no_first_value(plant, plc):
    plc.set("Temp", None, "bad")
    plc.set("Flow", 1)
    await plant.start("""
        devices: [{name: plc, kind: standIn}]
        tags: [{path: Temp, device: plc}, {path: Flow, device: plc}]
        workflows: [{name: w, triggers: [{kind: startup, waitForDevicesMs: 20000}]}]
    """)
    await plant.advance(5)
    assert await plant.runs("w") == []
    plc.set("Temp", 20)
    await plant.advance(1)
    assert await plant.outcomes("w") == ["succeeded"]


async def test_manual_called_and_disabled_triggers_never_fire(plant):
    triggers = "{kind: manual}, {kind: calledByWorkflow}, {kind: tagChange, path: In, enabled: false}"
    await start(plant, workflow(on=triggers))
    await plant.write("In", 1)
    await plant.advance(3600)
    assert await plant.runs() == []
    assert "trigger/w/2" not in plant.appliance.plant.supervisor.actors


async def test_run_failed_hears_of_others_that_it_names_or_of_all(plant):
    shown = log("{{ workflow }} {{ runId }} {{ error }}")
    await start(
        plant,
        workflow(FAIL, name="Oven hot"),
        workflow(FAIL, name="b"),
        workflow(name="fine"),
        workflow(shown, name="all", on="{kind: runFailed}"),
        workflow(shown, name="some", on="{kind: runFailed, of: [Oven hot]}"),
    )
    first, second, _ = [(await run(plant, name))["id"] for name in ("oven-hot", "b", "fine")]
    assert await plant.logs("all") == [f"oven-hot {first} broken", f"b {second} broken"]
    assert await plant.logs("some") == [f"oven-hot {first} broken"]


async def test_notifiers_that_fail_do_not_set_each_other_off_for_ever(plant):
    notifiers = [workflow(FAIL, name=name, on="{kind: runFailed}") for name in "abc"]
    await start(plant, workflow(FAIL, on=ON_IN), *notifiers)
    await plant.write("In", 1)
    assert await endings(plant, "a") == ["broken"] * 5


@pytest.mark.parametrize(
    ("fire_on", "logs"),
    [("any", "false down true up"), ("connected", "true up"), ("disconnected", "false down")],
)
async def test_network_event_fires_when_two_checks_in_a_row_differ(plant, fire_on, logs):
    statuses, methods = [200, 404, 500, 503, 499], []

    async def answer(request):
        methods.append(request.method)
        return web.Response(status=statuses.pop(0) if statuses else 200)

    async with RawTestServer(answer) as server:
        branches = f"connected: [{log('up')}], disconnected: [{log('down')}]"
        checks = f"url: '{server.make_url('/')}', intervalMs: 5, fireOn: {fire_on}"
        trigger = f"{{kind: networkEvent, {checks}, {branches}}}"
        await start(plant, workflow(log("{{ connected }}"), on=trigger), real_time=True)
        await eventually(lambda: len(methods) > 7)
        assert await plant.logs("w") == logs.split()
        assert set(methods) == {"HEAD"}
        assert (await run(plant))["detail"]["logs"] == ["true"]
        assert (await run(plant, trigger=0))["detail"]["logs"] == ["true", "up"]


@pytest.mark.parametrize(
    ("trigger", "problem"),
    [
        ("", "No trigger node found in workflow"),
        ("{kind: tagValue}", "name the tag"),
        ("{kind: tagEdge, path: Inn}", 'there is no tag "Inn"'),
        ("{kind: manual, while: {path: Inn}}", 'there is no tag "Inn"'),
        ("{kind: machineOnline, device: nope}", 'there is no device "nope"'),
        ("{kind: messageReceived, name: ' '}", "give the name of the message"),
        ("{kind: networkEvent}", "a URL begins with"),
    ],
)
async def test_a_trigger_that_could_never_fire_is_refused_except_in_a_draft(plant, trigger, problem):
    with pytest.raises(Invalid, match=re.escape(problem)):
        await start(plant, workflow(on=trigger))
    await start(plant, workflow(on=trigger, last=log("tidy"), more="enabled: false"))
    assert problem in (await plant.api("POST", "/workflows/w/resume", status=400))["error"]
    error = (await run(plant))["error"]
    assert trigger or error == problem
    if trigger:
        assert "internal" not in ((await run(plant, trigger=0))["error"] or "")
