import shutil

import pytest

from tagwright.runtime.errors import OutcomeUnknown

PLANT = """
    devices: [{name: plc, kind: standIn}]
    tags:
      - {path: Fan, device: plc, type: bool, writable: true}
      - {path: Line 1/Speed, type: float, initial: 1, max: 10}
    workflows:
      - name: Watch
        triggers: [{kind: tagValue, path: Line 1/Speed, operator: ">", threshold: 0}]
        steps: [{kind: log, message: "{{ 6 / (value - 3) }}"}]
"""
SPEED = "/tags/Line 1/Speed"


@pytest.fixture(autouse=True)
async def started(plant):
    await plant.start(PLANT)


async def test_health(plant):
    response = await (await plant.client()).get("/healthz", headers={"Authorization": ""})
    assert (response.status, (await response.json())["status"]) == (200, "ok")


async def test_a_written_value_is_on_disk_before_the_reply(plant):
    client = await plant.client()
    assert (await client.put(f"/api/v1{SPEED}/value", json={"value": 4})).status == 200
    plant.data = shutil.copytree(plant.data, plant.folder / "at the reply")
    await plant.restart()
    tag = await plant.api("GET", SPEED)
    assert (tag["value"], tag["quality"], tag["timestamp"]) == (4, "good", "2027-01-04T08:00:00.000Z")
    assert tag["cause"][0]["kind"] == "user"


async def test_refused_writes(plant, plc):
    assert "max" in (await plant.api("PUT", f"{SPEED}/value", {"value": 11}, status=400))["error"]
    assert "a number" in (await plant.api("PUT", f"{SPEED}/value", {"value": "4"}, status=400))["error"]
    problems = (await plant.api("PUT", f"{SPEED}/value", {}, status=400))["problems"]
    assert problems == [{"field": "value", "message": "this is required"}]
    assert (
        'did you mean "Fan"' in (await plant.api("PUT", "/tags/fan/value", {"value": 1}, status=404))["error"]
    )
    plc.write_error = OutcomeUnknown("no answer")
    assert "unknown" in (await plant.api("PUT", "/tags/Fan/value", {"value": True}, status=504))["error"]
    plc.go_offline()
    await plant.advance(0)
    assert "offline" in (await plant.api("PUT", "/tags/Fan/value", {"value": True}, status=503))["error"]
    assert plc.writes == [("Fan", True)]


async def test_a_device_says_whether_it_is_online_and_why_not(plant, plc):
    assert (await plant.api("GET", "/devices/plc"))["online"] is True
    plc.go_offline()
    await plant.advance(1)
    [device] = (await plant.api("GET", "/devices"))["devices"]
    assert (device["online"], device["reason"]) == (False, "no answer")


async def test_the_file_owns_what_it_defines_and_the_store_keeps_the_rest(plant):
    assert "plant.yaml:4" in (await plant.api("DELETE", "/tags/Fan", status=409))["error"]
    await plant.api("POST", "/tags", {"path": "Fan"}, status=409)
    made = await plant.api("POST", "/tags", {"path": "New", "type": "int", "initial": 2}, status=201)
    await plant.api("PUT", "/tags/New", made | {"max": 5})
    await plant.restart(crash=True)
    assert (await plant.api("GET", "/tags/New"))["max"] == 5
    await plant.api("DELETE", "/tags/New", status=204)
    await plant.api("GET", "/tags/New", status=404)


async def test_lists_of_names_are_paged(plant):
    first = await plant.api("GET", "/tags?limit=1")
    second = await plant.api("GET", f"/tags?limit=1&after={first['nextAfter']}")
    assert [tag["path"] for tag in first["tags"] + second["tags"]] == ["Fan", "Line 1/Speed"]
    assert second["nextAfter"] is None


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=1001", "limit=x", "before=-1", "outcome=fine", "workfow=a"]
)
async def test_a_bad_query_names_its_parameter(plant, query):
    assert (await plant.api("GET", f"/runs?{query}", status=400))["problems"][0]["field"] == query.split("=")[
        0
    ]


async def test_runs_are_paged_newest_first_and_filtered(plant):
    await plant.write("Line 1/Speed", 1, 2, 3, 4, 5)
    first = await plant.api("GET", "/runs?workflow=watch&limit=3&outcome=")
    second = await plant.api("GET", f"/runs?limit=2&before={first['nextBefore']}")
    runs = first["runs"] + second["runs"]
    assert second["nextBefore"] is None
    assert not any("detail" in run for run in runs)
    details = [(await plant.api("GET", f"/runs/{run['id']}"))["detail"] for run in runs]
    assert [detail["input"]["value"] for detail in details] == [5, 4, 3, 2, 1]
    [failed] = (await plant.api("GET", "/runs?outcome=failed"))["runs"]
    assert failed == runs[2] and "divided by zero" in failed["error"]
    assert (await plant.api("GET", "/runs?workflow=wat"))["runs"] == []
    await plant.api("GET", "/runs/999999", status=404)


async def test_actors_are_listed_and_can_be_looked_into(plant):
    actors = {actor["path"]: actor for actor in (await plant.api("GET", "/actors"))["actors"]}
    assert {"device/plc", "tag/Fan", "trigger/watch/0", "workflow/watch"} <= actors.keys()
    assert actors["tag/Fan"].keys() >= {"kind", "state", "mailbox", "handled", "dropped", "restarts"}
    for path in actors:
        await plant.api("GET", f"/actors/{path}")
    await plant.write("Line 1/Speed", 4)
    for path in ("tag/Line 1/Speed", "trigger/watch/0", "workflow/watch"):
        actor = await plant.api("GET", f"/actors/{path}")
        assert (actor["handled"], len(actor["messages"])) == (actors[path]["handled"] + 1, 1)
    await plant.api("GET", "/actors/tag/Nothing", status=404)


async def test_runs_are_asked_for_by_one_owners_id_or_name(plant):
    await plant.write("Line 1/Speed", 4)
    [run] = (await plant.api("GET", "/runs?workflow=Watch"))["runs"]
    assert run["workflow"] == "watch"
    assert (
        "either workflow or job"
        in (await plant.api("GET", "/runs?workflow=watch&job=a", status=400))["error"]
    )
    assert "ask /runs" in (await plant.api("GET", "/cron/runs?workflow=watch", status=400))["error"]


async def test_a_mistyped_address_is_a_page_for_a_browser_and_json_for_a_program(plant):
    client, browser = await plant.client(), {"Accept": "text/html"}
    for path, headers, kind in (
        ("/nope", browser, "text/html"),
        ("/nope", {}, "application/json"),
        ("/api/v1/nope", browser, "application/json"),
        ("/nope", browser | {"Authorization": ""}, "application/json"),
    ):
        response = await client.get(path, headers=headers)
        assert (response.status, response.content_type) == (404, kind)
