"""A hard year: every due time is accounted for exactly once, as run, skipped or missed."""

import random
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cache

import pytest

from support.cron import ZERO_PARTS, instant, job, oracle
from tagwright.actors.cron.jobs import wall_timer
from tagwright.runtime import wall_timer as wall_timer_module

HOUR, DAY = 3600, 86400
START, ZONE = instant("2027-01-01T00:00:30Z"), "Europe/Brussels"
END = START + 365 * DAY
CHANGES = [instant("2027-03-28T01:00:00Z"), instant("2027-10-31T01:00:00Z")]
SCHEDULES = ["30 2 * * *", "*/30 2 * * *", "0 6,14,22 * * 1-5"]
ACTIONS = {"quick": ZERO_PARTS, "slow": {"kind": "workflow", "workflow": "slow"}}
PLANT = f"""
timeZone: {ZONE}
retention: {{days: 500, runs: 10000}}
devices: [{{name: plc, kind: standIn}}]
tags: [{{path: Press.Parts, device: plc, type: int, writable: true}}]
workflows: [{{name: Slow, triggers: [{{kind: manual}}], steps: [{{kind: delay, ms: 30000000}}]}}]
"""


@cache
def all_times(schedule):
    return oracle(schedule, ZONE, START, END + 30 * DAY)


@pytest.mark.parametrize("seed", [1, 2])
async def test_every_due_time_is_accounted_for_once(plant, plc, monkeypatch, seed):
    # The timer would look at the clock 30 million times. Here it looks after each step instead.
    monkeypatch.setattr(wall_timer_module, "LOOK_EVERY_S", DAY)
    chance = random.Random(seed)
    plc.set("Press.Parts", 1)
    await plant.start(PLANT, at="2027-01-01T00:00:30Z")
    jobs = {key: job(SCHEDULES[seed], ACTIONS[key], key, catchUp=key == "quick") for key in ACTIONS}
    for each in jobs.values():
        await plant.api("POST", "/cron/jobs", each)
    expected, reached, clock = {key: [] for key in jobs}, START, plant.clock

    def time_has_passed():
        nonlocal reached
        for key, each in jobs.items():
            if each.get("enabled", True):
                times = all_times(each["schedule"])
                expected[key] += times[bisect_right(times, reached) : bisect_right(times, clock.now())]
        reached = max(reached, clock.now())

    async def step(by_s):
        clock.step_wall(by_s)
        plant.appliance.plant.service(wall_timer).look()
        await plant.advance(0)

    while clock.now() < END:
        # Half of the troubles come just around a due time, and some around each change of the clocks.
        times = all_times(chance.choice(SCHEDULES))
        until = times[bisect_left(times, clock.now() + chance.uniform(0, 5 * DAY))]
        until = min([until, *(change for change in CHANGES if change > clock.now() + 100)])
        await plant.advance(
            max(0, until + chance.choice([-20, 0, 20, HOUR, 5 * HOUR, 9 * HOUR]) - clock.now())
        )
        time_has_passed()
        key, trouble = chance.choice(list(jobs)), chance.randrange(7)
        if trouble < 2:
            await plant.restart(crash=trouble == 0, down_s=chance.choice([0, 45, HOUR, 3 * DAY]))
        elif trouble == 2:
            await step(chance.choice([30, 90, HOUR, 2 * DAY]))
        elif trouble == 3:
            await step(max(-chance.choice([5, 90, 2.9 * HOUR]), reached - 2.9 * HOUR - clock.now()))
        elif trouble == 4:  # A boot in 1970, and the time from NTP a little later.
            real = clock.now()
            await plant.stop()
            clock.step_wall(-clock.now())
            await plant.start()
            await step(max(real, reached) + chance.choice([0, HOUR, DAY]) - clock.now())
        else:
            change = {"schedule": chance.choice(SCHEDULES)} if trouble == 5 else {}
            jobs[key] |= change | {"enabled": chance.random() < 0.7}
            await plant.api("PUT", f"/cron/jobs/{key}", jobs[key])
        time_has_passed()

    for key, times in expected.items():
        accounted, records = Counter(), await plant.runs(job=key)
        for record in records:
            if record["trigger"] == "schedule":
                first = times.index(instant(record.get("missedFrom") or record["scheduledFor"]))
                covered = times[first : first + record.get("missedCount", record.get("count", 1))]
                accounted.update(covered)
                assert record["outcome"] != "missed" or covered[-1] == instant(record["scheduledFor"])
                assert instant(record["startedAt"]) >= instant(record["scheduledFor"])
        assert accounted == Counter(times) and len(times) > 300
        outcomes = Counter(record["outcome"] for record in records)
        assert outcomes["missed"] > 5 and outcomes["succeeded"] > 100
        if key == "quick":
            caught_up = [record["scheduledFor"] for record in records if record["trigger"] == "catch-up"]
            assert caught_up == [
                record["scheduledFor"] for record in records if record["outcome"] == "missed"
            ]
            assert len(plc.writes) == outcomes["succeeded"]
        else:
            assert outcomes["skipped"] > 5 and outcomes["failed"] > 5
