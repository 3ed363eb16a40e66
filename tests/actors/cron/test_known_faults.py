"""Faults that users have reported in other schedulers."""

from urllib.parse import urlencode

import pytest

from support.cron import SLOW, history, instant, job, start_with
from tagwright.runtime import wall_timer

HOUR, DAY = 3600, 86400


@pytest.fixture
def long_waits(monkeypatch):
    """Nobody sets the clock in these tests, so it need not be looked at each second."""
    monkeypatch.setattr(wall_timer, "LOOK_EVERY_S", HOUR)


async def starts(plant):
    return [run["startedAt"][5:16] for run in await plant.runs(job="zero")]


async def test_the_autumn_change_starts_no_storm(plant):
    await start_with(plant, job("1 2 * * *"), job(action=SLOW, name="Busy"), at="2027-10-30T23:59:30Z")
    await plant.advance(2 * HOUR)
    assert await starts(plant) == ["10-31T00:01"]
    assert [run["count"] for run in await plant.runs(job="busy", outcome="skipped")] == [2] * 40


async def test_seven_is_seven_after_the_spring_change(plant, long_waits):
    await start_with(plant, job("0 7 * * *"), at="2027-03-27T00:00:00Z")
    await plant.advance(3 * DAY)
    assert await starts(plant) == ["03-27T06:00", "03-28T05:00", "03-29T05:00"]


async def test_a_timer_that_rings_early_does_not_run_it_twice(plant):
    await start_with(plant, job("1 9 * * *"))
    await plant.advance(29.5)
    plant.clock.step_wall(-0.9)
    await plant.advance(1)
    assert await history(plant) == []
    await plant.advance(1)
    plant.clock.step_wall(-2)
    await plant.advance(5)
    assert [run["startedAt"] for run in await plant.runs(job="zero")] == ["2027-01-04T08:01:00.000Z"]


async def test_a_step_of_an_hour_does_not_run_it_twelve_times(plant):
    await start_with(plant, job("*/5 * * * *", catchUp=True))
    plant.clock.step_wall(HOUR + 60)
    await plant.advance(5)
    assert await history(plant) == [("missed", "schedule", "09:00"), ("succeeded", "catch-up", "09:00")]
    assert (await plant.runs(job="zero"))[0]["missedCount"] == 12


@pytest.mark.parametrize("step_s", [1500, -1500])
async def test_it_is_on_time_after_the_clock_was_set(plant, step_s):
    await start_with(plant, job("0 10 * * *"))
    plant.clock.step_wall(step_s)
    await plant.advance(2 * HOUR)
    assert [run["startedAt"] for run in await plant.runs(job="zero")] == ["2027-01-04T09:00:00.000Z"]


async def test_neither_a_missed_time_nor_an_edit_stalls_it(plant, long_waits):
    await start_with(plant, job("0 12 */2 * *"))
    await plant.restart(down_s=2 * DAY)
    await plant.advance(2 * DAY)
    await plant.api("PUT", "/cron/jobs/zero", job("0 0 1 1 *"))
    await plant.api("PUT", "/cron/jobs/zero", job("0 13 * * *"))
    await plant.advance(DAY)
    assert await plant.outcomes(job="zero") == ["missed", "succeeded", "succeeded"]
    assert (await starts(plant))[1:] == ["01-07T11:00", "01-08T12:00"]


async def test_a_stuck_job_shows_it_and_a_deleted_one_is_gone(plant):
    await start_with(plant, job())
    shown = await plant.api("GET", "/cron/jobs/zero")
    assert (shown["nextRunAt"], shown["overdue"]) == ("2027-01-04T08:01:00.000Z", False)
    plant.appliance.plant.supervisor.actors["cron/zero"].mailbox.set_state("suspended")
    await plant.advance(40)
    shown = await plant.api("GET", "/cron/jobs/zero")
    assert (shown["nextRunAt"], shown["overdue"]) == (None, True)
    await plant.api("DELETE", "/cron/jobs/zero")
    await plant.advance(120)
    assert (await history(plant), plant.value("Count")) == ([], 7)


async def test_the_repeated_hour_is_passed_through(plant):
    await start_with(plant, job("*/30 * * * *"), at="2027-10-30T23:45:00Z")
    await plant.advance(2.5 * HOUR)
    assert [start[6:] for start in await starts(plant)] == ["00:00", "00:30", "01:00", "01:30", "02:00"]


@pytest.mark.parametrize("weekday", [0, 7])
async def test_0_and_7_are_sunday(plant, weekday):
    await start_with(plant, job(f"0 12 * * {weekday}"))
    assert (await plant.api("GET", "/cron/jobs/zero"))["nextRunAt"] == "2027-01-10T11:00:00.000Z"


@pytest.mark.parametrize(
    ("schedule", "first", "words"),
    [
        ("0 16 */2 * SAT", "2027-01-09", "if that is a Saturday"),
        ("0 12 31 jun sun", "2027-06-06", "or on Sunday"),
    ],
)
async def test_two_day_fields_follow_cron_and_are_explained(plant, schedule, first, words):
    await start_with(plant, job(schedule))
    shown = await plant.api("GET", "/cron/jobs/zero")
    assert shown["nextRunAt"].startswith(first) and words in shown["scheduleInWords"]
    assert "Both day fields are set" in shown["warnings"][0]


@pytest.mark.parametrize("schedule", ["1 2 * * *", "*/20 1-2 * * *", "45 1 * * *"])
@pytest.mark.parametrize("at", ["2027-04-02T00:00:00Z", "2027-10-01T00:00:00Z"])
async def test_it_runs_when_the_preview_said_on_lord_howe(plant, long_waits, schedule, at):
    asked = {"schedule": schedule, "timeZone": "Australia/Lord_Howe"}
    await start_with(plant, job(**asked), at=at)
    times = (await plant.api("GET", f"/cron/preview?count=12&{urlencode(asked)}"))["times"]
    await plant.advance(instant(times[-1]) - plant.clock.now())
    assert [instant(run["startedAt"]) for run in await plant.runs(job="zero")] == list(map(instant, times))
