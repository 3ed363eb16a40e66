"""Finding what a question is about, and putting its answer together."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from tagwright.actors.plant.definitions import Definitions
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.suggestions import nearest
from tagwright.actors.why.origin import explain_tag
from tagwright.actors.why.runners import explain_runner
from tagwright.runtime.errors import Conflict, NotFound
from tagwright.runtime.messages import thaw

EXPLAINED = ("workflows", "jobs", "handlers", "alarms", "tags")


async def explain(plant: Plant, definitions: Definitions, section: str, key: str) -> dict[str, Any]:
    entry, is_tag = definitions.entry(section, key), section == "tags"
    answer = await (explain_tag(plant, key, entry) if is_tag else explain_runner(plant, section, key, entry))
    name = key if is_tag or entry.spec is None else entry.spec.name
    whole: dict[str, Any] = thaw({"kind": SECTIONS[section].noun, "id": key, "name": name} | answer)
    return whole | {"sentences": list(_sentences(whole))}


async def explain_named(plant: Plant, definitions: Definitions, name: str) -> dict[str, Any]:
    """By id, path or name, or as `workflow/ID`, `job/ID`, `handler/ID`, `alarm/ID` or `tag/PATH`."""
    entries, (kind, _, rest) = definitions.entries, name.partition("/")
    found = [(section, name) for section in EXPLAINED if name in entries[section]]
    if f"{kind}s" in EXPLAINED and rest in entries[f"{kind}s"]:
        found = [(f"{kind}s", rest)]
    found = found or [
        (section, key)
        for section in EXPLAINED[:-1]
        for key, entry in entries[section].items()
        if entry.spec is not None and entry.spec.name.casefold() == name.casefold()
    ]
    found = found or [
        (section, id_from(name)) for section in EXPLAINED[:-1] if id_from(name) in entries[section]
    ]
    if not found:
        guess = nearest(name, chain.from_iterable(entries[section] for section in EXPLAINED))
        raise NotFound(f'there is no workflow, job, handler, alarm or tag "{name}"{guess}')
    if len(found) > 1:
        choices = " or ".join(f"{SECTIONS[section].noun}/{key}" for section, key in found[:10])
        raise Conflict(f'several things are called "{name}": ask for {choices}')
    return await explain(plant, definitions, *found[0])


def _sentences(answer: dict[str, Any]) -> Iterator[str]:
    yield from (finding["text"] for finding in answer["findings"])
    for trigger in answer.get("triggers", ()):
        yield trigger["heading"]
        yield from (finding["text"] for finding in trigger["findings"])
