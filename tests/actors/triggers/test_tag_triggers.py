import pytest

from support.workflows import delay, endings, log, run, save, start, workflow

VALUE = log("{{ value }}")
HOT = "{kind: tagEdge, path: Temp, operator: '>', threshold: 10, <more>}"
BAD = "bad"


def hot(more=""):
    return HOT.replace("<more>", more)


async def report(plant, plc, *readings, every_s=1):
    for reading in readings:
        plc.set("Temp", *((None, BAD) if reading == BAD else (reading,)))
        await plant.advance(every_s)


@pytest.mark.parametrize(
    ("condition", "fired"),
    [
        ("", "0 false"),
        ("threshold: 1", "1 1 true"),
        ("operator: '!=', threshold: 1", "0 2 false 42"),
        ("operator: ≠, threshold: 1", "0 2 false 42"),
        ("operator: '>', threshold: 1", "2 42"),
        ("operator: '<', threshold: 1", "0 false"),
        ("operator: '>=', threshold: 2", "2 42"),
        ("operator: ≥, threshold: 42", "42"),
        ("operator: '<=', threshold: 1", "0 1 1 true false"),
        ("operator: ≤", "0 false"),
    ],
)
async def test_tag_value_fires_on_every_update_that_meets_its_condition(plant, condition, fired):
    await start(plant, workflow(VALUE, on=f"{{kind: tagValue, path: Any, {condition}}}"))
    await plant.write("Any", 0, 1, 1, 2, True, False, "42", "warm", [1], {"a": 1})
    assert await plant.logs("w") == fired.split()


async def test_tag_value_ignores_bad_quality_and_gives_the_sample(plant, plc):
    await start(plant, workflow(on="{kind: tagValue, path: Temp, operator: '>'}"))
    await report(plant, plc, 5, BAD)
    plc.set("Temp", 6, "uncertain")
    _, second = await plant.runs("w")
    sample = {"value": 6, "previous": 5, "quality": "uncertain", "path": "Temp", "device": "plc"}
    assert second["detail"]["input"] == sample | {"timestamp": "2027-01-04T08:00:02.000Z", "initial": False}


async def test_tag_change_fires_on_quality_too_and_marks_the_first_value_of_each_start(plant, plc):
    plc.set("Temp", 5)
    shown = log("{{ value }} {{ $trigger.quality }} {{ initial }}")
    await start(plant, workflow(shown, on="{kind: tagChange, path: Temp}, {kind: tagChange, path: In}"))
    await report(plant, plc, 5, BAD, 5)
    await plant.restart()
    assert await plant.logs("w") == ["5 good true", "5 bad false", "5 good false", "5 good true"]


async def test_a_counter_shows_the_pulses_that_polling_missed(plant, plc):
    missed = f'{{kind: if, condition: "not initial", then: [{log("{{ value - previous - 1 }}")}]}}'
    await start(plant, workflow(missed, on="{kind: tagChange, path: Temp}"))
    await report(plant, plc, 1, 2, 5)
    assert await plant.logs("w") == ["0", "2"]


@pytest.mark.parametrize(
    ("more", "readings", "fired"),
    [
        ("", [5, 11, 12, 10, 13], "11 13"),
        ("hysteresis: 2", [11, 9, 12, 8, 13], "11 13"),
        ("", [11, BAD, 12, BAD, 5, BAD, 6], "11"),
        ("forMs: 2500", [11, 12, 5, 13, 14, 15, 16, 17], "15"),
        ("forMs: 2500", [11, 12, BAD, 13, 14, 5], ""),
    ],
)
async def test_tag_edge_fires_once_for_each_crossing(plant, plc, more, readings, fired):
    await start(plant, workflow(VALUE, on=hot(more)))
    await report(plant, plc, *readings)
    assert await plant.logs("w") == fired.split()


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "fired"), [(5, 11, "11"), (11, 12, "11"), (11, 5, "11"), (5, 6, "")]
)
async def test_tag_edge_remembers_its_state_across_a_restart(plant, plc, before, after, fired, crash):
    plc.set("Temp", before)
    await start(plant, workflow(VALUE, on=hot()))
    plc.values["Temp"] = after, "good"
    await plant.restart(crash=crash, down_s=60)
    await report(plant, plc, 0, 20)
    assert await plant.logs("w") == [*fired.split(), "20"]


@pytest.mark.parametrize("crash", [False, True])
async def test_an_edge_whose_run_was_cut_off_fires_again(plant, crash):
    await start(plant, workflow(delay(10), on="{kind: tagEdge, path: In, threshold: 1}"))
    await plant.write("In", 1)
    for _ in range(2):
        await plant.restart(crash=crash)
        await plant.advance(20)
    assert await plant.outcomes("w") == ["failed", "succeeded"]


async def test_an_edge_that_was_skipped_is_armed_again(plant, plc):
    await start(plant, workflow(delay(5), on=f"{hot('whenBusy: skip')}, {{kind: tagChange, path: In}}"))
    await plant.write("In", 1)
    await report(plant, plc, 11, 12, 13, every_s=6)
    assert await plant.outcomes("w") == ["succeeded", "skipped", "succeeded"]


async def test_an_edge_fires_once_if_its_run_outlasts_a_pause_or_a_save(plant, plc):
    await start(plant)
    await save(plant, workflow(delay(10), on=hot()))
    await report(plant, plc, 11)
    await plant.api("POST", "/workflows/w/pause")
    await plant.api("POST", "/workflows/w/resume")
    await save(plant, workflow(delay(10), on=hot()), "w")
    await report(plant, plc, 12, every_s=30)
    await save(plant, workflow(delay(1), on=f"{{kind: manual}}, {hot()}"), "w")
    await report(plant, plc, 13, every_s=30)
    assert await endings(plant) == ["succeeded"]


async def test_a_changed_workflow_takes_over_the_edge_whose_run_it_cancelled(plant, plc):
    await start(plant)
    await save(plant, workflow(delay(10), on=hot()))
    await report(plant, plc, 11)
    await save(plant, workflow(VALUE, on=hot()), "w")
    assert await endings(plant) == ["cancelled: the workflow was changed", "succeeded"]


async def test_two_equal_edges_each_fire(plant, plc):
    await start(plant, workflow(on=f"{hot(f'steps: [{log(1)}]')}, {hot(f'steps: [{log(2)}]')}"))
    await report(plant, plc, 11, 12)
    assert await plant.logs("w") == ["1", "2"]


async def test_tag_stale_fires_once_for_each_outage_and_never_for_a_steady_value(plant, plc):
    plc.set("Temp", 5)
    stale = "{kind: tagStale, path: Temp, forMs: 10000}"
    await start(plant, workflow(log("{{ path }}: {{ reason }}"), on=stale))
    await plant.advance(105)
    await report(plant, plc, BAD, 5, BAD, every_s=9.9)
    assert await plant.runs("w") == []
    await plant.advance(0.1)
    assert await plant.logs("w") == ["Temp: so it says"]
    await report(plant, plc, BAD, 5, every_s=100)
    plc.go_offline()
    await plant.advance(100)
    assert (await plant.logs("w"))[1:] == ["Temp: the device plc is offline: no answer"]


async def test_a_memory_tag_is_stale_when_nothing_writes_it(plant):
    await start(plant, workflow(on="{kind: tagStale, path: In, forMs: 10000}"))
    await plant.advance(9)
    await plant.write("In", 0)
    await plant.advance(100)
    assert [each["startedAt"] for each in await plant.runs("w")] == ["2027-01-04T08:00:19.000Z"]
    assert (await run(plant))["outcome"] == "succeeded"
