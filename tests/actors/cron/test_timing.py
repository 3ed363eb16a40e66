"""When jobs run, and what is recorded when they do not."""

import lmdb
import pytest

from support import eventually
from support.cron import PLANT, SLOW, ZERO_PARTS, history, instant, job, script, start_with
from tagwright.actors.cron.job import JobActor
from tagwright.runtime.store.writer import Writer

HOUR, DAY = 3600, 86400


async def test_a_run_is_on_time_and_in_the_jobs_zone(plant):
    await start_with(plant, job("1 9 * * *"), job("31 13 * * *", name="India", timeZone="Asia/Kolkata"))
    await plant.advance(29.999)
    assert plant.value("Count") == 7
    await plant.advance(0.001)
    assert plant.value("Count") == 0
    for key in ("zero", "india"):
        [run] = await plant.runs(job=key)
        assert run["scheduledFor"] == run["startedAt"] == "2027-01-04T08:01:00.000Z"
        assert (run["trigger"], run["outcome"], run["requestedBy"]) == ("schedule", "succeeded", None)


async def test_times_that_find_it_running_are_skipped_in_one_record(plant):
    await start_with(plant, job(action=SLOW))
    await plant.advance(215)
    assert await history(plant) == [
        ("succeeded", "schedule", "08:01"),
        ("skipped", "schedule", "08:02"),
        ("running", "schedule", "08:04"),
    ]
    first, skip, _ = await plant.runs(job="zero")
    assert (skip["count"], skip["error"]) == (2, f"the job was still busy with its run {first['id']}")


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("catch_up", [False, True])
async def test_downtime_leaves_one_missed_record(plant, crash, catch_up):
    await start_with(plant, job("0 * * * *", catchUp=catch_up))
    await plant.restart(crash=crash, down_s=3 * HOUR)
    await plant.restart(crash=crash)
    caught_up = [("succeeded", "catch-up", "11:00")] * catch_up
    assert await history(plant) == [("missed", "schedule", "11:00"), *caught_up]
    missed = (await plant.runs(job="zero"))[0]
    assert (missed["missedFrom"], missed["missedCount"]) == ("2027-01-04T09:00:00.000Z", 3)
    assert plant.value("Count") == (0 if catch_up else 7)


async def test_a_year_of_downtime(plant):
    await start_with(plant, job())
    await plant.restart(down_s=365 * DAY)
    assert [run["missedCount"] for run in await plant.runs(job="zero")] == [365 * 1440]


async def test_a_catch_up_waits_for_a_plc_that_boots_more_slowly(plant, plc):
    plc.set("Press.Parts", 812)
    await start_with(plant, job("0 0 * * *", ZERO_PARTS, catchUp=True))
    plc.reachable = False
    await plant.restart(crash=True, down_s=DAY)
    await plant.advance(15)
    plc.go_online()
    await plant.advance(10)
    assert await plant.outcomes(job="zero") == ["missed", "succeeded"]
    assert plc.writes == [("Press.Parts", 0)]


async def test_a_catch_up_does_not_wait_for_ever(plant, plc):
    await start_with(plant, job("0 0 * * *", ZERO_PARTS, catchUp=True))
    plc.reachable = False
    await plant.restart(down_s=DAY)
    await plant.advance(31)
    assert "plc is offline" in (await plant.runs(job="zero"))[-1]["error"]
    plc.go_online()
    await plant.advance(60)
    assert plc.writes == []


async def test_a_pause_is_not_missed_time(plant):
    await start_with(plant, job("0 * * * *", catchUp=True))
    assert (await plant.api("POST", "/cron/jobs/zero/pause"))["nextRunAt"] is None
    await plant.advance(HOUR)
    await plant.restart(down_s=HOUR)
    assert (await plant.api("POST", "/cron/jobs/zero/resume"))["nextRunAt"] == "2027-01-04T11:00:00.000Z"
    await plant.restart(crash=True, down_s=HOUR)
    assert await history(plant) == [("missed", "schedule", "11:00"), ("succeeded", "catch-up", "11:00")]
    assert (await plant.runs(job="zero"))[0]["missedCount"] == 1


def in_a_file(*jobs):
    return f"{PLANT}jobs: {list(jobs)}"


async def test_only_times_under_this_schedule_count(plant):
    await plant.start(in_a_file(job("0 * * * *"), job("0 * * * *", name="Same")))
    same = job("@hourly", script("return 1"), name="Same")
    await plant.restart(in_a_file(job("30 * * * *"), same), down_s=2 * HOUR + 1)
    assert await history(plant) == []
    assert await history(plant, "same") == [("missed", "schedule", "10:00")]


async def test_time_out_of_the_plant_file_does_not_count(plant):
    other = job("@yearly", name="Other")
    await plant.start(in_a_file(job(), other))
    await plant.restart(in_a_file(other))
    await plant.restart(in_a_file(job(), other), down_s=HOUR)
    assert await history(plant) == []


@pytest.mark.parametrize("back_s", [90, 2 * HOUR, 5 * HOUR])
@pytest.mark.parametrize("crash", [False, True])
async def test_a_clock_set_back_repeats_nothing(plant, back_s, crash):
    await start_with(plant, job("0 * * * *"))
    await plant.advance(6 * HOUR)
    plant.clock.step_wall(-back_s)
    if crash:
        await plant.restart(crash=True)
    await plant.advance(back_s + HOUR)
    assert await history(plant) == [("succeeded", "schedule", f"{hour:02}:00") for hour in range(9, 16)]


async def test_after_a_correction_it_carries_on_from_the_new_time(plant):
    await start_with(plant, job(), at="2031-01-01T12:00:30Z")
    plant.clock.step_wall(instant("2027-01-04T08:00:30Z") - plant.clock.now())
    await plant.advance(60)
    await plant.restart(down_s=120)
    assert await history(plant) == [("succeeded", "schedule", "08:01"), ("missed", "schedule", "08:03")]


@pytest.mark.parametrize(
    ("real_time", "missed"), [("2027-01-04T08:00:50Z", []), ("2027-01-06T07:00:00Z", [1])]
)
async def test_a_boot_in_1970(plant, real_time, missed):
    await start_with(plant, job("1 9 * * *", catchUp=True))
    await plant.advance(60)
    await plant.stop()
    plant.clock.step_wall(-plant.clock.now())
    await plant.start()
    await plant.advance(40)
    await plant.restart(crash=True)
    plant.clock.step_wall(instant(real_time) - plant.clock.now())
    await plant.advance(120)
    assert [run["missedCount"] for run in await plant.runs(job="zero", outcome="missed")] == missed
    assert len(await plant.runs(job="zero", outcome="succeeded")) == 1 + len(missed)


async def test_a_first_boot_in_1970_has_missed_nothing(plant):
    await start_with(plant, job("0 6 * * *", catchUp=True), at="1970-01-01T00:00:20Z")
    plant.clock.step_wall(instant("2027-01-04T08:00:00Z"))
    await plant.advance(2)
    assert await history(plant) == []
    assert (await plant.api("GET", "/cron/jobs/zero"))["nextRunAt"] == "2027-01-05T05:00:00.000Z"


async def test_the_claim_is_on_disk_before_the_action(plant, monkeypatch):
    await start_with(plant, job())
    commit, seen = Writer._commit, []

    def watched(writer, batch):
        if b"job ledgers" in batch.content:
            seen.append(plant.value("Count"))
        return commit(writer, batch)

    monkeypatch.setattr(Writer, "_commit", watched)
    await plant.advance(30)
    assert (seen, plant.value("Count")) == ([7], 0)


def fill_the_disk(monkeypatch):
    def fail(_writer, _batch):
        raise lmdb.DiskError("No space left on device")

    monkeypatch.setattr(Writer, "_commit", fail)


async def test_on_a_full_disk_it_runs_marked_and_is_never_caught_up(plant, monkeypatch):
    await start_with(plant, job("1 9 * * *", catchUp=True))
    fill_the_disk(monkeypatch)
    await plant.advance(32)
    [run] = await plant.runs(job="zero")
    assert run["outcome"] == "succeeded" and "without being stored" in run["note"]
    mark = plant.data / "unstored-claims"
    await eventually(lambda: mark.exists() and mark.stat().st_mtime == instant(run["startedAt"]))
    await plant.stop()
    monkeypatch.undo()
    await plant.start()
    [missed] = await plant.runs(job="zero")
    assert missed["outcome"] == "missed" and "disk was failing" in missed["note"]
    await plant.restart(down_s=DAY)
    assert await plant.outcomes(job="zero") == ["missed", "missed", "succeeded"]


async def test_a_catch_up_that_cannot_be_stored_is_not_made(plant, monkeypatch):
    await start_with(plant, job("1 9 * * *", catchUp=True))
    await plant.stop()
    fill_the_disk(monkeypatch)
    await plant.clock.advance(HOUR)
    await plant.start()
    assert await plant.outcomes(job="zero") == ["missed", "skipped"]
    assert plant.value("Count") == 7


@pytest.mark.has_bugs
async def test_a_bug_in_the_actor_fails_one_run_and_the_job_goes_on(plant, monkeypatch):
    await start_with(plant, job(failureTag="Failed"))
    monkeypatch.setattr(JobActor, "_act", lambda *_: 1 / 0)
    await plant.advance(31)
    assert plant.value("Failed") is True
    monkeypatch.undo()
    await plant.advance(60)
    assert await history(plant) == [("failed", "schedule", "08:01"), ("succeeded", "schedule", "08:02")]
