"""The pages that make and change a definition. Their forms come from the plant's JSON Schema."""

from typing import Any, NamedTuple

from tagwright.actors.plant.sections import SECTIONS
from tagwright.api.access.users import Users
from tagwright.api.console.formats import SPELLINGS
from tagwright.api.console.listing import as_given
from tagwright.api.console.page import Pages, render
from tagwright.api.web import Call, Role
from tagwright.runtime.errors import Conflict


class Part(NamedTuple):
    """Of a form."""

    title: str
    fields: str
    """Their names, with spaces between. `*` is all that no other part has."""
    note: str = ""


def add_editor(
    pages: Pages,
    section: str,
    role: Role,
    *parts: Part,
    blank: dict[str, Any] | None = None,
    api_path: str | None = None,
    template: str = "editor.html",
) -> None:
    """`/new/SECTION` starts from `blank` and its query, or from `?copy=KEY`. `/edit/SECTION/KEY` edits."""
    noun, key_field = SECTIONS[section].noun, SECTIONS[section].key_field

    def show(call: Call, key: str | None, draft: dict[str, Any]) -> Any:
        setup = {
            "section": section,
            "apiPath": api_path or f"/{section}",
            "keyField": key_field,
            "key": key,
            "draft": draft,
            "spellings": SPELLINGS,
            "users": sorted(call.plant.service(Users).by_email()),
        }
        return render(call, template, under=f"/{section}", noun=noun, parts=parts, setup=setup)

    @pages.get(f"/new/{section}", role)
    async def new(call: Call) -> Any:
        query = call.request.query
        if "copy" not in query:
            return show(call, None, {**(blank or {}), **query})
        draft = as_given(call, section, query["copy"])
        draft.pop(key_field, None)
        return show(call, None, draft | ({"name": f"{draft['name']} (copy)"} if "name" in draft else {}))

    @pages.get(f"/edit/{section}/{{key:.+}}", role)
    async def edit(call: Call) -> Any:
        entry = call.appliance.definitions.entry(section, call["key"])
        if entry.origin is not None:
            raise Conflict(f"this {noun} belongs to the plant file: change it at {entry.origin}")
        call.caller.require_for(entry.spec)
        return show(call, call["key"], as_given(call, section, call["key"]) | {key_field: call["key"]})
