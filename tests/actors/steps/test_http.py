import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from support import free_port
from support.workflows import log, run, start, workflow


@pytest.fixture
async def server():
    async def answer(request):
        server.seen.append((request.method, request.raw_path, request.headers, await request.text()))
        if request.path == "/hang-up":
            request.transport.close()
        elif request.path == "/slow":
            await asyncio.sleep(30)
        elif request.path == "/huge":
            return web.Response(text="x" * (2 << 20))
        elif request.path == "/repeat":
            key, status = request.headers["X-Key"].removeprefix("Bearer "), int(request.query["status"])
            body = {"keys": [key], key: "is not known"}
            return web.json_response(body, status=status, headers={"X-Key": key})
        return web.json_response({"lot": 7}, status=int(request.query.get("status", 200)))

    async with RawTestServer(answer) as server:
        server.seen = []
        yield server


async def request(plant, server, path, more="", *after, **parameters):
    step = f"{{kind: http, url: 'http://127.0.0.1:{server.port}{path}', {more}}}"
    await start(plant, workflow(step, *after), real_time=True)
    return await run(plant, **parameters)


async def test_it_gives_the_status_the_headers_and_the_parsed_body(plant, server):
    shown = log("{{ r.status }} {{ r.headers['content-type'] }} {{ r.body.lot + 1 }}")
    record = await request(plant, server, "/", "as: r", shown)
    assert record["detail"]["logs"] == ["200 application/json; charset=utf-8 8"]
    assert server.seen[0][0] == "GET"


@pytest.mark.parametrize(
    "body",
    ["json: {a: '{{ x }}'}", """body: '{"a": "{{ x }}"}', headers: {Content-Type: application/json}"""],
)
async def test_values_stay_data_in_the_url_and_the_body(plant, server, body):
    text = '../b?c=1&d#"{{ 1 }}'
    await request(plant, server, "/a/{{ x }}", body, x=text)
    [(method, path, _, sent)] = server.seen
    assert (method, path) == ("POST", "/a/..%2Fb%3Fc%3D1%26d%23%22%7B%7B%201%20%7D%7D")
    assert json.loads(sent) == {"a": text}


async def test_a_value_cannot_add_a_header(plant, server):
    record = await request(plant, server, "/", "headers: {X-Lot: '{{ x }}'}", x="1\r\nX-More: 2")
    assert "line break" in record["error"]
    assert not server.seen


async def test_a_secret_header_is_sent_and_not_recorded(plant, server, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_SECRET_KEY", "hush")
    record = await request(plant, server, "/", "headers: {X-Key: {secret: KEY}}")
    assert server.seen[0][2]["X-Key"] == "hush"
    assert "hush" not in str([record, await plant.api("GET", "/workflows/w")])


@pytest.mark.parametrize(
    ("method", "path", "error", "tries"),
    [
        ("GET", "/?status=399", None, 1),
        ("POST", "/?status=400", "was answered with 400", 2),
        ("POST", "/hang-up", "its outcome is unknown", 1),
        ("GET", "/hang-up", "failed", 2),
        ("GET", "/huge", "more than 1,048,576 bytes", 2),
    ],
)
async def test_a_failed_request_is_retried_unless_it_is_a_post_of_unknown_outcome(
    plant, server, method, path, error, tries
):
    record = await request(plant, server, path, f"method: {method}, retry: {{times: 1, delayMs: 0}}")
    assert error in record["error"] if error else record["error"] is None
    assert len(server.seen) == tries


async def test_a_request_times_out(plant, server):
    assert "timed out after 0.05 s" in (await request(plant, server, "/slow", "timeoutMs: 50"))["error"]


async def test_a_post_that_never_went_out_is_retried_and_shows_no_password(plant):
    url = f"http://ada:hush@127.0.0.1:{free_port()}/"
    step = "{kind: http, url: '{{ url }}', json: 1, retry: {times: 1, delayMs: 0}}"
    await start(plant, workflow(step), real_time=True)
    record = await run(plant, url=url)
    assert len(record["detail"]["requests"]) == 2
    assert record["error"].endswith("failed: Connection refused")
    assert "hush" not in str([record["error"], record["detail"]["requests"], record["detail"]["steps"]])


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(
    "part",
    [
        {"steps": [{"kind": "http", "url": "http://ada:hush@127.0.0.1/"}]},
        {"steps": [{"kind": "http", "url": "http://ada:hush@{{ host }}/"}]},
        {"triggers": [{"kind": "networkEvent", "url": "http://ada:hush@127.0.0.1/"}]},
    ],
)
async def test_a_password_in_a_definitions_url_is_refused(plant, part, enabled):
    await start(plant)
    definition = {"name": "w", "enabled": enabled, "triggers": [{"kind": "manual"}]} | part
    refusal = await plant.api("POST", "/workflows", definition, status=400)
    assert "{secret: NAME}" in refusal["error"] and "hush" not in str(refusal)


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize("secret", ["hush-hush", "Bearer hush-hush", 'hush"hush'])
async def test_a_secret_that_the_server_repeats_goes_no_further(plant, server, monkeypatch, secret, status):
    monkeypatch.setenv("TAGWRIGHT_SECRET_KEY", secret)
    more = "headers: {X-Key: {secret: KEY}}, as: r, onError: continue"
    record = await request(plant, server, f"/repeat?status={status}", more, log("{{ r }}"))
    assert record["detail"]["steps"][0]["result"]["body"] == {"keys": ["***"], "***": "is not known"}
    assert "hush" not in str(record)
