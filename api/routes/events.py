"""Server-sent events."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from aiohttp import web
from pydantic import Field

from tagwright.actors.plant.plant import Plant
from tagwright.api.access.guessing import TooMany
from tagwright.api.auth import identify
from tagwright.api.changes import Changes
from tagwright.api.web import Call, Routes
from tagwright.runtime.model import Model

routes = Routes()

# These times are real even under a virtual clock, because the reader is.
LOOK_EVERY_S = 0.2
KEEP_ALIVE_S = 15.0
STALLED_AFTER_S = 30.0
MAX_STREAMS = 200
MAX_STREAMS_PER_CALLER = 50
CHUNK_BYTES = 32 << 10


class Interest(Model):
    tags: list[str] = Field([], max_length=1000)
    """The paths of the tags to follow. Repeat the parameter for each."""


class _Readers:
    def __init__(self, _plant: Plant) -> None:
        self._open: Counter[str] = Counter()

    @contextmanager
    def admit(self, name: str) -> Iterator[None]:
        if self._open[name] >= MAX_STREAMS_PER_CALLER or self._open.total() >= MAX_STREAMS:
            raise TooMany("Too many event streams are open", STALLED_AFTER_S)
        self._open[name] += 1
        try:
            yield
        finally:
            self._open -= Counter([name])


@routes.add("GET", "/events", "viewer", query=Interest, media_type="text/event-stream")
async def follow_events(call: Call) -> Any:
    """Follow tags, devices, alarms, runs and the service's health."""
    interest = call.parse(Interest, {**call.request.query, "tags": call.request.query.getall("tags", [])})
    with call.plant.service(_Readers).admit(call.user):
        changes = Changes(call.plant, filter(None, interest.tags))
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        try:
            await response.prepare(call.request)
            await _stream(call, changes, response)
        except (ConnectionError, TimeoutError):
            if call.request.transport is not None:
                call.request.transport.abort()
        return response


async def _stream(call: Call, changes: Changes, response: web.StreamResponse) -> None:
    """Until the reader leaves or loses its access, or the service stops."""
    request, sent_at = call.request, monotonic()
    while request.transport is not None and identify(request, call.plant).may("viewer"):
        is_last = call.plant.stopping
        for chunk in _chunks(changes, keep_alive=monotonic() - sent_at > KEEP_ALIVE_S):
            async with asyncio.timeout(STALLED_AFTER_S):
                await response.write(chunk)
            await asyncio.sleep(0)
            sent_at = monotonic()
        if is_last:
            return
        await asyncio.sleep(LOOK_EVERY_S)


def _chunks(changes: Changes, *, keep_alive: bool) -> Iterator[bytes]:
    chunk = bytearray(b":\n\n" if keep_alive else b"")
    for name, data in changes.look():
        chunk += f"event: {name}\ndata: {json.dumps(data)}\n\n".encode()
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)
