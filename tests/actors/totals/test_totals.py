import random
import re
from datetime import datetime
from pathlib import Path

import pytest

from tagwright.actors import Invalid
from tagwright.runtime.errors import Refusal

MANUAL = (Path(__file__).parents[3] / "docs" / "totals.md").read_text(encoding="utf-8")
PRESS = "timeZone: UTC\n" + re.sub(
    r"kind: modbus.*5020", "kind: standIn", re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
)
AT = "2027-01-04T13:58:00Z"
HOUR = 3600


@pytest.fixture
def press(plant, plc):
    async def report(counter=None, running=None, quality="good"):
        for path, value in (("Press.Counter", counter), ("Press.Running", running)):
            if value is not None:
                plc.set(path, value, quality)
        await plant.advance(0)

    plc.set("Press.Counter", 65500)
    plc.set("Press.Running", True)
    return report


async def periods(plant, workflow="report"):
    return [
        step["result"]
        for run in await plant.runs(workflow)
        for step in run["detail"]["steps"]
        if step["kind"] == "forEachPeriod" and "result" in step
    ]


async def test_a_shift_is_reported_once_and_the_next_begins_at_zero(plant, press):
    await plant.start(PRESS, at=AT)
    await press(4)
    await plant.advance(90)
    await press(running=False)
    await plant.advance(45)
    await press(5)
    assert (plant.value("Press.Parts"), plant.value("Press.Downtime")) == (1, 15)
    await plant.api("POST", "/workflows/report/run", {})
    assert await plant.logs("report") == ["14:00: 40 parts, 30 s down"]
    assert "total of what Press.Counter has counted" in str(await plant.api("GET", "/tags/Press.Parts/why"))
    period = (await plant.api("GET", "/tags/Press.Parts"))["period"]
    assert (period["start"], period["end"]) == ("2027-01-04T14:00:00.000Z", "2027-01-04T22:00:00.000Z")


async def test_a_total_that_is_added_while_a_report_is_owed_holds_up_none(plant, press):
    before = re.sub(r"  - {path: Press.Downtime.*\n|, down: Press.Downtime", "", PRESS)
    await plant.start(before, at=AT)
    await press(65510, False)
    await plant.restart(PRESS.replace("period.down", "period.down // 1"), down_s=HOUR)
    await plant.advance(8 * HOUR)
    assert await plant.logs("report") == ["14:00: 10 parts, 0 s down", "22:00: 0 parts, 25320 s down"]
    assert [period["unknownS"] for period in await periods(plant)] == [120, 58 * 60]


@pytest.mark.parametrize("crash", [False, True])
async def test_one_catch_up_run_reports_every_shift_of_an_outage(plant, press, plc, crash):
    await plant.start(PRESS, at=AT)
    await press(65510, False)
    await plant.advance(60)
    await plant.restart(crash=crash)
    await plant.stop()
    plc.set("Press.Counter", 100)
    await plant.advance(17 * HOUR)
    await plant.start()
    await plant.advance(1)
    assert await plant.logs("report") == [
        "14:00: 10 parts, 60 s down",
        "22:00: 0 parts, 0 s down",
        "06:00: 0 parts, 0 s down",
    ]
    tag = await plant.api("GET", "/tags/Press.Parts")
    assert (tag["value"], tag["period"]["carried"], tag["period"]["unknownS"]) == (126, 126, 59 * 60)


async def test_bad_quality_is_unknown_time_and_loses_no_parts(plant, press):
    await plant.start(PRESS, at=AT)
    await press(running=False)
    await plant.advance(20)
    await press(0, False, "bad")
    await plant.advance(70)
    assert plant.appliance.read("Press.Downtime")[:2] == (20, "uncertain")
    await press(65507, True)
    assert plant.appliance.read("Press.Parts")[:2] == (7, "good")
    await plant.advance(30)
    [period] = await periods(plant)
    assert (period["parts"], period["down"], period["unknownS"], period["carried"]["parts"]) == (7, 20, 70, 0)


@pytest.mark.parametrize("step_s", [-600, -5 * HOUR, -57 * 365 * 24 * HOUR, 60, 9 * HOUR])
async def test_setting_the_clock_adds_and_loses_nothing(plant, press, step_s):
    await plant.start(PRESS, at=AT)
    await press(65510, False)
    await plant.advance(20)
    plant.clock.step_wall(step_s)
    await plant.advance(20)
    await press(65515, True)
    plant.clock.step_wall(datetime.fromisoformat(AT).timestamp() + 20 * HOUR - plant.clock.now())
    await plant.advance(10)
    await plant.api("POST", "/workflows/report/run", {})
    numbers = [[*map(float, re.findall(r" ([\d.]+) ", line))] for line in await plant.logs("report")]
    assert [sum(column) for column in zip(*numbers, strict=True)] == [15, 40]


async def test_a_failed_period_is_taken_again_and_a_trial_takes_none(plant, press):
    guard = "          - {kind: if, condition: \"tag('Broken')\", then: [{kind: fail, message: no}]}\n"
    text = PRESS.replace("          - {kind: log", guard + "          - {kind: log")
    await plant.start(text.replace("\ntags:", "\ntags:\n  - {path: Broken, initial: true}"), at=AT)
    await press(65503)
    await plant.advance(120)
    await press(65504)
    await plant.write("Broken", False)
    workflow = await plant.api("GET", "/workflows/report")
    trial = await plant.api(
        "POST", "/workflows/test", {key: workflow[key] for key in ("name", "triggers", "steps")}
    )
    assert trial["detail"]["logs"] == ["14:00: 1 parts, 0 s down"]
    await plant.api("POST", "/workflows/report/run", {})
    assert await plant.outcomes("report") == ["failed", "succeeded"]
    assert await plant.logs("report") == ["14:00: 3 parts, 0 s down"]


async def test_a_reload_keeps_totals_and_reports_but_not_another_addresses_reading(plant, press, plc):
    await plant.start(PRESS, at=AT)
    await press(65503)
    text = PRESS.replace("counter: {path: Press.Counter}", "unit: pcs, counter: {path: Press.Counter}")
    text = text.replace(
        "      - kind: forEachPeriod", "      - {kind: delay, ms: 0}\n      - kind: forEachPeriod"
    )
    plant.file.write_text(text)
    await plant.appliance.reload()
    await press(65504)
    plc.values["Press.Counter"] = 65530, "good"
    plant.file.write_text(text.replace("40001", "40002"))
    await plant.appliance.reload()
    await plant.advance(1)
    await press(65531)
    await plant.advance(120)
    assert await plant.logs("report") == ["14:00: 5 parts, 0 s down"]


async def test_a_long_outage_makes_a_bounded_number_of_periods(plant, press):
    await plant.start(PRESS.replace("0 6,14,22 * * *", "* * * * *"), at=AT)
    await press(65503)
    await plant.restart(down_s=400 * 24 * HOUR)
    await plant.advance(1)
    logs = await plant.logs("report")
    assert (len(logs), logs[0], logs[-1][:5]) == (201, "13:59: 3 parts, 0 s down", "13:58")


async def test_totals_made_through_the_api_outlive_a_restart_and_fire_triggers(plant):
    await plant.start("name: Empty")
    await plant.api("POST", "/tags", {"path": "Z", "type": "uint16", "initial": 65535})
    await plant.api("POST", "/tags", {"path": "A", "counter": {"path": "Z"}})
    trigger = {"kind": "tagChange", "path": "A"}
    await plant.api("POST", "/workflows", {"name": "W", "triggers": [trigger]})
    await plant.write("Z", 2)
    await plant.restart()
    await plant.api("PUT", "/tags/A", await plant.api("GET", "/tags/A"))
    await plant.write("Z", 3)
    assert [run["detail"]["input"]["value"] for run in await plant.runs("w")] == [3, 4]
    with pytest.raises(Refusal, match="it is a total"):
        await plant.write("A", 0)
    await plant.api("DELETE", "/tags/Z", status=409)
    for route in ("/workflows/w", "/tags/A"):
        await plant.api("DELETE", route)
    assert (await plant.api("POST", "/tags", {"path": "A", "counter": {"path": "Z"}}))["value"] == 0


@pytest.mark.parametrize("seed", range(3))
async def test_every_part_is_in_exactly_one_report(plant, press, plc, seed):
    chance, made = random.Random(seed), 0
    await plant.start(PRESS.replace("0 6,14,22 * * *", "* * * * *"), at=AT)
    for _ in range(40):
        made += chance.randrange(1, 60)
        await press((65500 + made) % 65536)
        match chance.randrange(8):
            case 0:
                await plant.restart(crash=chance.random() < 0.5, down_s=chance.choice([0, 30, 150]))
            case 1:
                plc.go_offline()
            case _:
                plc.go_online()
        await plant.advance(chance.choice([0, 10, 30, 60]))
    plc.go_online()
    await plant.advance(130)
    logs = await plant.logs("report")
    assert sum(int(line.split()[1]) for line in logs) == made
    minutes = [int(line[:2]) * 60 + int(line[3:5]) for line in logs]
    assert minutes == list(range(minutes[0], minutes[-1] + 1))


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("counter: {path: Press.Counter}", "counter: {path: Press.Countr}", 'did you mean "Press.Counter"'),
        ("counter: {path: Press.Counter}", "counter: {path: Press.Parts}", "needs another tag"),
        ("counter: {path: Press.Counter}", "counter: {path: Press.Counter}, initial: 5", "has no such key"),
        ("counter: {path: Press.Counter}", "type: int", "only a tag with counter or timeInState"),
        ("timeInState:", "counter: {path: Press.Counter}, timeInState:", "either counter or timeInState"),
        ("resetOn: *shifts", "resetOn: 0 6 * * *", "need the same resetOn"),
        (", resetOn: *shifts", "", "has no periods"),
        ("{parts:", "{end:", "its own end"),
        ("{kind: log, message", "{kind: write, path: Press.Parts, value", "it is a total"),
    ],
)
async def test_mistakes(plant, right, wrong, said):
    with pytest.raises(Invalid, match=said):
        await plant.start(PRESS.replace(right, wrong))
