"""How much is written, and how often. The store's own clock is one that the tests move."""

import random

import psutil
import pytest

from tagwright.runtime.store import store as store_module
from tagwright.runtime.store.pacing import Pacing

PLANT = """
storage: {maxLagMs: 5000}
devices: [{name: plc, kind: standIn}]
tags:
  - {path: Counter, device: plc, address: counter, type: int}
  - {path: Parts, counter: {path: Counter}}
  - {path: Out, type: int, initial: 0}
workflows:
  - {name: Hold, triggers: [{kind: tagValue, path: Out, threshold: 7}], steps: [{kind: delay, ms: 1000}],
     finally: [{kind: log, message: done}]}
jobs: [{name: Zero, schedule: "* * * * *", action: {kind: write, path: Out, value: 0}}]
"""


@pytest.fixture
def commits_in(monkeypatch):
    """Ticks a store for so many seconds, with a change before each tick. Gives the times of its commits."""
    now = [store_module.monotonic()]
    monkeypatch.setattr(store_module, "monotonic", lambda: now[0])

    async def commits_in(store, seconds, change):
        await store.commit()
        began, times = now[0], []
        while now[0] - began < seconds:
            store._timer.cancel()
            await change()
            before = store._block
            now[0] += store.pacing.tick_s
            store._tick()
            if store._block > before:
                times.append(now[0] - began)
                await store.commit()
        return times

    return commits_in


@pytest.mark.parametrize("max_lag_s", [0.1, 0.2, 1, 5])
async def test_records_wait_nearly_as_long_as_they_may(rig, commits_in, max_lag_s):
    async def add():
        rig.add("a/x")

    rig.open().pacing.max_lag_s = max_lag_s
    times = await commits_in(rig.store, 3 * max_lag_s, add)
    waits = [later - earlier for earlier, later in zip([0, *times], times, strict=False)]
    assert len(waits) >= 3 and all(0.75 * max_lag_s < wait < max_lag_s for wait in waits)


def test_one_slow_commit_makes_the_next_ones_start_earlier_for_a_while():
    pacing, ticks_s = Pacing(), []
    for took_s in (0.001, 0.045, *[0.001] * 400):
        pacing.note_commit(took_s)
        ticks_s.append(pacing.tick_s)
    assert ticks_s[1:30] == [0.05] * 29 and ticks_s[0] == ticks_s[-1] == pytest.approx(0.079)


async def test_many_records_do_not_wait(rig, commits_in):
    async def add():
        for _ in range(3):
            rig.add("a/x", "x" * 400_000)

    rig.open().pacing.max_lag_s = 10
    assert len(await commits_in(rig.store, 0.2, add)) == 3


async def test_a_counting_machine_commits_seldom_and_counts_all(plant, plc, commits_in):
    readings = iter(range(1, 1000))

    async def count():
        plc.set("Counter", next(readings))
        await plant.advance(0.1)

    plc.set("Counter", 0)
    await plant.start(PLANT.replace("5000", "100"))
    await plant.advance(1)
    assert len(await commits_in(plant.appliance.plant.store, 5, count)) == 2
    assert plant.value("Parts") == next(readings) - 1


async def test_what_must_be_on_disk_does_not_wait_and_a_reload_applies_the_setting(plant, commits_in):
    await plant.start(PLANT)
    store = plant.appliance.plant.store

    def on_disk(table):
        return [rows for *_, block in store._database.blocks() if (rows := block[3].get(table))]

    await store.commit()
    await plant.write("Out", 1)
    assert not on_disk("tags")
    await plant.api("PUT", "/tags/Out/value", {"value": 2})
    assert on_disk("tags")[-1]["Out"][0] == 2
    await plant.write("Out", 7)
    assert "finally" in str(on_disk("open runs"))
    await plant.advance(61)
    assert on_disk("job ledgers")[-1]["zero"][3]

    plant.file.write_text(PLANT.replace("5000", "100"))
    await plant.appliance.reload()
    assert len(await commits_in(store, 0.2, lambda: plant.write("Out", 1))) == 3


async def test_small_commits_write_under_three_pages_and_are_all_kept(rig):
    store, chance = rig.open(), random.Random(1)
    added = []
    for _ in range(30):
        added.append(rig.add("a/x", chance.randbytes(chance.choice((10, 1500, 5000)))))
        await store.commit()
    written = psutil.Process().io_counters().write_chars
    for _ in range(100):
        added.append(rig.add("a/x", "a small record"))
        await store.commit()
    pages = (psutil.Process().io_counters().write_chars - written) / store._database.env.stat()["psize"]
    assert pages / 100 < 3
    await rig.reopen(crash=True)
    assert await rig.records("a/x") == added
