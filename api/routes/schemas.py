"""What the plant file and this API look like, for programs."""

import asyncio
import json
from collections.abc import Callable
from functools import cache
from typing import Any

from aiohttp import web

from tagwright.api.app import all_routes
from tagwright.api.openapi import openapi
from tagwright.api.schema import plant_schema
from tagwright.api.web import Call, Routes

routes = Routes()


@cache
def _encoded(make: Callable[[], Any]) -> bytes:
    return json.dumps(make(), separators=(",", ":")).encode()


async def _answer(make: Callable[[], Any]) -> web.Response:
    # The first time takes long enough to hold up the plant.
    return web.Response(body=await asyncio.to_thread(_encoded, make), content_type="application/json")


@routes.add("GET", "/schema", "viewer")
async def read_plant_schema(_call: Call) -> Any:
    """The JSON Schema of a plant file."""
    return await _answer(plant_schema)


def _document() -> dict[str, Any]:
    return openapi(all_routes())


@routes.add("GET", "/openapi.json", "viewer")
async def read_openapi(_call: Call) -> Any:
    """This API, in OpenAPI 3.1."""
    return await _answer(_document)
