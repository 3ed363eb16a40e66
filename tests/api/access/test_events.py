import asyncio
import json
import socket

import pytest

from support import eventually
from tagwright.api.routes import events

PLANT = """
devices: [{name: plc, kind: standIn}]
tags:
  - {path: A, type: int, initial: 1}
  - {path: B, type: string, initial: ""}
  - {path: Other, type: int, initial: 0}
workflows:
  - {name: On A, triggers: [{kind: tagChange, path: A}], steps: [{kind: log, message: hi}]}
  - {name: Slow, triggers: [{kind: tagChange, path: Other}], steps: [{kind: delay, ms: 5000}]}
"""


@pytest.fixture(autouse=True)
async def started(plant, monkeypatch):
    monkeypatch.setattr(events, "LOOK_EVERY_S", 0.01)
    monkeypatch.setattr("tagwright.api.changes.LOOK_AT_RUNS_EVERY_S", 0.01)
    await plant.start(PLANT)


async def next_event(response, wanted):
    async with asyncio.timeout(15):
        while block := (await response.content.readuntil(b"\n\n")).decode():
            name, data = (line.partition(": ")[2] for line in block.split("\n")[:2])
            if name == wanted:
                return json.loads(data)
    return None


async def follow(visitor, query=""):
    response = await visitor.request("GET", f"/api/v1/events?{query}")
    assert response.content_type == "text/event-stream"
    return response


async def test_a_stream_begins_with_the_present_state(visitors):
    stream = await follow(await visitors.with_token("viewer"), "tags=A&tags=Gone")
    assert await next_event(stream, "health") == {"status": "ok", "problem": None}
    assert (await next_event(stream, "device")).items() >= {"name": "plc", "online": True}.items()
    assert await next_event(stream, "tag") == {
        "path": "A",
        "value": 1,
        "quality": "good",
        "reason": None,
        "timestamp": "2027-01-04T08:00:00.000Z",
    }
    assert (await next_event(stream, "tag"))["reason"] == "there is no such tag"


async def test_updates_are_coalesced_and_only_of_the_tags_asked_for(plant, visitors):
    stream = await follow(await visitors.with_token("viewer"), "tags=A")
    await next_event(stream, "tag")
    await plant.write("Other", 5)
    for value in range(2, 2001):
        await plant.appliance.write("A", value)
    seen = [await next_event(stream, "tag")]
    while seen[-1]["value"] != 2000:
        seen.append(await next_event(stream, "tag"))
    assert {event["path"] for event in seen} == {"A"}
    assert len(seen) < 500


async def test_text_cannot_forge_an_event(plant, visitors):
    await plant.write("B", text := "x\n\nevent: health\ndata: {}\r\u2028")
    stream = await follow(await visitors.with_token("viewer"), "tags=B")
    assert (await next_event(stream, "tag"))["value"] == text


async def test_runs_are_noticed_by_owner_also_when_they_end_after_later_ones(plant, visitors):
    stream = await follow(await visitors.with_token("viewer"))
    await plant.write("Other", 1)
    assert await next_event(stream, "run") == {"owners": ["workflow/slow"], "more": False}
    await plant.write("A", 2)
    assert (await next_event(stream, "run"))["owners"] == ["workflow/on-a"]
    await plant.advance(5)
    assert (await next_event(stream, "run"))["owners"] == ["workflow/slow"]


async def test_a_stream_ends_with_its_session(visitors):
    viewer = await visitors.signed_in("viewer")
    stream = await follow(viewer)
    await viewer.api("POST", "/logout")
    assert await next_event(stream, "tag") is None


async def test_a_reader_that_stalls_holds_little_and_is_cut_off(plant, monkeypatch):
    monkeypatch.setattr(events, "STALLED_AFTER_S", 0.3)
    client = await plant.client()
    token = client.session.headers["Authorization"]
    head = f"GET /api/v1/events?tags=B HTTP/1.1\r\nHost: box\r\nAuthorization: {token}"
    with socket.create_connection(("127.0.0.1", client.port)) as stalled:
        stalled.sendall(f"{head}\r\n\r\n".encode())
        [connection] = await eventually(lambda: client.server.runner.server.connections)
        held = []
        async with asyncio.timeout(30):
            while connection.transport is not None:
                held.append(connection.transport.get_write_buffer_size())
                await plant.appliance.write("B", f"{len(held):500000}")
                await asyncio.sleep(0.01)
    assert 0 < max(held) < 600_000


async def test_streams_are_limited_and_one_that_is_closed_makes_room(visitors, monkeypatch):
    monkeypatch.setattr(events, "MAX_STREAMS_PER_CALLER", 1)
    viewer = await visitors.with_token("viewer")
    first = await follow(viewer)
    await viewer.api("GET", "/events", status=429)
    await follow(await visitors.with_token("viewer"))
    first.close()

    async def is_admitted():
        return (await viewer.request("GET", "/api/v1/events")).ok

    await eventually(is_admitted)
