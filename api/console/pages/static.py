"""The console's styles, scripts and pictures."""

from pathlib import Path
from typing import Any

from aiohttp import web

from tagwright.api.console.page import HEADERS, Pages
from tagwright.api.web import Call
from tagwright.runtime.errors import NotFound

FILES = {file.name: file for file in (Path(__file__).parents[1] / "static").iterdir()}

pages = Pages()


@pages.add("GET", "/static/{name}", "anyone")
async def static_file(call: Call) -> Any:
    if call["name"] not in FILES:
        raise NotFound("there is no such file")
    # The browser asks each time whether its copy is current, so an upgrade shows at once.
    return web.FileResponse(FILES[call["name"]], headers=HEADERS | {"Cache-Control": "no-cache"})
