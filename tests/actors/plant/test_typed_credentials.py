"""Passwords and tokens that were typed into a definition, in place of a secret's name."""

import json
import re

import pytest

from support.workflows import log, workflow
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.yaml_text import as_yaml
from tagwright.actors.web_client import WebClient

REQUEST = """{kind: http, url: 'http://ada:hush@url@127.0.0.1:1/a@b?c=d@e',
  headers: {X-Api-Key: hush-key, Cookie: hush=1, Idempotency-Key: plain, X-Token: '{{ 1 }}'}}"""
WATCH = "{kind: networkEvent, url: 'http://ada:hush-net@127.0.0.1:1'}"
OPCUA = "kind: opcua, url: 'opc.tcp://127.0.0.1:1'"
PLANT = f"""
devices:
  - {{name: a-b, {OPCUA}, auth: {{kind: user, username: a, password: hush-1}}}}
  - {{name: a_b, {OPCUA}, auth: {{kind: user, username: a, password: hush-2}}}}
tags: [{{path: In, type: int, initial: 0}}]
workflows: [{workflow(log("ran"), REQUEST, on=WATCH, last=REQUEST)}]
alarms: [{{name: High, path: In, threshold: 1, onRaise: [{REQUEST}]}}]
"""
STEP = {"kind": "http", "url": "http://127.0.0.1:1/", "headers": {"Authorization": "Bearer hush"}}


async def test_no_answer_or_page_shows_them(plant):
    await plant.start(PLANT)
    client = await plant.client()
    routes = ("plant", "workflows", "workflows/w/why", "alarms", "devices")
    for address in (
        *(f"/api/v1/{each}" for each in routes),
        "/workflows/w",
        "/alarms/high",
        "/new/workflows?copy=w",
    ):
        answer = await client.get(address)
        assert answer.ok and "hush" not in await answer.text(), address


async def test_the_export_gives_each_a_secret_of_its_own(plant, tmp_path):
    await plant.start(PLANT)
    exported = await plant.api("GET", "/plant")
    names = re.findall(r'"secret": "(\w+)"', json.dumps(exported))
    assert len(set(names)) == len(names) == 2 + 3 * 3
    step = exported["workflows"][0]["steps"][1]
    assert step["url"] == "http://127.0.0.1:1/a@b?c=d@e"
    assert step["headers"]["Authorization"] == {"secret": "W_STEPS_HEADERS_AUTHORIZATION"}
    assert (step["headers"]["Idempotency-Key"], step["headers"]["X-Token"]) == ("plain", "{{ 1 }}")
    (copy := tmp_path / "copy.yaml").write_text(as_yaml(exported))
    load_plant(copy)


async def test_a_reload_takes_up_a_new_one(plant, monkeypatch):
    sent = []

    async def request(_client, method, _url, headers, *_):
        sent.extend([headers["X-Api-Key"]] if method == "GET" else [])
        return {"status": 200, "headers": {}, "body": None}

    monkeypatch.setattr(WebClient, "request", request)
    await plant.start(PLANT)
    plant.file.write_text(PLANT.replace("hush-key", "hush-new"))
    await plant.appliance.reload()
    await plant.api("POST", "/workflows/w/run")
    await plant.write("In", 1)
    await plant.advance(10)  # An alarm waits for devices that are still connecting.
    assert sent == ["hush-new"] * 3


@pytest.mark.parametrize(
    "fields",
    [
        {"triggers": [{"kind": "manual"}], "steps": [STEP]},
        {"triggers": [{"kind": "networkEvent", "url": "http://ada:hush@127.0.0.1:1"}]},
    ],
)
async def test_stars_that_are_sent_back_do_not_replace_them(plant, fields):
    await plant.start("")
    shown = await plant.api("POST", "/workflows", {"name": "x"} | fields)
    assert "type it again" in str(await plant.api("PUT", "/workflows/x", shown, status=400))


async def test_a_stored_definition_that_no_longer_fits_hides_them_too(plant):
    await plant.start("tags: [{path: In, type: int}]")
    await plant.api(
        "POST",
        "/workflows",
        {"name": "x", "triggers": [{"kind": "tagChange", "path": "In"}], "steps": [STEP]},
    )
    await plant.restart("tags: []")
    shown = await plant.api("GET", "/workflows/x")
    assert shown["problem"] and "hush" not in str(shown)
