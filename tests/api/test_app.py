import asyncio
import re
import stat

import pytest

from tagwright.api.app import all_routes

PLANT = """
    devices: [{name: plc, kind: standIn}]
    tags: [{path: x, type: json, initial: 0}]
    workflows: [{name: x, triggers: [{kind: manual}], steps: [{kind: log, message: hello}]}]
"""
READS_NO_BODY = "pause|restart|reload|fire|logout|outbox/retry"


def address(route):
    """With every placeholder filled in."""
    path = re.sub(r"\{\w+:(\w+)\|[\w|]+\}", r"\1", route.path)
    return re.sub(r"\{\w+(:[^/]*)?\}", lambda place: "1" if r"\d" in place[0] else "x", path)


async def test_a_token_that_is_nearly_right_opens_no_route(plant):
    client = await (await plant.start(PLANT)).client()
    token = client.session.headers.pop("Authorization").split()[1]
    closed = [route for route in all_routes() if route.role != "anyone" and not route.is_page]
    for route in closed:
        for given in (None, "Bearer", f"Bearer {token[:-1]}", f"Basic {token}", "Bearer é"):
            headers = {"Authorization": given} if given else {}
            async with client.request(route.method, address(route), headers=headers) as response:
                assert response.status == 401, (route, given)
    assert (await client.get("/api/v1/tags", headers={"Authorization": f"bearer {token}"})).status == 200


async def test_the_token_is_private_and_outlives_a_restart(plant):
    await (await plant.start(PLANT)).client()
    file = plant.data / "admin.token"
    token = file.read_text()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    await plant.restart()
    await plant.client()
    assert file.read_text() == token


@pytest.mark.parametrize(
    "body",
    [
        *(
            b"{",
            b"[]",
            b"null",
            b"7",
            b'"text"',
            b"\xff\xfe\xfd",
            b"[" * 100_000,
            b"9" * 5000,
            b" " * (3 << 20),
        ),
        *(b'{"value": %s}' % value for value in (b"NaN", b"1e999", b'"\\ud800"', b"1" + b"0" * 30)),
        b'{"value": 1, "value": 2}',
        b'{"\\ud800": 1, "\\ud800": 2}',
        b'{"": {}, "kind": [], "name": {}, "path": [], "id": [], "triggers": 1, "parameters": 1}',
    ],
    ids=lambda body: ascii(body[:24]),
)
async def test_a_bad_body_is_refused_with_a_sentence(plant, body):
    client = await (await plant.start(PLANT)).client()
    for route in all_routes():
        if route.method in ("POST", "PUT") and not re.search(READS_NO_BODY, route.path):
            async with client.request(route.method, address(route), data=body[:], chunked=True) as response:
                assert 400 <= response.status < 500, route
                assert (await response.json()).keys() == {"error", "problems"}
    assert plant.value("x") == 0


async def test_a_body_that_is_not_compressed_as_it_claims(plant):
    client = await (await plant.start(PLANT)).client()
    response = await client.put(
        "/api/v1/tags/x/value", data=b"plain text", headers={"Content-Encoding": "gzip"}
    )
    assert response.status == 400


async def test_an_address_that_is_not_unicode(plant):
    client = await (await plant.start(PLANT)).client()
    token = client.session.headers["Authorization"].encode()
    for path in (b"tags/\xff%ff", b"runs?workflow=\xff%ed%a0%80", b"tags?\xff=1", b"tags?after=\xff"):
        reader, writer = await asyncio.open_connection(client.host, client.port)
        writer.write(b"GET /api/v1/%s HTTP/1.1\r\nHost: a\r\nAuthorization: %s\r\n\r\n" % (path, token))
        assert (await reader.readline()).split()[1] in (b"200", b"400", b"404")
        writer.close()


async def test_unknown_routes_and_methods_answer_in_json(plant):
    await plant.start(PLANT)
    assert (await plant.api("GET", "/nothing", status=404))["error"] == "There is no such route."
    assert (await plant.api("DELETE", "/tags", status=405))["error"]
