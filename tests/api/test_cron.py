import asyncio
from urllib.parse import urlencode

import pytest

from support import eventually
from support.cron import PLANT, SLOW, ZERO, ZERO_PARTS, history, job, script, start_with
from support.service import Service
from tagwright.drivers.simulators.modbus import ModbusSimulator


@pytest.mark.parametrize("mount", ["/cron", "/modules/io.scadex.cron"])
async def test_every_route_at_each_mount(plant, mount):
    await start_with(plant)
    made = await plant.api("POST", f"{mount}/jobs", job("0 0 * * *"), status=201)
    assert (made["id"], made["enabled"], made["catchUp"], made["lastRun"]) == ("zero", True, False, None)
    assert (made["scheduleInWords"], made["nextRunAt"]) == ("At 00:00", "2027-01-04T23:00:00.000Z")
    assert await plant.api("PUT", f"{mount}/jobs/zero", made) == made
    assert (await plant.api("GET", f"{mount}/jobs"))["jobs"] == [made]
    assert (await plant.api("POST", f"{mount}/jobs/zero/pause"))["enabled"] is False
    assert (await plant.api("POST", f"{mount}/test", made))["outcome"] == "succeeded"
    run = await plant.api("POST", f"{mount}/jobs/zero/run")
    assert (run["trigger"], run["requestedBy"], run["scheduledFor"]) == ("manual", "admin", None)
    assert run["detail"]["writes"] == [{"path": "Count", "value": 0, "applied": True, "error": None}]
    assert await plant.api("GET", f"{mount}/runs/{run['id']}") == run
    assert [each["id"] for each in (await plant.api("GET", f"{mount}/runs?job=zero"))["runs"]] == [run["id"]]
    assert (await plant.api("POST", f"{mount}/jobs/zero/resume"))["lastRun"]["id"] == run["id"]
    assert len((await plant.api("GET", f"{mount}/preview?schedule=@daily"))["times"]) == 5
    await plant.api("DELETE", f"{mount}/jobs/zero", status=204)
    await plant.api("POST", f"{mount}/jobs/zero/run", status=404)


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"schedule": "61 * * * *"}, "schedule", 'the minute must be 0 to 59, not "61"'),
        ({"schedule": "0 0 30 2 *"}, "schedule", "never comes"),
        ({"timeZone": "Mars/Base"}, "timeZone", 'The gateway doesn\'t know the time zone "Mars/Base"'),
        ({"timeZone": "Europe"}, "timeZone", "doesn't know"),
        ({"action": {"kind": "shell"}}, "action.kind", "script, write, workflow"),
        ({"action": {"kind": "write", "path": "Count"}}, "action.value", "required"),
        ({"action": {"kind": "script", "file": "zero.js"}}, "action.file", "plant files only"),
        ({"action": SLOW | {"parameters": [1]}}, "action.parameters", "a mapping"),
        ({"failureTag": "Count"}, "failureTag", "takes a whole number"),
    ],
)
async def test_a_bad_job_is_refused_and_nothing_is_saved(plant, change, field, cause):
    await start_with(plant, job(name="Good"))
    before = await plant.api("GET", "/cron/jobs")
    for method, path in (("POST", "/jobs"), ("PUT", "/jobs/good"), ("POST", "/test")):
        answer = await plant.api(method, f"/cron{path}", job() | change, status=400)
        assert [problem["field"] for problem in answer["problems"]] == [field]
        assert cause in answer["error"]
    await plant.restart()
    assert await plant.api("GET", "/cron/jobs") == before


@pytest.mark.parametrize(
    "start",
    ["2027-03-27T12:00:00%2B01:00", "2027-03-27T12:00:00+01:00", "2027-03-27T11:00Z", "2027-03-27T02:30"],
)
async def test_preview(plant, start):
    await start_with(plant)
    assert await plant.api("GET", f"/cron/preview?schedule=30+2+*+*+*&count=2&from={start}") == {
        "times": ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"],
        "description": "At 02:30",
        "warnings": [],
    }


@pytest.mark.parametrize(
    "bad", [{"schedule": ""}, {"timeZone": "CEST"}, {"count": 1001}, {"from": "soon"}, {"from": "9999-12-31"}]
)
async def test_a_bad_preview(plant, bad):
    await start_with(plant)
    answer = await plant.api("GET", f"/cron/preview?{urlencode({'schedule': '@daily'} | bad)}", status=400)
    assert [problem["field"] for problem in answer["problems"]] == list(bad)


@pytest.mark.parametrize(
    ("action", "error", "written"),
    [
        (ZERO_PARTS, None, ["Press.Parts"]),
        (ZERO | {"path": "Press.Speed"}, "not writable", ["Press.Speed"]),
        (script("writeTag('Count', 0); messages.send('done')"), None, ["Count"]),
        (script("await messages.sendRequest('lot'); writeTag('Count', 0)"), None, ["Count"]),
        (script("\n\nreturn ("), "line 3", []),
        ({"kind": "workflow", "workflow": "reset"}, None, ["Count"]),
        ({"kind": "workflow", "workflow": "gone"}, "no workflow", []),
    ],
)
async def test_a_trial_changes_nothing(plant, plc, action, error, written):
    await plant.start(f"{PLANT}  - {{name: Reset, triggers: [{{kind: manual}}], steps: [{ZERO}]}}")
    tried = await plant.api(
        "POST", "/cron/test", {"action": action, "failureTag": "Failed", "answers": {"lot": 1}}
    )
    assert (tried["trial"], tried["note"]) == (True, "A trial: nothing was written.")
    assert error in tried["error"] if error else tried["outcome"] == "succeeded"
    assert [write["path"] for write in tried["detail"]["writes"] if not write["applied"]] == written
    assert (plant.value("Count"), plant.value("Failed"), plc.writes) == (7, False, [])
    assert await plant.runs() == (await plant.api("GET", "/audit"))["entries"] == []


async def test_a_manual_run_answers_after_a_minute_and_a_second_one_is_skipped(plant):
    await start_with(plant, job("@yearly", SLOW))
    first = asyncio.ensure_future((await plant.client()).post("/api/v1/cron/jobs/zero/run"))
    await eventually(lambda: plant.runs("slow"))
    second = await plant.api("POST", "/cron/jobs/zero/run")
    assert (second["outcome"], second["requestedBy"]) == ("skipped", "admin")
    await plant.advance(59)
    assert not first.done()
    await plant.advance(1)
    assert (await (await first).json())["outcome"] == "running"
    await plant.advance(100)
    assert await history(plant) == [("succeeded", "manual", None), ("skipped", "manual", None)]


async def test_runs_are_paged_and_are_those_of_jobs_only(plant):
    await start_with(plant, job(), job(action=SLOW, name="Slow"))
    await plant.advance(300)
    page = await plant.api("GET", "/cron/runs?job=zero&limit=3")
    rest = await plant.api("GET", f"/cron/runs?job=zero&limit=3&before={page['nextBefore']}")
    assert [run["scheduledFor"][15] for run in page["runs"] + rest["runs"]] == list("54321")
    assert rest["nextBefore"] is None and "detail" not in rest["runs"][0]
    assert {run["job"] for run in (await plant.api("GET", "/cron/runs"))["runs"]} == {"zero", "slow"}
    await plant.api("GET", f"/cron/runs/{(await plant.runs('slow'))[0]['id']}", status=404)


async def test_a_job_that_no_longer_fits_the_plant_says_why(plant):
    await start_with(plant, job(failureTag="Failed"))
    await plant.restart("name: Empty")
    assert 'no tag "Failed"' in (await plant.api("POST", "/cron/jobs/zero/run", status=409))["error"]
    await plant.api("DELETE", "/cron/jobs/zero")


async def test_zeroing_a_plc_counter_in_the_real_service(tmp_path):
    zero = "const parts = tag('Parts'); console.log('was', parts); writeTag('Parts', 0); return parts"
    good = job("0 0 29 2 *", script(zero), failureTag="Failed")
    async with ModbusSimulator() as plc:
        plc.set("40003", 812)
        (tmp_path / "plant.yaml").write_text(
            f"devices: [{{name: plc, kind: modbus, host: 127.0.0.1, port: {plc.port}, timeoutMs: 5000}}]\n"
            "tags:\n"
            "  - {path: Parts, device: plc, address: 40003, type: uint16, writable: true}\n"
            "  - {path: Failed, device: plc, address: 00001, type: bool, writable: true}\n"
        )
        async with Service(tmp_path / "plant.yaml", tmp_path / "data") as service:

            async def is_read():
                return (await service.api("GET", "/tags/Parts"))["value"] == 812

            await eventually(is_read)
            await service.api("POST", "/cron/jobs", good, status=201)
            tried = await service.api("POST", "/cron/test", good)
            assert (tried["detail"]["value"], plc.get("40003")) == (812, 812)

            run = await service.api("POST", "/cron/jobs/zero/run")
            assert plc.get("40003") == 0
            await service.kill()
            await service.start()
            detail = (await service.api("GET", f"/cron/runs/{run['id']}"))["detail"]
            assert (detail["logs"], detail["value"]) == (["was 812"], 812)
            assert detail["writes"] == [{"path": "Parts", "value": 0, "applied": True, "error": None}]
            [entry] = (await service.api("GET", f"/audit?correlationId=cron-run-{run['id']}"))["entries"]
            assert (entry["who"], entry["target"], entry["result"]) == ("admin", "Parts", "succeeded")

            plc.set("40003", 812)
            await eventually(is_read)
            await service.api("PUT", "/cron/jobs/zero", good | {"action": script("writeTag('Prats', 0)")})
            assert (await service.api("POST", "/cron/jobs/zero/run"))["outcome"] == "failed"
            await eventually(lambda: plc.get("00001"))
            await service.api("PUT", "/cron/jobs/zero", good)
            assert (await service.api("POST", "/cron/jobs/zero/run"))["outcome"] == "succeeded"
            await eventually(lambda: not plc.get("00001"))


@pytest.mark.parametrize(
    ("action", "causes"),
    [
        ({"kind": "write", "path": "Count", "value": 0}, []),
        ({"kind": "write", "path": "Cuont", "value": 0}, ['there is no tag "Cuont"']),
        ({"kind": "write", "path": "Count", "value": "0"}, ['Count takes a whole number, not "0"']),
        ({"kind": "workflow", "workflow": "Shift report"}, []),
        ({"kind": "workflow", "workflow": "gone"}, ['there is no workflow "gone"']),
    ],
)
async def test_a_job_that_cannot_succeed_is_saved_with_a_warning(plant, action, causes):
    await plant.start("""
        tags: [{path: Count, type: int}]
        workflows: [{name: Shift report, triggers: [{kind: manual}]}]
    """)
    job = await plant.api("POST", "/cron/jobs", {"name": "Job", "schedule": "@daily", "action": action})
    assert job["warnings"] == [f"Its runs will fail: {cause}." for cause in causes]
