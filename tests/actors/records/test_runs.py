import lmdb
import pytest

from support import eventually
from tagwright.runtime.errors import Refusal
from tagwright.runtime.store import history, store, writer

PLANT = """
    retention: {runs: 50, days: 2}
    tags: [{path: In, type: json}, {path: Out, type: json}]
    workflows:
      - name: Copy
        triggers: [{kind: tagChange, path: In}]
        steps:
          - {kind: write, path: Out, value: "{{ value }}"}
          - {kind: log, message: copied}
"""


@pytest.fixture(autouse=True)
async def started(plant):
    await plant.start(PLANT)


async def test_a_record_says_what_ran_why_and_with_which_result(plant):
    await plant.write("In", {"lot": [1]})
    await plant.restart(crash=True)
    [run] = await plant.runs()
    at = "2027-01-04T08:00:00.000Z"
    detail = run.pop("detail")
    assert run == {
        "id": run["id"],
        "workflow": "copy",
        "trigger": "tagChange",
        "outcome": "succeeded",
        "error": None,
        "requestedBy": None,
        "scheduledFor": None,
        "startedAt": at,
        "finishedAt": at,
        "durationMs": 0,
    }
    assert detail["writes"] == [{"path": "Out", "value": {"lot": [1]}, "applied": True, "error": None}]
    assert (detail["logs"], [step["kind"] for step in detail["steps"]]) == (["copied"], ["write", "log"])
    assert (detail["input"]["value"], detail["cause"]) == ({"lot": [1]}, [{"kind": "python", "name": None}])


async def test_the_plants_retention_holds_by_number_and_by_age(plant):
    await plant.write("In", *range(60))
    await plant.advance(86400)
    await plant.write("In", 60)
    assert [run["detail"]["input"]["value"] for run in await plant.runs()] == list(range(11, 61))
    await plant.restart(down_s=86401)
    assert len(await plant.runs()) == 1


async def test_a_large_value_is_written_whole_and_left_out_of_the_record(plant):
    await plant.write("In", "x" * 100_000)
    [run] = await plant.runs()
    assert len(plant.value("Out")) == 100_000
    assert run["detail"]["input"]["value"].startswith("(not kept: 100,005 bytes")


async def test_records_that_a_failing_disk_has_no_room_for_fold_into_counts(plant, monkeypatch):
    def fail(*_):
        raise lmdb.DiskError("No space left on device")

    monkeypatch.setattr(history, "MAX_UNSAVED_BYTES", 1000)
    monkeypatch.setattr(store, "RETRY_EVERY_S", 0.01)
    disk = plant.appliance.plant.store
    with monkeypatch.context() as full:
        full.setattr(writer.Writer, "_commit", fail)
        await plant.write("In", 0)
        await eventually(lambda: disk.problem)
        await plant.write("In", *range(1, 200))
        assert plant.value("Out") == 199 and len(disk.history.block) < 2000
    await eventually(lambda: not disk.problem)
    await plant.restart(crash=True)
    runs = await plant.runs()
    assert len(runs) < 50 and sum(run.get("count", 1) for run in runs) == 200
    assert "only counted" in runs[-1]["note"]


@pytest.mark.parametrize("wrong", [{"outcome": "fine"}, {"limit": 0}])
async def test_a_search_that_makes_no_sense_is_refused(plant, wrong):
    with pytest.raises(Refusal):
        await plant.appliance.runs(**wrong)
