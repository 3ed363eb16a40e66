import asyncio
import gzip

import pytest

from tagwright.api.web import MAX_BODY_VALUES, MAX_PROBLEMS

VALUE = "/tags/x/value"


@pytest.fixture(autouse=True)
async def started(plant):
    await plant.start("tags: [{path: x, type: json, initial: 0}]")


async def status_with_no_body_sent(plant, request_line, size, *, signed_in):
    client = await plant.client()
    token = client.session.headers["Authorization"] if signed_in else "none"
    reader, writer = await asyncio.open_connection(client.host, client.port)
    head = f"{request_line} HTTP/1.1\r\nHost: box\r\nAuthorization: {token}\r\nContent-Length: {size}"
    writer.write(f"{head}\r\n\r\n".encode())
    try:
        return int((await asyncio.wait_for(reader.readline(), 15)).split()[1])
    finally:
        writer.close()


async def test_a_large_body_is_refused_before_it_is_read(plant):
    assert await status_with_no_body_sent(plant, f"PUT /api/v1{VALUE}", 3 << 20, signed_in=True) == 413
    assert await status_with_no_body_sent(plant, "POST /api/v1/login", 17 << 10, signed_in=False) == 413


async def test_a_body_that_never_comes_is_given_up(plant, monkeypatch):
    monkeypatch.setattr("tagwright.api.web.BODY_TIMEOUT_S", 0.05)
    assert await status_with_no_body_sent(plant, "POST /api/v1/login", 10, signed_in=False) == 408


async def test_a_stranger_gets_little_work_out_of_the_sign_in(visitors):
    stranger, flood = await visitors.new(), {f"k{number}": 1 for number in range(1000)}
    assert len((await stranger.api("POST", "/login", flood, status=400))["problems"]) == MAX_PROBLEMS
    await stranger.api("POST", "/login", data=b" " * (17 << 10), chunked=True, status=413)
    packed = {"data": gzip.compress(b" " * (1 << 20)), "headers": {"Content-Encoding": "gzip"}}
    assert "compressed" in (await stranger.api("POST", "/login", status=400, **packed))["error"]


@pytest.mark.parametrize("item", [0, [], "", '\\"'])
async def test_too_many_values_are_refused(plant, item):
    answer = await plant.api("PUT", VALUE, {"value": [item] * (MAX_BODY_VALUES + 1)}, status=400)
    assert answer["error"] == "The body has more than 100,000 values"


async def test_commas_inside_text_are_no_values(plant):
    await plant.api("PUT", VALUE, {"value": (text := '1,"[",\\' * MAX_BODY_VALUES)})
    assert plant.value("x") == text


@pytest.mark.parametrize("depth", [70, 900, 50_000])
async def test_deep_nesting_is_refused(plant, visitors, depth):
    admin, body = await visitors.with_token("admin"), '{"value": %s}' % ("[" * depth + "]" * depth)
    assert "nested" in (await admin.api("PUT", VALUE, data=body, status=400))["error"]
