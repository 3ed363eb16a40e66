"""What the server sends, without a browser."""

import html
import re

import pytest
from aiohttp.web import DynamicResource

from tagwright.api.app import all_routes

PLANT = """
timeZone: Europe/Brussels
devices:
  - {name: plc, kind: standIn}
tags:
  - {path: Oven/Temp, device: plc, address: temp, type: float, writable: true}
  - {path: Go, type: int, initial: 0}
  - {path: Out, type: json}
workflows:
  - name: Pass on
    triggers: [{kind: tagValue, path: Go, operator: ">"}]
    steps:
      - {kind: write, path: Out, value: {go: "{{ value }}"}}
      - {kind: if, condition: value > 1, then: [{kind: fail, message: too much}]}
  - name: Wait
    triggers: [{kind: tagChange, path: Go}]
    steps: [{kind: delay, ms: 1000}]
handlers:
  - {name: Greet, message: hello, script: return 1}
jobs:
  - {name: Nightly, schedule: 0 3 * * *, action: {kind: workflow, workflow: pass-on}}
  - {name: Reset, schedule: 0 4 * * *, action: {kind: write, path: Nowhere, value: 0}}
alarms:
  - {name: Going, path: Go, operator: ">", onRaise: [{kind: log, message: up}]}
"""
STORED = {
    "/tags": {"path": "Own", "type": "int"},
    "/workflows": {"name": "Own", "triggers": [{"kind": "tagChange", "path": "Go"}]},
    "/alarms": {"name": "Own", "path": "Go"},
    "/cron/jobs": {"name": "Own", "schedule": "@daily", "action": {"kind": "script", "script": "return 1"}},
}


async def crawl(plant, role):
    """Every page that links lead to, by its address. None of them may be refused."""
    token = (await plant.api("POST", "/tokens", {"name": role, "role": role}))["token"]
    client, pages, waiting = await plant.client(), {}, ["/"]
    while waiting:
        if (address := waiting.pop()) in pages or (address.startswith("/audit?") and "&" in address):
            continue
        response = await client.get(address, headers={"Authorization": f"Bearer {token}"})
        assert response.status == 200, address
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        pages[address] = text = await response.text() if response.content_type == "text/html" else ""
        assert not re.search(r"<style|<script(?![^>]* src=)|<[^>]* (style|on\w+)=\"", text), address
        for link in map(html.unescape, re.findall(r' (?:href|src)="([^"#]+)"(?! download)', text)):
            waiting.append(address.partition("?")[0] + link if link.startswith("?") else link)
    return pages


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


async def get(plant, address):
    return await (await (await plant.client()).get(address)).text()


@pytest.mark.parametrize("role", ["viewer", "operator", "engineer", "admin"])
async def test_a_role_is_offered_only_what_it_may_use(plant, role):
    await plant.start(PLANT)
    for path, definition in STORED.items():
        await plant.api("POST", path, definition)
    await plant.write("Go", 1, 2)
    await plant.api("POST", "/cron/jobs/reset/run")
    await plant.api("POST", "/cron/jobs/nightly/run")
    pages = await crawl(plant, role)

    ranks = ["anyone", "viewer", "operator", "engineer", "admin"]
    calls = {call for page in pages.values() for call in re.findall(r'data-call="(\w+) ([^"]+)"', page)}
    needed = {
        route.role
        for route in all_routes()
        for method, path in calls
        if method == route.method
        and DynamicResource(route.path).get_info()["pattern"].fullmatch(f"/api/v1{path}")
    }
    assert max(needed, key=ranks.index) == role, calls
    assert ("data-write" in pages["/tags"]) == (role != "viewer")
    assert ("/edit/workflows/own" in pages) == (role in ("engineer", "admin"))
    assert ("/new/tags?copy=Oven%2FTemp" in pages) == (role == "admin")
    assert "/edit/workflows/pass-on" not in pages


async def test_an_empty_plant_says_what_each_list_is_for(plant):
    await plant.start("name: New site")
    pages = await crawl(plant, "admin")
    assert "Connect a device" in pages["/"]
    for section in ("tags", "devices", "workflows", "handlers", "jobs", "alarms"):
        assert f"No {section} yet" in pages[f"/{section}"]
        assert f"/new/{section}" in pages


async def test_definitions_that_no_longer_fit_are_shown_and_can_be_mended(plant):
    await plant.start(PLANT)
    await plant.api("POST", "/workflows", STORED["/workflows"])
    await plant.api("POST", "/tags", {"path": "Own", "device": "plc", "address": "own"})
    await plant.api("POST", "/cron/jobs", STORED["/cron/jobs"] | {"failureTag": "Out"})
    await plant.api("POST", "/alarms", STORED["/alarms"])
    await plant.restart("name: Emptied")
    pages = await crawl(plant, "admin")
    assert 'there is no tag "Go"' in text_of(pages["/"])
    assert {"/edit/workflows/own", "/edit/tags/Own", "/edit/jobs/own", "/edit/alarms/own"} <= pages.keys()


async def test_a_tag_s_cause_leads_to_the_run_that_wrote_it(plant):
    await plant.start(PLANT)
    await plant.api("PUT", "/tags/Go/value", {"value": 1})
    [run] = await plant.runs("pass-on")
    page = await get(plant, "/tags/Out")
    assert f"written by run {run['id']} of the workflow" in text_of(page)
    assert "That came from the user admin." in text_of(page)
    assert f'href="/runs/{run["id"]}?workflow=pass-on"' in page


async def test_lists_are_paged_searched_and_filtered(plant):
    await plant.start(
        PLANT.replace("tags:\n", "tags:\n" + "".join(f"  - {{path: T{n:03}}}\n" for n in range(70)))
    )
    first = await get(plant, "/tags?search=t0")
    assert "70 of 73 tags" in text_of(first)
    second = await get(plant, html.unescape(re.search(r'rel="next" href="([^"]+)"', first)[1]))
    assert re.findall(r'id="row-(\w+)"', first + second) == [f"T{n:03}" for n in range(70)]
    assert re.findall(r'id="row-(\w+)"', await get(plant, "/tags?quality=good&search=o")) == ["Go"]

    await plant.write("Go", 1, 2)
    [failed] = await plant.runs("pass-on", outcome="failed")
    found = await get(plant, "/runs?name=Pass+on&outcome=failed")
    assert re.findall(r'id="run-(\d+)"', found) == [str(failed["id"])]
    assert "09:00:00" in found  # in the plant's zone
    await plant.advance(5)
    assert set(re.findall(r'href="/workflows/([\w-]+)', await get(plant, "/runs?name=AI"))) == {"wait"}
    assert 'href="/workflows/wait' not in await get(plant, "/runs?kind=workflow&name=pass-on")


async def test_the_overview_knows_what_happened_before_anyone_looked(plant):
    await plant.start(PLANT)
    await plant.api("PUT", "/tags/Go/value", {"value": 2})
    await plant.advance(1)
    page = text_of(await get(plant, "/"))
    assert "Runs in 24 hours 3 1 failed" in page
    assert "Needs attention Pass on Too much." in page
    assert "Due next All cron jobs Nightly in 18 h Reset in 19 h" in page


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("/tags/Goo", 404, 'There is no tag "Goo"'),
        ("/workflows/wait?run=999", 404, "There is no run 999"),
        ("/runs?outcome=great", 400, "must be"),
        ("/edit/workflows/wait", 400, "belongs to the plant file"),
    ],
)
async def test_a_refusal_is_a_page_that_says_why(plant, address, status, words):
    await plant.start(PLANT)
    response = await (await plant.client()).get(address)
    assert (response.status, response.content_type) == (status, "text/html")
    assert words in text_of(await response.text())


async def test_a_page_above_one_s_role_says_so(plant):
    await plant.start(PLANT)
    token = (await plant.api("POST", "/tokens", {"name": "wall screen", "role": "viewer"}))["token"]
    response = await (await plant.client()).get("/users", headers={"Authorization": f"Bearer {token}"})
    assert response.status == 403
    assert "<h1>Not allowed</h1>" in await response.text()
