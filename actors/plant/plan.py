"""What a reload would do: the difference between the running plant and its files as they are now."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tagwright.actors.plant.assembly import Assembly, Entries, Stored
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.problems import Invalid, Origin, Problem
from tagwright.actors.plant.section import Entry
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.settings import Settings
from tagwright.runtime.collector import collector_paused


class Change(NamedTuple):
    action: Literal["add", "change", "remove"]
    section: str
    key: str
    entry: Entry | None = None
    fields: tuple[str, ...] = ()


@dataclass
class Plan:
    settings: Settings
    changed_settings: tuple[str, ...]
    assembly: Assembly
    changes: list[Change] = field(default_factory=list)
    moved: list[tuple[Entry, Origin | None]] = field(default_factory=list)
    """Running definitions that are the same, but now stand elsewhere."""
    unchanged: int = 0

    def shown(self) -> dict[str, Any]:
        changes = [
            {"action": action, "kind": SECTIONS[section].noun, "id": key, "fields": fields}
            for action, section, key, _, fields in self.changes
        ]
        if self.changed_settings:
            changes.insert(
                0,
                {
                    "action": "change",
                    "kind": "plant",
                    "id": self.settings.name,
                    "fields": self.changed_settings,
                },
            )
        return {"changes": changes, "unchanged": self.unchanged, "warnings": self.assembly.warnings}


def make_plan(source: Path, settings: Settings, running: Entries, stored: Stored) -> Plan:
    """Changes nothing, so it can run in a thread while the plant goes on."""
    with collector_paused():
        loaded = load_plant(source)
        assembly = Assembly(loaded.entries, stored, loaded.settings)
        plan = Plan(loaded.settings, _differences(settings, loaded.settings), assembly)
        plan.assembly.warnings[:0] = map(str, loaded.warnings)
        zone_changed = settings.zone() != loaded.settings.zone()
        broken = []
        for name, entries in loaded.entries.items():
            plan.changes += [Change("remove", name, key) for key in running[name] if key not in entries]
            for key in list(entries):
                # One at a time: freeing thousands of models at once would hold the GIL.
                new, old = entries.pop(key), running[name].get(key)
                plan.assembly.specs[name].pop(key, None)
                if (
                    new.problem is not None
                    and old is not None
                    and old.spec is not None
                    and old.origin is None
                ):
                    noun = SECTIONS[name].noun
                    broken.append(f'The {noun} "{key}", made through the API, would break: {new.problem}')
                _compare(plan, name, key, old, new, zone_changed)
    gone = (running[each.section][each.key].origin for each in plan.changes if each.action == "remove")
    for file in sorted({origin.file for origin in gone if origin} & loaded.hollow_files):
        broken.append(
            f"{file} now defines nothing, as if it was cut short while being saved. "
            'To remove all that it had, write "tags: []" in it'
        )
    if broken:
        raise Invalid([Problem(sentence) for sentence in broken])
    return plan


def _compare(plan: Plan, name: str, key: str, old: Entry | None, new: Entry, zone_changed: bool) -> None:
    fields: tuple[str, ...] = ()
    if old is not None and old.spec is not None and new.spec is not None:
        fields = _differences(old.spec, new.spec)
        if not fields and zone_changed and _follows_plant_zone(new.spec):
            fields = ("timeZone",)
    if old is None or fields or (old.spec is None) != (new.spec is None):
        plan.changes.append(Change("add" if old is None else "change", name, key, new, fields))
        return
    plan.unchanged += 1
    if old.origin != new.origin:
        plan.moved.append((old, new.origin))


def _differences(old: Any, new: Any) -> tuple[str, ...]:
    # JSON tells 1 from true, which == does not, and == sees into secrets, which JSON does not.
    before, after = old.model_dump(), new.model_dump()
    if before == after and old.model_dump_json() == new.model_dump_json():
        return ()
    names = {**before, **after}
    return tuple(
        name for name in names if (a := before.get(name)) != (b := after.get(name)) or repr(a) != repr(b)
    )


def _follows_plant_zone(spec: Any) -> bool:
    parts = (
        part for part in (spec, *getattr(spec, "triggers", ())) if getattr(part, "type", "") != "interval"
    )
    return any(getattr(part, "time_zone", "") is None for part in parts)
