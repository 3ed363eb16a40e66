"""The running plant as one plant file: what its files define and what was made through the API."""

import asyncio
import re
from itertools import count
from typing import Any

from pydantic import SecretStr

from tagwright.actors.credentials import without_tokens
from tagwright.actors.expressions import is_template
from tagwright.actors.mesh.actor import Mesh
from tagwright.actors.plant.assembly import Entries, as_given
from tagwright.actors.plant.definitions import Definitions
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.settings import Settings


async def export_plant(plant: Plant, definitions: Definitions) -> dict[str, Any]:
    async with definitions.lock:
        return await asyncio.to_thread(_document, _with_all_peers(plant), definitions.entries)


def _with_all_peers(plant: Plant) -> Settings:
    settings, peers = plant.settings, tuple(peer.spec for peer in plant.service(Mesh).peers.values())
    if settings.mesh is None or not peers:
        return settings
    return settings.model_copy(update={"mesh": settings.mesh.model_copy(update={"peers": peers})})


def _document(settings: Settings, entries: Entries) -> dict[str, Any]:
    names: set[str] = set()
    document = _portable(as_given(settings), "", names)
    for name, of_section in entries.items():
        # A stored definition that no longer fits the plant would make the whole file invalid.
        if specs := [(key, entry.spec) for key, entry in of_section.items() if entry.spec is not None]:
            document[name] = [
                _portable(without_tokens(as_typed(spec), _as_secret), key, names) for key, spec in specs
            ]
    return dict(document)


def as_typed(spec: Any, mode: str = "python") -> dict[str, Any]:
    """Without what checking has filled in, and with what names it first."""
    given: dict[str, Any] = spec.model_dump(mode=mode, exclude_unset=True)
    if "id" in given and given["id"] == id_from(given["name"]):
        del given["id"]
    if "path" in given and not given.get("device"):
        given.pop("writable", None)
    for trigger in given.get("triggers", ()):
        if trigger.get("label") == trigger["kind"]:
            del trigger["label"]
    return {key: given[key] for key in ("name", "path") if key in given} | given


def _as_secret(header: str) -> str | SecretStr:
    return header if is_template(header) else SecretStr(header)


def _portable(value: Any, place: str, names: set[str]) -> Any:
    """JSON data. A password that was typed into a definition becomes a secret, with a name of its own."""
    if isinstance(value, SecretStr):
        stem = re.sub(r"[^A-Z0-9]+", "_", place.upper()).strip("_")[-90:]
        numbered = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        names.add(name := next(each for each in numbered if each not in names))
        return {"secret": name}
    if isinstance(value, dict):
        return {key: _portable(item, f"{place}_{key}", names) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item, place, names) for item in value]
    return value
