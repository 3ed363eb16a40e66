import pytest

from support.access import PASSWORD
from support.cron import PLANT, ZERO, ZERO_PARTS, job, script, start_with
from tagwright.actors.records import audit
from tagwright.runtime.errors import Refusal


async def entries(plant, query=""):
    """Oldest first."""
    return (await plant.api("GET", f"/audit?{query}"))["entries"][::-1]


async def in_short(plant, query=""):
    return [(entry["who"], entry["target"], entry["result"]) for entry in await entries(plant, query)]


async def test_writes_by_a_person(plant):
    await start_with(plant)
    await plant.api("PUT", "/tags/Count/value", {"value": 3})
    await plant.api("PUT", "/tags/Press.Parts/value", {"value": 4})
    await plant.api("PUT", "/tags/Count/value", {"value": "x"}, status=400)
    await plant.api("PUT", "/tags/Press.Speed/value", {"value": 1}, status=400)
    await plant.restart(crash=True)
    assert await in_short(plant) == [
        ("admin", "Count", "succeeded"),
        ("admin", "Press.Parts", "succeeded"),
        ("admin", "Count", "failed"),
        ("admin", "Press.Speed", "failed"),
    ]
    first, *_, last = await entries(plant)
    assert first == {
        "id": first["id"],
        "at": "2027-01-04T08:00:30.000Z",
        "who": "admin",
        "action": "tag.write",
        "target": "Count",
        "value": 3,
        "result": "succeeded",
        "error": None,
        "correlationId": f"request-{first['id']}",
    }
    assert "not writable" in last["error"]


async def test_a_workflows_writes_to_devices_but_not_to_memory(plant, plc):
    await plant.start(
        f"{PLANT}  - {{name: Reset, triggers: [{{kind: manual}}], steps: {[ZERO, ZERO_PARTS]}}}"
    )
    runs = [await plant.api("POST", "/workflows/reset/run")]
    plc.write_error = Refusal("the PLC said no")
    runs.append(await plant.api("POST", "/workflows/reset/run"))
    plc.go_offline()
    await plant.advance(1)
    runs.append(await plant.api("POST", "/workflows/reset/run"))
    results = ["succeeded", "failed", "failed"]
    assert await in_short(plant) == [("workflow:reset", "Press.Parts", result) for result in results]
    assert [entry["correlationId"] for entry in await entries(plant)] == [f"run-{run['id']}" for run in runs]


@pytest.mark.parametrize(
    "action", [ZERO, ZERO_PARTS, script("writeTag('Count', 0)"), ZERO | {"path": "Nope"}]
)
async def test_writes_by_a_job(plant, action):
    await start_with(plant, job(action=action, name="Zero parts"))
    await plant.api("POST", "/cron/jobs/zero-parts/run")
    await plant.advance(30)
    manual, scheduled = await plant.runs(job="zero-parts")
    found = await entries(plant, "action=tag.write")
    assert [(entry["who"], entry["correlationId"], entry["result"]) for entry in found] == [
        ("admin", f"cron-run-{manual['id']}", manual["outcome"]),
        ("cron:Zero parts", f"cron-run-{scheduled['id']}", scheduled["outcome"]),
    ]


@pytest.mark.parametrize(
    ("path", "noun", "definition"),
    [
        ("/devices", "device", {"name": "x", "kind": "standIn"}),
        ("/tags", "tag", {"path": "x", "type": "int"}),
        ("/workflows", "workflow", {"name": "x", "triggers": [{"kind": "manual"}]}),
        ("/handlers", "handler", {"name": "x", "message": "m", "script": "return 1"}),
        ("/cron/jobs", "job", job(name="x")),
    ],
)
async def test_changes_of_definitions(plant, path, noun, definition):
    await start_with(plant)
    await plant.api("POST", path, definition)
    await plant.api("PUT", f"{path}/x", definition)
    pauses = [] if noun in ("device", "tag") else ["pause", "resume"]
    for verb in pauses:
        await plant.api("POST", f"{path}/x/{verb}")
    await plant.api("DELETE", f"{path}/x")
    assert [(entry["who"], entry["action"], entry["target"]) for entry in await entries(plant)] == [
        ("admin", f"{noun}.{verb}", "x") for verb in ("create", "change", *pauses, "delete")
    ]


@pytest.mark.parametrize(("query", "values"), [("", range(30)), ("target=Press.Parts", [0, 13, 26])])
async def test_paging_and_searching_lose_nothing(plant, monkeypatch, query, values):
    monkeypatch.setattr(audit, "BATCH", 4)
    monkeypatch.setattr(audit, "MAX_LOOKED_AT", 8)
    await start_with(plant)
    for value in range(30):
        await plant.api("PUT", f"/tags/{'Count' if value % 13 else 'Press.Parts'}/value", {"value": value})
    found, before = [], ""
    while before is not None:
        page = await plant.api("GET", f"/audit?limit=2&before={before}&{query}")
        found, before = found + page["entries"], page["nextBefore"]
    assert [entry["value"] for entry in found] == list(values)[::-1]


async def test_entries_are_kept_for_a_year_whatever_runs_are_kept_for(plant):
    await plant.start(f"{PLANT}retention: {{runs: 1, days: 1}}")
    for value in range(3):
        await plant.api("PUT", "/tags/Count/value", {"value": value})
    await plant.restart(down_s=365 * 86400)
    assert len(await entries(plant)) == 3
    await plant.restart(down_s=2 * 86400)
    assert await entries(plant) == []


async def test_sign_ins(plant):
    await start_with(plant)
    ada = {"email": "ada@example.com", "password": PASSWORD}
    await plant.api("POST", "/users", ada | {"role": "viewer"})
    await plant.api("POST", "/login", ada | {"password": "not her password"}, status=401)
    await plant.api("POST", "/login", ada)
    expected = [(ada["email"], ada["email"], result) for result in ("failed", "succeeded")]
    assert await in_short(plant, "action=user.login") == expected
