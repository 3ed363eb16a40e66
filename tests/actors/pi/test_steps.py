"""`piRead` and `piWrite`."""

import pytest

from support import eventually
from support.pi import FLOW, KILN
from tagwright.drivers.pi import archive
from tagwright.drivers.pi.values import TICKS_PER_S, ticks_of
from tagwright.drivers.simulators.pi import state

NOON = "2027-01-03T12:00:00Z"
RANGE = {"startTime": NOON, "endTime": "2027-01-03T14:00:00Z"}


def step(kind, **fields):
    return {"kind": kind, "connection": "historian", "piPath": KILN, **fields}


async def read(site, **fields):
    run = await site.run(step("piRead", **fields))
    assert run["error"] is None
    return run["detail"]["steps"][0]["result"]


@pytest.fixture
async def started(site):
    await site.start(writable=True)
    return site


async def test_each_mode(started):
    for hour, value in enumerate((10, 30, 20)):
        started.emit(value, at=ticks_of(NOON) + hour * 3600 * TICKS_PER_S)

    assert await read(started) == {
        "timestamp": "2027-01-03T14:00:00Z",
        "value": 20,
        "unitsAbbreviation": "°C",
        "good": True,
        "questionable": False,
        "substituted": False,
        "annotated": False,
    }
    assert [each["value"] for each in await read(started, mode="recorded", **RANGE)] == [10, 30, 20]
    line = await read(started, mode="interpolated", interval="30m", **RANGE)
    assert [each["value"] for each in line] == [10, 20, 30, 25, 20]
    assert (await read(started, mode="summary", **RANGE))["average"]["value"] == 22.5
    found = await read(
        started, mode="summary", summaries=["count", "average"], basis="eventWeighted", **RANGE
    )
    assert {name: each["value"] for name, each in found.items()} == {"count": 3, "average": 20}
    assert await read(started, mode="recorded", piPath=FLOW, startTime="*-8h") == []
    # 13:30 in Brussels
    assert (await read(started, mode="recorded", startTime="2027-01-03 13:30"))[0]["value"] == 30


async def test_recorded_takes_all_pages_up_to_a_limit(started, monkeypatch):
    for number in range(3500):
        started.emit(number, at=ticks_of(NOON) + number // 1200)
    check = {"kind": "log", "message": "{{ all | length }} {{ all[1200].value }} {{ all[-1].value }}"}
    reading = step("piRead", mode="recorded", **RANGE) | {"as": "all"}
    assert (await started.run(reading, check))["detail"]["logs"] == ["3500 1200 3499"]

    monkeypatch.setattr(archive, "MAX_READ_VALUES", 3000)
    assert "more than 3,000 values" in (await started.run(reading))["error"]
    backwards = reading | {"startTime": RANGE["endTime"], "endTime": NOON}
    assert (await started.run(backwards))["error"] == "endTime is before startTime"
    started.emit(1, 2)
    backwards = reading | {"startTime": "*", "endTime": "*-1h"}
    assert (await started.run(backwards))["error"] == "endTime is before startTime"


@pytest.mark.parametrize(
    ("how", "words"), [("broken", "PI answered 500"), ("html", "not JSON"), (403, "403")]
)
async def test_a_reply_that_is_no_answer_fails_the_read(started, how, words):
    started.server.fail(how, route="recorded")
    assert words in (await started.run(step("piRead", mode="recorded")))["error"]


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        (step("piRead", connection="plc"), "PI Web API connection is required"),
        (step("piRead", piPath="Flow"), "write a PI path as"),
        (step("piRead", startTime="*-1h"), "this needs mode: recorded"),
        (step("piRead", mode="recorded", startTime="03/01/2027"), "is not a time"),
        (step("piRead", mode="summary", summaries=["count"]), "eventWeighted"),
        (step("piWrite", value=1), "needs writable: true"),
    ],
)
async def test_refusals(site, definition, words):
    await site.start(writable=False)
    workflow = {"name": "bad", "triggers": [{"kind": "manual"}], "steps": [definition]}
    assert words in (await site.plant.api("POST", "/workflows", workflow, status=400))["error"]


@pytest.mark.parametrize("status", [202, 204])
async def test_a_write_is_recorded_and_audited(started, status):
    started.server.quirks.write_status = status
    started.emit(state("Running", 1), path=FLOW)
    run = await started.run(
        step("piWrite", value=1.5, timestamp=NOON),
        step("piWrite", value=2.5, timestamp=NOON, updateOption="NoReplace"),
        step("piRead", piPath=FLOW) | {"as": "flow"},
        step("piWrite", value="{{ flow.value }}"),
    )
    assert started.server.values(KILN) == [1.5, "Running"]
    assert run["detail"]["writes"][0] == {"path": KILN, "value": 1.5, "applied": True, "error": None}
    entry = (await started.plant.appliance.plant.audit.newest())[0]
    assert (entry["action"], entry["target"], entry["value"], entry["result"], entry["correlationId"]) == (
        "pi.write", KILN, "Running", "succeeded", f"run-{run['id']}",
    )  # fmt: skip


@pytest.mark.parametrize(
    ("how", "sent", "outcome"), [("lost", 1, "failed"), (500, 1, "failed"), (429, 2, "succeeded")]
)
async def test_a_write_is_repeated_only_if_it_surely_had_no_effect(started, how, sent, outcome):
    started.server.fail(how, route="write")
    run = await started.run(step("piWrite", value=1, retry={"times": 3, "delayMs": 1000}))
    assert (started.server.requests["write"], run["outcome"]) == (sent, outcome)
    assert outcome == "succeeded" or "the outcome is unknown" in run["error"]


async def test_a_write_in_finally_stays_owed_until_pi_is_back(started):
    await started.server.stop()
    await started.offline_reason()
    definition = {"name": "close", "triggers": [{"kind": "manual"}], "finally": [step("piWrite", value=0)]}
    await started.plant.api("POST", "/workflows", definition)
    assert "offline" in (await started.plant.api("POST", "/workflows/close/run", {}))["error"]
    await started.server.start()
    await eventually(lambda: started.server.values(KILN) == [0])


async def test_a_trial_sends_nothing(started):
    steps = [step("piRead") | {"as": "kiln"}, step("piWrite", value="{{ kiln.value + 1 }}")]
    definition = {"name": "t", "triggers": [{"kind": "manual"}], "steps": steps}
    request = {"workflow": definition, "answers": {"kiln": {"value": 4}}}
    trial = await started.plant.api("POST", "/workflows/test", request)
    assert trial["detail"]["writes"] == [{"path": KILN, "value": 5, "applied": False, "error": None}]
    assert set(started.server.requests) <= {"home"}
