import asyncio

import pytest
import yaml

from support import standin
from support.alarms import SAY, alarm, changes, create, plant_with, said, state
from support.workflows import OPEN, OPENED, delay, log, workflow
from tagwright.actors.alarm.notices import MAX_OWED
from tagwright.actors.plant.problems import Invalid

EVERY_MINUTE = "remindEveryMs: 60000"
either_stop = pytest.mark.parametrize("crash", [False, True])


@pytest.fixture(autouse=True)
def cold(plc):
    plc.set("Valve", False)
    plc.set("Temp", 0)


async def test_it_raises_once_and_clears_past_the_hysteresis(plant):
    await plant.start(plant_with(alarm("hysteresis: 2")))
    assert await state(plant) == (False, True)
    await plant.write("In", 11, 12, 9, 13)
    assert await state(plant) == (True, False)
    await plant.write("In", 8, 7)
    assert await state(plant) == (False, False)
    assert await said(plant) == ["raise 11", "clear 8"]
    raising = (await plant.runs(alarm="hot"))[0]
    assert (raising["alarm"], raising["trigger"]) == ("hot", "raise")
    assert raising["detail"]["steps"] == [{"step": "onRaise[0]", "kind": "log"}]
    assert raising["detail"]["cause"] == [{"kind": "python", "name": None}]


async def test_a_spike_shorter_than_for_ms_raises_nothing(plant):
    await plant.start(plant_with(alarm("forMs: 5000")))
    for value, seconds in ((11, 4), (0, 4), (12, 4), (13, 1)):
        assert await changes(plant) == []
        await plant.write("In", value)
        await plant.advance(seconds)
    assert await said(plant) == ["raise 13"]


async def test_bad_quality_does_not_clear_it_and_reminders_go_on(plant, plc):
    plc.set("Temp", 11)
    reminder = log("{{ reminder }} {{ value }} {{ quality }}")
    await plant.start(plant_with(alarm(EVERY_MINUTE, path="Temp", on_raise=reminder)))
    plc.set("Temp", 0, "bad")
    await plant.advance(60)
    plc.go_offline()
    await plant.restart()
    await plant.advance(60)
    assert await state(plant) == (True, False)
    assert await said(plant) == ["0 11 good", "1 11 bad", "2 11 bad"]


async def test_it_reminds_until_it_is_acknowledged_even_once_it_is_clear(plant):
    reminder = log("{{ reminder }} {{ value }} {{ alarm.active }} {{ alarm.raisedValue }}")
    await plant.start(plant_with(alarm(EVERY_MINUTE, on_raise=reminder, on_clear="")))
    await plant.write("In", 11, 12)
    await plant.advance(60)
    await plant.write("In", 3)
    await plant.advance(60)
    await plant.api("POST", "/alarms/hot/ack")
    await plant.advance(600)
    assert await said(plant) == ["0 11 true 11", "1 12 true 11", "2 3 false 11"]
    await plant.write("In", 20)
    assert await state(plant) == (True, False)


async def test_acknowledging_is_audited_and_in_the_journal_once(plant):
    await plant.start(plant_with(alarm("severity: high")))
    await plant.write("In", 11)
    for comment in ("On my way", "Me too"):
        shown = await plant.api("POST", "/alarms/hot/ack", {"comment": comment})
    assert (shown["active"], shown["acknowledged"], shown["acknowledgedBy"]) == (True, True, "admin")
    [entry] = (await plant.api("GET", "/audit?action=alarm.acknowledge"))["entries"]
    assert (entry["who"], entry["target"], entry["comment"]) == ("admin", "hot", "On my way")
    page = await plant.api("GET", "/alarm-journal?alarm=hot&limit=1")
    assert page["entries"][0].items() >= {"by": "admin", "comment": "On my way", "severity": "high"}.items()
    [raised] = (await plant.api("GET", f"/alarm-journal?before={page['nextBefore']}"))["entries"]
    assert (raised["change"], raised["value"], raised["name"]) == ("raised", 11, "Hot")
    assert 'did you mean "hot"' in (await plant.api("POST", "/alarms/hott/ack", status=404))["error"]


@either_stop
@pytest.mark.parametrize(("down_s", "reminders"), [(10, [0, 1, 1]), (3600, [1, 1, 2])])
async def test_the_time_of_the_next_reminder_survives_a_restart(plant, crash, down_s, reminders):
    await plant.start(plant_with(alarm(EVERY_MINUTE)))
    await plant.write("In", 11)
    await plant.advance(20)
    await plant.restart(crash=crash, down_s=down_s)
    for seconds, count in zip((1, 30, 30), reminders, strict=True):
        await plant.advance(seconds)
        assert await said(plant) == ["raise 11", *["reminder 11"] * count]


async def test_a_clock_set_back_does_not_put_off_a_reminder(plant):
    await plant.start(plant_with(alarm(EVERY_MINUTE)))
    await plant.write("In", 11)
    plant.clock.step_wall(-86400)
    await plant.restart()
    await plant.advance(60)
    assert await said(plant) == ["raise 11", "reminder 11"]


@either_stop
async def test_steps_that_a_stop_cut_off_run_again_in_order(plant, crash):
    await plant.start(plant_with(alarm(on_raise=f"{delay(10)}, {SAY}")))
    await plant.write("In", 11, 0)
    for _ in range(2):
        await plant.restart(crash=crash)
        await plant.advance(20)
    assert await said(plant) == ["raise 11", "clear 0"]
    assert await plant.outcomes(alarm="hot") == ["failed", "succeeded", "succeeded"]


async def test_no_step_is_taken_before_the_raising_is_on_disk(plant):
    await plant.start(plant_with(alarm(on_raise="{kind: write, path: Flag, value: true}")), real_time=True)
    store, seen = plant.appliance.plant.store, []
    plant.appliance.watch("Flag", lambda _: seen.append("hot" in store.tables["alarm notices"].rows))
    await plant.appliance.write("In", 11)
    await plant.appliance.settle()
    assert seen == [True]


async def test_a_failing_disk_does_not_silence_it_but_refuses_an_acknowledgement(plant, monkeypatch):
    await plant.start(plant_with(alarm(EVERY_MINUTE)))
    with monkeypatch.context() as patch:
        patch.setattr(type(plant.appliance.plant.store), "problem", "the disk is full")
        await plant.write("In", 11)
        assert "the disk is full" in (await plant.api("POST", "/alarms/hot/ack", status=503))["error"]
        await plant.advance(60)
        assert await said(plant) == ["raise 11", "reminder 11"]


async def test_owed_steps_wait_for_a_device_that_is_still_connecting(plant, plc, monkeypatch):
    connect = standin.StandInDriver.connect

    async def slowly(driver):
        await driver.host.clock.sleep(0.5)
        await connect(driver)

    monkeypatch.setattr(standin.StandInDriver, "connect", slowly)
    await plant.start(plant_with(alarm(on_raise=OPEN, threshold=-1)))
    await plant.advance(1)
    assert plc.writes == [OPENED]


async def test_steps_from_before_a_crash_wait_for_the_first_readings(plant, plc):
    reading = log("{{ tag('Temp') }}")
    await plant.start(plant_with(alarm(on_raise=f"{reading}, {delay(9)}")))
    await plant.write("In", 11)
    del plc.values["Temp"]
    await plant.restart(crash=True)
    await plant.advance(1)
    plc.set("Temp", 7)
    await plant.advance(10)
    assert (await said(plant))[-1] == "7"


async def test_a_change_during_downtime_is_found(plant, plc):
    plc.set("Temp", 11)
    await plant.start(plant_with(alarm(path="Temp")))
    for value in (12, 0, 13):
        plc.values["Temp"] = value, "good"
        await plant.restart(crash=True)
        await plant.advance(1)
    assert await said(plant) == ["raise 11", "clear 0", "raise 13"]


async def test_a_reload_keeps_the_state_and_applies_the_new_condition(plant):
    await plant.start(plant_with(alarm()))
    await plant.write("In", 11)
    await plant.api("POST", "/alarms/hot/ack")
    for definition, active in ((alarm("severity: low", threshold=5), True), (alarm(threshold=20), False)):
        plant.file.write_text(plant_with(definition))
        await plant.api("POST", "/plant/reload")
        assert await state(plant) == (active, True)
    assert await said(plant) == ["raise 11", "clear 11"]


async def test_changed_steps_take_over_the_run_that_they_cancel(plant):
    shown = await create(plant, alarm(on_raise=delay(10)))
    await plant.write("In", 11)
    await plant.api("PUT", "/alarms/hot", shown | {"description": "Only words"})
    assert await plant.outcomes(alarm="hot") == ["running"]
    await plant.api("PUT", "/alarms/hot", yaml.safe_load(alarm()))
    assert (await plant.outcomes(alarm="hot"), await said(plant)) == (["failed", "succeeded"], ["raise 11"])


async def test_a_paused_alarm_keeps_its_state_and_is_silent(plant):
    await plant.start(plant_with(alarm(EVERY_MINUTE)))
    await plant.write("In", 11)
    await plant.api("POST", "/alarms/hot/pause")
    await plant.write("In", 0)
    await plant.advance(600)
    assert (await state(plant), await said(plant)) == ((True, False), ["raise 11"])
    await plant.api("POST", "/alarms/hot/ack")
    await plant.api("POST", "/alarms/hot/resume")
    assert await changes(plant) == ["raised", "paused", "acknowledged", "resumed", "cleared"]


async def test_a_deleted_alarm_leaves_only_its_journal_and_its_runs(plant):
    await create(plant, alarm(on_raise=delay(10)))
    await plant.write("In", 11, 0)
    await plant.api("DELETE", "/alarms/hot")
    assert await plant.outcomes(alarm="hot") == ["failed", "skipped"]
    await plant.api("POST", "/alarms", yaml.safe_load(alarm()))
    assert (await state(plant), await said(plant)) == ((False, True), [])
    assert await changes(plant) == ["raised", "cleared", "removed"]


async def test_one_that_left_the_file_during_downtime_is_forgotten(plant):
    await plant.start(plant_with(alarm()))
    await plant.write("In", 11, 0)
    await plant.restart(plant_with())
    await plant.restart(plant_with(alarm()))
    assert (await state(plant), await changes(plant)) == ((False, True), ["raised", "cleared", "removed"])


async def test_chatter_behind_slow_steps_is_bounded_and_still_alternates(plant):
    await plant.start(plant_with(alarm(on_raise=f"{delay(1)}, {SAY}")))
    await plant.write("In", *[11, 0] * 60)
    await plant.advance(100)
    assert await said(plant) == ["raise 11", "clear 0"] * (MAX_OWED // 2)
    assert sum(run["count"] for run in await plant.runs(alarm="hot", outcome="skipped")) == 120 - MAX_OWED
    assert await changes(plant) == ["raised", "cleared"] * 60


async def test_steps_that_undo_each_other_are_stopped_as_a_loop(plant):
    down, up = (f"{{kind: write, path: In, value: {value}}}" for value in (0, 11))
    await plant.start(plant_with(alarm(on_raise=down, on_clear=up)))
    await plant.write("In", 11)
    assert "in the loop hot -> hot" in (await plant.runs(alarm="hot"))[-1]["error"]


async def test_a_failure_of_its_steps_is_announced_and_not_repeated(plant):
    watcher = workflow(log("{{ alarm }}: {{ error }}"), on="{kind: runFailed}")
    await plant.start(plant_with(alarm(on_raise="{kind: fail, message: no}")) + f"workflows: [{watcher}]")
    await plant.write("In", 11)
    await plant.restart()
    assert (await plant.logs("w"), await state(plant)) == (["hot: no"], (True, False))


async def test_a_person_can_cancel_its_run_or_restart_its_actor(plant):
    await plant.start(plant_with(alarm(on_raise=delay(10))))
    await plant.write("In", 11)
    await plant.api("POST", "/actors/alarm/hot/restart")
    await plant.advance(1)
    running = (await plant.api("GET", "/alarms/hot"))["running"]
    await plant.api("POST", f"/runs/{running}/cancel")
    await plant.advance(20)
    await plant.write("In", 0)
    assert await plant.outcomes(alarm="hot") == ["failed", "failed", "succeeded"]


async def test_it_is_exported_counted_and_sent_as_an_event(plant):
    await create(plant, alarm("severity: high"))
    client = await plant.client()
    stream = await client.get("/api/v1/events")
    await plant.write("In", 11)
    event = await asyncio.wait_for(stream.content.readuntil(b'"acknowledged": false}'), 10)
    assert b'event: alarm\ndata: {"id": "hot", "active": true' in event
    stream.close()
    assert 'tagwright_alarms_active{severity="high"} 1.0' in await (await client.get("/metrics")).text()
    assert (await plant.api("GET", "/plant"))["alarms"] == [yaml.safe_load(alarm("severity: high"))]


async def test_why_follows_its_life(plant):
    async def why():
        return " ".join((await plant.api("GET", "/alarms/hot/why"))["sentences"])

    await plant.start(plant_with(alarm(f"{EVERY_MINUTE}, forMs: 5000, hysteresis: 2")))
    assert "never been raised. In is 0, so In > 10 is false" in await why()
    await plant.write("In", 11)
    assert "stays true for another 5 s" in await why()
    await plant.advance(5)
    assert "(in 60 s). It clears when In <= 8: it is 11 now" in await why()
    await plant.api("POST", "/alarms/hot/ack")
    await plant.api("POST", "/alarms/hot/pause")
    assert "neither watches nor reminds" in await why()
    assert "Acknowledged by admin" in await why()


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ("{name: Hot}", "name the tag"),
        (alarm(path="Inn"), 'there is no tag "Inn"'),
        (alarm("severity: dire"), "critical"),
        (alarm("remindEveryMs: 15"), "100"),
    ],
)
async def test_a_definition_that_cannot_work_is_refused(plant, definition, problem):
    with pytest.raises(Invalid, match=problem):
        await plant.start(plant_with(definition))


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_one_that_does_not_fit_for_a_while_keeps_its_state_unless_it_is_deleted(plant, is_deleted):
    await create(plant, alarm("hysteresis: 5"))
    await plant.write("In", 11, 9)
    await plant.restart(plant_with().replace("path: In,", "path: Typo,"))
    assert "In" in (await plant.api("GET", "/alarms/hot"))["problem"]
    if is_deleted:
        await plant.api("DELETE", "/alarms/hot")
        await plant.api("POST", "/alarms", yaml.safe_load(alarm(path="Typo")))
        assert (await state(plant), await changes(plant)) == ((False, True), ["raised", "removed"])
    else:
        await plant.restart(plant_with())
        assert (await state(plant), await said(plant)) == ((True, False), ["raise 11"])
