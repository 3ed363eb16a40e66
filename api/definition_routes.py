"""The same routes for every section of the plant: list, create, read, replace, delete, pause and resume."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from pydantic import Field

from tagwright.actors.plant.section import Entry
from tagwright.actors.plant.sections import SECTIONS
from tagwright.api.answers import Definition, named_page
from tagwright.api.web import Call, NamedPage, Role, Routes


class SearchedPage(NamedPage):
    search: str = Field("", max_length=200)
    """Words that must all be in the path, or in the id or name, in any case."""

    def matches(self, entries: Mapping[str, Entry], *, by_name: bool) -> Collection[str]:
        keys: Collection[str] = entries
        for word in set(self.search.casefold().split()[:8]):
            keys = [
                key
                for key in keys
                if word in key.casefold()
                or (by_name and (spec := entries[key].spec) and word in spec.name.casefold())
            ]
        return keys


def add_definition_routes(
    routes: Routes, path: str, section: str, editor: Role, *, pausable: bool = False, key: str = "{key}"
) -> None:
    model, noun, key_field = SECTIONS[section].model, SECTIONS[section].noun, SECTIONS[section].key_field
    one = f"{path}/{key}"

    def check_role(call: Call, data: Any) -> None:
        if not call.may("admin"):
            call.definition(section, data)

    def check_role_for_saved(call: Call) -> None:
        entry = call.appliance.definitions.entry(section, call["key"])
        if entry.spec is None:
            call.caller.require("admin", f"A {noun} that no longer fits the plant")
        call.caller.require_for(entry.spec)

    @routes.add(
        "GET",
        path,
        "viewer",
        summary=f"List the {section}",
        query=SearchedPage,
        answer=named_page(section, Definition),
    )
    async def list_all(call: Call) -> Any:
        definitions, page = call.appliance.definitions, call.query(SearchedPage)
        keys = page.matches(definitions.entries[section], by_name=key_field == "id")
        return page.of(section, keys, partial(call.view, section))

    @routes.add("POST", path, editor, status=201, summary=f"Create a {noun}", body=model, answer=Definition)
    async def create(call: Call) -> Any:
        definitions, data = call.appliance.definitions, await call.json()
        check_role(call, data)
        return call.view(section, await definitions.create(section, data, call.cause))

    @routes.add("GET", one, "viewer", summary=f"Read a {noun}, and how it is doing", answer=Definition)
    async def read(call: Call) -> Any:
        return call.view(section, call["key"])

    @routes.add("PUT", one, editor, summary=f"Replace a {noun}", body=model, answer=Definition)
    async def replace(call: Call) -> Any:
        definitions, data = call.appliance.definitions, await call.json()
        check_role_for_saved(call)
        # For what a file owns, the answer is that it does, whatever was sent.
        if isinstance(data, dict) and definitions.entry(section, call["key"]).origin is None:
            check_role(call, {key_field: call["key"]} | data)
        await definitions.replace(section, call["key"], data, call.cause)
        return await read(call)

    @routes.add("DELETE", one, editor, status=204, summary=f"Delete a {noun}")
    async def delete(call: Call) -> None:
        check_role_for_saved(call)
        await call.appliance.definitions.delete(section, call["key"], call.cause)

    if pausable:

        @routes.add(
            "POST",
            f"{one}/{{verb:pause|resume}}",
            editor,
            summary=f"Pause or resume a {noun}",
            answer=Definition,
        )
        async def set_enabled(call: Call) -> Any:
            await call.appliance.definitions.set_enabled(
                section, call["key"], call["verb"] == "resume", call.cause
            )
            return await read(call)
