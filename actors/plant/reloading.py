"""Making the running plant follow its files. Whatever has not changed is not touched."""

import asyncio
import logging
from pathlib import Path
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.plant.assembly import Stored
from tagwright.actors.plant.definitions import Definitions
from tagwright.actors.plant.plan import Plan, make_plan
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.problems import Invalid
from tagwright.actors.plant.sections import SECTIONS

log = logging.getLogger(__name__)

FINALLY_WITHIN_S = 2.0
USED_BY_RUNS = ("tags", "devices")


async def reload_plant(
    plant: Plant, definitions: Definitions, source: Path, cause: Cause, *, plan_only: bool
) -> dict[str, Any]:
    # An asker who goes away must not leave the plant half changed.
    return await asyncio.shield(_reload(plant, definitions, source, cause, plan_only))


async def _reload(
    plant: Plant, definitions: Definitions, source: Path, cause: Cause, plan_only: bool
) -> dict[str, Any]:
    async with definitions.lock:
        plant.check_running()
        planning = asyncio.get_running_loop().run_in_executor(
            None, make_plan, source, plant.settings, definitions.entries, Stored.of(plant.store)
        )
        plant.clock.hold(planning)
        try:
            plan = await planning
        except Invalid as invalid:
            if not plan_only:
                plant.audit.note(cause, "plant.reload", str(source), error=str(invalid.problems[0]))
            raise
        if not plan_only:
            plant.check_running()
            await _carry_out(plan, plant, definitions)
            _note(plan, plant, source, cause)
            await plant.store.try_commit()  # The files are the record of it.
        return plan.shown() | {"applied": not plan_only}


async def _carry_out(plan: Plan, plant: Plant, definitions: Definitions) -> None:
    # Even the same ones, since their lines may have moved and their secrets may have been mended.
    plant.take_settings(plan.settings)
    definitions.take_notes_of(plan.assembly)
    for entry, origin in plan.moved:
        entry.origin = origin

    starting = [
        change for change in plan.changes if change.entry is not None and change.entry.spec is not None
    ]
    ending = [
        change for change in reversed(plan.changes) if change.entry is None or change.entry.spec is None
    ]
    last = [change for change in ending if change.section in USED_BY_RUNS]
    for change in (*starting, *(change for change in ending if change.section not in USED_BY_RUNS)):
        definitions.apply(change.section, change.key, change.entry)

    # The `finally` of a run that was just cancelled may still need a tag that is going.
    paths = (f"{SECTIONS[change.section].noun}/{change.key}" for change in plan.changes)
    cancelled = [over for path in paths if path in plant.workflows and (over := plant.workflows[path].over())]
    if last and cancelled:
        await plant.clock.wait_out(asyncio.gather(*cancelled), FINALLY_WITHIN_S)
    for change in last:
        definitions.apply(change.section, change.key, change.entry)


def _note(plan: Plan, plant: Plant, source: Path, cause: Cause) -> None:
    changed = len(plan.changes) + bool(plan.changed_settings)
    log.info("Reloaded %s: %d changed, %d unchanged", source, changed, plan.unchanged)
    plant.audit.note(cause, "plant.reload", str(source), settings=plan.changed_settings)
    for action, section, key, _, _ in plan.changes:
        verb = {"add": "create", "change": "change", "remove": "delete"}[action]
        plant.audit.note(cause, f"{SECTIONS[section].noun}.{verb}", key, source=str(source))
