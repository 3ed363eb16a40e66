"""The same routes for every section of the plant: list, create, read, replace, delete, pause and resume."""

from functools import partial
from typing import Any

from aiohttp import web

from tagwright.api.web import Call, NamedPage, Role, Routes, json_response


def add_definition_routes(
    routes: Routes, path: str, section: str, editor: Role, *, pausable: bool = False, key: str = "{key}"
) -> None:
    @routes.add("GET", path, "viewer")
    async def list_all(call: Call) -> Any:
        definitions = call.appliance.definitions
        return call.query(NamedPage).of(
            section, definitions.entries[section], partial(definitions.view, section)
        )

    @routes.add("POST", path, editor)
    async def create(call: Call) -> Any:
        definitions = call.appliance.definitions
        created = await definitions.create(section, await call.json(), call.cause)
        return json_response(definitions.view(section, created), status=201)

    @routes.add("GET", f"{path}/{key}", "viewer")
    async def read(call: Call) -> Any:
        return call.appliance.definitions.view(section, call["key"])

    @routes.add("PUT", f"{path}/{key}", editor)
    async def replace(call: Call) -> Any:
        await call.appliance.definitions.replace(section, call["key"], await call.json(), call.cause)
        return await read(call)

    @routes.add("DELETE", f"{path}/{key}", editor)
    async def delete(call: Call) -> Any:
        await call.appliance.definitions.delete(section, call["key"], call.cause)
        return web.Response(status=204)

    if pausable:

        @routes.add("POST", f"{path}/{key}/{{verb:pause|resume}}", editor)
        async def set_enabled(call: Call) -> Any:
            await call.appliance.definitions.set_enabled(
                section, call["key"], call["verb"] == "resume", call.cause
            )
            return await read(call)
