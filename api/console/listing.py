"""Lists of definitions, and what their pages have in common."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import ConfigDict, Field

from tagwright.actors.plant.export import as_typed
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.section import Entry
from tagwright.actors.plant.sections import SECTIONS
from tagwright.api.access.roles import Forbidden
from tagwright.api.definition_routes import SearchedPage
from tagwright.api.web import Call
from tagwright.drivers.driver import DeviceSpec
from tagwright.runtime.errors import NotFound
from tagwright.runtime.messages import thaw

RECENT_RUNS = 15


class ConsolePage(SearchedPage):
    model_config = ConfigDict(extra="ignore")  # A page has filters of its own beside these.

    limit: int = Field(50, ge=1, le=200)


def listing(
    call: Call, section: str, narrow: Callable[[Collection[str]], Collection[str]] | None = None
) -> dict[str, Any]:
    """One page of a section, searched as the API does it. `narrow` filters the keys further."""
    definitions, asked = call.appliance.definitions, call.query(ConsolePage)
    entries = definitions.entries[section]
    found = asked.matches(entries, by_name=SECTIONS[section].key_field == "id")
    found = narrow(found) if narrow else found
    page = asked.of("rows", found, lambda key: definitions.view(section, key) | _identity(entries, key))
    return page | {"found": len(found), "total": len(entries)}


def keys_called(call: Call, section: str, words: str) -> set[str]:
    """All that a search finds, and what the words may have named: a deleted one still has its records."""
    search, entries = call.parse(SearchedPage, {"search": words}), call.appliance.definitions.entries
    return {*search.matches(entries[section], by_name=True), words[:100], id_from(words)}


def _identity(entries: Mapping[str, Entry], key: str) -> dict[str, Any]:
    return {"key": key, "spec": entries[key].spec}


def definition(call: Call, section: str) -> dict[str, Any]:
    """For the page of one definition. Its `spec` is None if it no longer fits the plant."""
    definitions, key = call.appliance.definitions, call["key"]
    item = definitions.view(section, key) | _identity(definitions.entries[section], key)
    return {"item": item, "may_change": may_change(call, item["spec"])}


def may_change(call: Call, spec: Any) -> bool:
    try:
        call.caller.require("admin" if spec is None or isinstance(spec, DeviceSpec) else "engineer")
        call.caller.require_for(spec)
    except Forbidden:
        return False
    return True


def as_given(call: Call, section: str, key: str) -> dict[str, Any]:
    """A definition without the defaults that its author left out, and without how it is doing."""
    definitions = call.appliance.definitions
    if (spec := definitions.entry(section, key).spec) is not None:
        return call.caller.shown(section, as_typed(spec, "json"))
    stored = call.view(section, key)
    return {name: thaw(given) for name, given in stored.items() if name not in ("source", "problem")}


async def one_run(call: Call, run_id: int, owner: str | None) -> dict[str, Any]:
    """Knowing the owner saves a search through all of them."""
    if owner is None:
        return dict(await call.plant.runs.one(run_id))
    found = await call.plant.runs.newest(owner=owner, before=run_id + 1, limit=1, detail=True)
    if not found or found[0]["id"] != run_id:
        raise NotFound(f"there is no run {run_id}: retention may have removed it")
    return found[0]


async def add_last_runs(call: Call, kind: str, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        row["lastRun"] = next(iter(await call.plant.runs.newest(owner=f"{kind}/{row['key']}", limit=1)), None)
