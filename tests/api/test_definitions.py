"""Creating, changing, pausing and deleting workflows, handlers and tags, and what a restart keeps of it."""

import pytest

from support.workflows import (
    CLOSE,
    CLOSED,
    ON_IN,
    OPEN,
    OPENED,
    delay,
    endings,
    log,
    run,
    save,
    script,
    start,
    workflow,
)
from tagwright.runtime.errors import Unavailable

HANDLER = {"name": "Next lot", "message": "m", "script": "return 1"}
EVERY_KIND = workflow(
    "{kind: write, values: {In: 1, Any: null, Flag: on}, retry: {times: 1}}",
    "{kind: set, variables: {a: 007, b: [1.5, '2', {c: '{{ 1 }}'}]}}",
    f"{{kind: if, condition: a, then: [{log(1)}], else: [{{kind: stop}}, {{kind: fail}}]}}",
    "{kind: switch, match: all, cases: [{when: true, steps: [{kind: reply, value: 1}]}]}",
    f"{{kind: forEach, items: [1], as: one, steps: [{{kind: parallel, branches: [[{delay(1)}]]}}]}}",
    "{kind: waitFor, path: In, operator: ≥, timeoutMs: 5}",
    "{kind: http, url: 'http://127.0.0.1:9/', json: {a: 1}, headers: {A: {secret: S}, B: 1}}",
    "{kind: aggregate, ms: 5}",
    "{kind: sendMessage, name: m, payload: {a: 1}}",
    "{kind: runWorkflow, workflow: w, parameters: {a: 1}}",
    script("return 1", "as: one"),
    on="""
        {kind: tagValue, path: In, threshold: 1.5, while: {path: Flag, threshold: true}, steps: []},
        {kind: tagEdge, path: In, forMs: 1}, {kind: tagStale, path: In, forMs: 1}, {kind: runFailed, of: x},
        {kind: machineOffline, device: plc}, {kind: messageReceived, name: 5}, {kind: startup},
        {kind: networkEvent, url: 'http://127.0.0.1:9/', enabled: false, connected: [{kind: stop}]}""",
    last=CLOSE,
    more="failureTag: Flag",
)


@pytest.mark.parametrize("crash", [False, True])
async def test_each_change_of_a_workflow_takes_effect_and_survives_a_restart(plant, crash):
    async def logged():
        before = len(await plant.logs("oven-hot"))
        await plant.write("In", 1)
        await plant.restart(crash=crash)
        await plant.write("In", 1)
        return (await plant.logs("oven-hot"))[before:]

    await start(plant)
    created = await save(plant, workflow(log("old"), name="Oven hot", on=ON_IN))
    assert (created["id"], created["source"], await logged()) == ("oven-hot", "api", ["old"] * 2)
    changed = await save(plant, workflow(log("new"), name="Renamed", on=ON_IN), "oven-hot")
    assert (changed["id"], await logged()) == ("oven-hot", ["new"] * 2)
    paused = await plant.api("POST", "/workflows/oven-hot/pause")
    assert (paused["enabled"], await logged()) == (False, [])
    await plant.api("POST", "/workflows/oven-hot/resume")
    assert await logged() == ["new"] * 2
    await plant.api("DELETE", "/workflows/oven-hot")
    assert (await logged(), (await plant.api("GET", "/workflows"))["workflows"]) == ([], [])


async def test_each_change_of_a_handler_takes_effect_and_survives_a_restart(plant):
    async def answer():
        await plant.restart(crash=True)
        response = await (await plant.client()).post("/api/v1/messages", json={"name": "m", "wait": True})
        return (await response.json()).get("reply")

    await start(plant)
    for method, path, body, expected in (
        ("POST", "", HANDLER, 1),
        ("PUT", "/next-lot", HANDLER | {"script": "return 2"}, 2),
        ("POST", "/next-lot/pause", None, None),
        ("POST", "/next-lot/resume", None, 2),
        ("DELETE", "/next-lot", None, None),
    ):
        await plant.api(method, f"/handlers{path}", body)
        assert await answer() == expected


async def test_a_tag_can_be_changed_and_deleted_unless_that_breaks_a_workflow(plant):
    await start(plant)
    await plant.api("POST", "/tags", {"path": "Line/Lot", "type": "int", "initial": 1}, status=201)
    await save(plant, workflow("{kind: write, path: Line/Lot, value: 7}"))
    await run(plant)
    await plant.restart(crash=True)
    assert (await plant.api("PUT", "/tags/Line/Lot", {"type": "int", "max": 5}))["value"] == 7
    assert "out of range" in (await run(plant))["error"]
    for method, body in (("PUT", {"type": "bool"}), ("DELETE", None)):
        assert 'workflow "w"' in (await plant.api(method, "/tags/Line/Lot", body, status=409))["error"]
    await plant.api("DELETE", "/workflows/w")
    await plant.api("DELETE", "/tags/Line/Lot")
    await plant.restart()
    await plant.api("GET", "/tags/Line/Lot", status=404)


async def test_what_a_file_defines_can_be_paused_but_not_edited(plant):
    await start(plant, workflow(on=ON_IN))
    for method, path in (("PUT", "/workflows/w"), ("DELETE", "/workflows/w"), ("DELETE", "/tags/In2")):
        assert "plant.yaml:" in (await plant.api(method, path, {}, status=409))["error"]
    for verb in ("pause", "resume"):
        await plant.api("POST", f"/workflows/w/{verb}")
        await plant.restart()
        await plant.write("In", 1)
    assert await plant.outcomes("w") == ["succeeded"]


async def test_every_kind_keeps_its_meaning_through_a_pause_and_through_the_api(plant):
    await start(plant, EVERY_KIND)
    given = await plant.api("GET", "/workflows/w")
    await plant.api("POST", "/workflows/w/pause")
    assert await plant.api("POST", "/workflows/w/resume") == given
    await plant.api("POST", "/workflows", given | {"id": "copy", "enabled": False})
    await plant.restart()
    copy = await plant.api("GET", "/workflows/copy")
    assert copy == given | {"id": "copy", "enabled": False, "source": "api"}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "error"),
    [
        ("POST", "/workflows", {"name": "x"}, 400, "No trigger node found in workflow"),
        ("POST", "/workflows", {"name": "W", "enabled": False}, 409, "already exists"),
        ("POST", "/workflows", [], 400, ""),
        ("PUT", "/workflows/w", {"id": "x", "name": "x", "enabled": False}, 400, "cannot be changed"),
        ("PUT", "/workflows/x", {}, 404, 'there is no workflow "x"'),
        ("POST", "/workflows/x/run", {}, 404, 'there is no workflow "x"'),
        ("POST", "/workflows/w/run", {"parameters": 5}, 400, "parameters"),
        ("POST", "/workflows/w/triggers/1/fire", {}, 404, "has no trigger 1"),
        ("POST", "/handlers", {"name": "h", "message": "m", "file": "h.js"}, 400, "plant files only"),
        ("POST", "/runs/999/cancel", {}, 404, "there is no run 999"),
        ("GET", "/runs?outcome=fine", None, 400, "outcome"),
    ],
)
async def test_a_bad_request_is_refused_and_changes_nothing(plant, method, path, body, status, error):
    await start(plant)
    saved = await save(plant, workflow())
    assert error in (await plant.api(method, path, body, status=status))["error"]
    assert (await plant.api("GET", "/workflows"))["workflows"] == [saved]


async def test_a_change_that_cannot_be_stored_is_taken_back(plant, monkeypatch):
    async def failing():
        raise Unavailable("the disk is full")

    await start(plant)
    with monkeypatch.context() as patch:
        patch.setattr(plant.appliance.plant.store, "commit", failing)
        await plant.api("POST", "/handlers", HANDLER, status=503)
    await plant.restart()
    assert (await plant.api("GET", "/handlers"))["handlers"] == []


@pytest.mark.parametrize(
    ("change", "ended"),
    [
        ("same", ["succeeded", "succeeded"]),
        ("pause", ["succeeded", "the workflow was paused"]),
        ("other", ["cancelled: the workflow was changed", "the workflow was changed"]),
        ("delete", ["cancelled: the workflow was deleted", "the workflow was deleted"]),
    ],
)
async def test_what_a_change_does_to_a_waiting_run_and_its_queue(plant, plc, change, ended):
    dose = workflow(OPEN, delay(10), on=ON_IN, last=CLOSE)
    await start(plant, workflow(delay(10), name="bystander", on=ON_IN))
    await save(plant, dose)
    await plant.write("In", 1, 2)
    await {
        "same": lambda: save(plant, dose, "w"),
        "pause": lambda: plant.api("POST", "/workflows/w/pause"),
        "other": lambda: save(plant, workflow(), "w"),
        "delete": lambda: plant.api("DELETE", "/workflows/w"),
    }[change]()
    await plant.advance(20)
    assert await endings(plant) == ended
    assert plc.writes == [OPENED, CLOSED] * (2 if change == "same" else 1)
    assert await plant.outcomes("bystander") == ["succeeded"] * 2
    assert ("workflow/w" in plant.appliance.plant.supervisor.actors) == (change != "delete")


async def test_a_failure_tag_on_a_device_is_brought_up_to_date_also_after_a_save(plant, plc):
    plc.set("Valve", False)
    await start(plant)
    plc.go_offline()
    await save(plant, workflow("{kind: fail}", more="failureTag: Valve"))
    await run(plant)
    await save(plant, workflow("{kind: write, path: Out, value: '{{ n }}'}", more="failureTag: Valve"), "w")
    await run(plant, n=1)
    plc.go_online()
    await plant.advance(60)
    assert plc.writes == []
    await run(plant, n=101)
    assert plc.writes == [("Valve", True)]


async def test_a_stored_workflow_that_no_longer_fits_the_file_says_so_and_can_be_mended(plant):
    await start(plant)
    await save(plant, workflow(on=ON_IN))
    await plant.restart("name: Empty")
    broken = await plant.api("GET", "/workflows/w")
    assert 'there is no tag "In"' in broken["problem"]
    await plant.api("POST", "/tags", {"path": "In"})
    await plant.api("PUT", "/workflows/w", broken)
    await plant.write("In", 1)
    assert await plant.outcomes("w") == ["succeeded"]


async def test_runs_are_listed_newest_first_in_pages_and_without_detail(plant):
    await start(plant, workflow(log("{{ n }}")))
    ids = [(await plant.api("POST", "/workflows/w/run", {"parameters": {"n": n}}))["id"] for n in range(3)]
    failed = await plant.api("POST", "/workflows/w/triggers/0/fire")
    first = await plant.api("GET", "/runs?workflow=w&outcome=succeeded&limit=2")
    rest = await plant.api("GET", f"/runs?workflow=w&before={first['nextBefore']}")
    assert [each["id"] for each in first["runs"] + rest["runs"]] == ids[::-1]
    assert (rest["nextBefore"], "detail" in rest["runs"][0]) == (None, False)
    assert await plant.api("GET", f"/runs/{failed['id']}") == failed
    await plant.api("POST", f"/runs/{failed['id']}/cancel", status=409)


async def test_a_typed_password_outlives_being_read_and_sent_back(plant):
    await plant.start("name: Empty")
    login = {"kind": "basic", "username": "ada", "password": "hunter2"}
    device = {"name": "pi", "kind": "piWebApi", "url": "http://127.0.0.1:9", "auth": login}
    shown = await plant.api("POST", "/devices", device)
    assert "hunter2" not in str([shown, await plant.api("PUT", "/devices/pi", shown | {"description": "x"})])
    await plant.restart()
    assert plant.appliance.plant.specs["devices"]["pi"].auth.password.get_secret_value() == "hunter2"

    [problem] = (await plant.api("POST", "/devices", shown | {"name": "copy"}, status=400))["problems"]
    assert problem["field"] == "auth.password" and "type it again" in problem["message"]
