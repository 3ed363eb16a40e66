import subprocess
import sys

import pytest

from tagwright.actors import Invalid


def workflow(fields="", steps="{kind: log, message: '{{ scheduledFor }}'}"):
    return f"""
    timeZone: Europe/Brussels
    workflows: [{{name: Tick, triggers: [{{kind: schedule, {fields}}}], steps: [{steps}]}}]
    """


async def times(plant):
    return [line[11:23] for line in await plant.logs("tick")]


async def test_the_default_is_every_minute_from_the_start(plant):
    await plant.start(workflow(), at="2027-01-04T08:00:17Z")
    await plant.advance(130)
    assert await times(plant) == ["08:01:17.000", "08:02:17.000"]
    run = (await plant.runs("tick"))[0]
    assert (run["trigger"], run["scheduledFor"]) == ("schedule", "2027-01-04T08:01:17.000Z")


async def test_an_interval_does_not_drift_or_mind_the_wall_clock(plant):
    await plant.start(workflow("intervalMs: 100", "{kind: delay, ms: 30}"))
    await plant.advance(50.05)
    plant.clock.step_wall(-3600)
    await plant.advance(50)
    runs = await plant.runs("tick")
    assert (len(runs), runs[-1]["startedAt"]) == (1000, "2027-01-04T07:01:40.000Z")


async def test_after_a_hold_up_only_the_newest_beat_fires(plant):
    await plant.start(workflow("intervalMs: 1000"))
    mailbox = plant.appliance.plant.supervisor.actors["trigger/tick/0"].mailbox
    mailbox.set_state("suspended")
    await plant.advance(5.5)
    mailbox.set_state("running")
    await plant.advance(1)
    assert await times(plant) == ["08:00:05.000", "08:00:06.000"]


async def test_an_interval_counts_from_the_last_save(plant):
    await plant.start("name: Empty")
    definition = {"name": "Tick", "triggers": [{"kind": "schedule"}]}
    saved = await plant.api("POST", "/workflows", definition)
    await plant.advance(45)
    await plant.api("PUT", "/workflows/tick", saved)
    await plant.advance(70)
    assert [run["startedAt"] for run in await plant.runs("tick")] == ["2027-01-04T08:01:45.000Z"]


async def test_it_skips_while_the_workflow_is_busy(plant):
    await plant.start(workflow("intervalMs: 1000", "{kind: delay, ms: 2500}"))
    await plant.advance(4)
    assert await plant.outcomes("tick") == ["succeeded", "skipped", "running"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("type: timeOfDay", ["07:00"]),
        ("type: timeOfDay, time: 2:30", ["00:30"]),
        ("type: timeOfDay, time: 22:00, timeZone: America/New_York", ["02:00"]),
        ("type: cron, cron: '*/30 2 * * *'", ["00:00", "00:30", "01:00", "01:30"]),
    ],
)
async def test_the_calendar_on_the_autumn_night(plant, fields, expected):
    await plant.start(workflow(fields), at="2027-10-30T23:10:10Z")
    await plant.advance(8 * 3600)
    assert await times(plant) == [f"{time}:00.000" for time in expected]
    assert all(run["startedAt"] == run["scheduledFor"] for run in await plant.runs("tick"))


async def test_nothing_is_made_up_or_repeated(plant):
    await plant.start(workflow("type: cron"), at="2027-01-04T08:00:30Z")
    await plant.advance(60)
    plant.clock.step_wall(-45)
    await plant.restart(crash=True)
    await plant.advance(105)
    await plant.restart(down_s=600)
    plant.clock.step_wall(600)
    await plant.advance(30)
    assert [time[:5] for time in await times(plant)] == ["08:01", "08:02", "08:22", "08:23"]


async def test_a_paused_workflow_is_silent_and_run_now_gives_the_present(plant):
    await plant.start(workflow("type: cron"))
    await plant.api("POST", "/workflows/tick/pause")
    await plant.advance(125)
    await plant.api("POST", "/workflows/tick/run")
    assert await times(plant) == ["08:02:05.000"]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ("type: cron, cron: 0 0 31 4 *", "cron: this never comes"),
        ("type: timeOfDay, time: 24:00", "time: must be hours and minutes"),
        ("type: cron, timeZone: Mars/Base", 'timeZone: The gateway doesn\'t know the time zone "Mars/Base"'),
        ("intervalMs: 0", "intervalMs: must be greater"),
        ("cron: 0 6 * * *", "cron: this needs type: cron"),
        ("time: 06:00", "time: this needs type: timeOfDay"),
    ],
)
async def test_refusals(plant, fields, problem):
    with pytest.raises(Invalid) as refused:
        await plant.start(workflow(fields))
    assert f"triggers[0].{problem}" in str(refused.value)


def test_the_cron_libraries_are_not_loaded_for_a_plant_without_schedules(tmp_path):
    (tmp_path / "plant.yaml").write_text(workflow().replace("\n    ", "\n"))
    code = """if True:
        import pathlib, sys
        from tagwright.actors.plant.loader import load_plant
        from tagwright.api.app import all_routes
        all_routes(), load_plant(pathlib.Path("plant.yaml"))
        print({"croniter", "cron_descriptor"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"
