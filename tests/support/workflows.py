"""One small plant for tests of workflows, so that a test gives only its workflows."""

import asyncio

import yaml

from tagwright.actors.causes import root
from tagwright.actors.workflow.calls import run_now

TAGS = """
devices:
  - {name: plc, kind: standIn}
  - {name: other, kind: standIn}
tags:
  - {path: In, type: int, initial: 0}
  - {path: In2, type: int, initial: 0}
  - {path: Out, type: int, initial: 0, max: 100}
  - {path: Any, type: json, initial: 0}
  - {path: Flag, type: bool, initial: false}
  - {path: Temp, device: plc, address: temp, type: float}
  - {path: Valve, device: plc, address: valve, type: bool, writable: true}
  - {path: Pump, device: other, address: pump, type: bool, writable: true}
"""

OPEN = "{kind: write, path: Valve, value: true}"
CLOSE = "{kind: write, path: Valve, value: false}"
OPENED, CLOSED = ("Valve", True), ("Valve", False)
ON_IN = "{kind: tagChange, path: In}"


def log(message):
    return f'{{kind: log, message: "{message}"}}'


def delay(seconds):
    return f"{{kind: delay, ms: {round(seconds * 1000)}}}"


def script(source, more=""):
    return f'{{kind: script, script: "{source}", {more}}}'


def workflow(*steps, name="w", on="{kind: manual}", last="", more=""):
    """As YAML on one line. `on` is its triggers, and `last` its `finally`."""
    return f"{{name: {name}, triggers: [{on}], steps: [{', '.join(steps)}], finally: [{last}], {more}}}"


def plant_with(*workflows, handlers=""):
    return f"{TAGS}workflows: [{', '.join(workflows)}]\nhandlers: [{handlers}]\n"


async def start(plant, *workflows, handlers="", **options):
    await plant.start(plant_with(*workflows, handlers=handlers), **options)


async def save(plant, definition, key=None):
    """Create a workflow through the API or, given its id, replace it."""
    method, path = ("PUT", f"/workflows/{key}") if key else ("POST", "/workflows")
    return await plant.api(method, path, yaml.safe_load(definition))


async def begin(plant, name="w", trigger=None, **parameters):
    """Run now, without waiting for the end. Gives the task that will have the record."""
    task = asyncio.ensure_future(run_now(plant.appliance.plant, name, parameters, root("user/ada"), trigger))
    await plant.advance(0)
    return task


async def run(plant, name="w", trigger=None, **parameters):
    """Run now, with up to a minute of the clock's time. Gives the record."""
    task = await begin(plant, name, trigger, **parameters)
    if plant.clock:
        await plant.clock.wait_out(task, 61)
    return await task


async def endings(plant, name="w"):
    """Each run's error, or its outcome if it has none."""
    return [each["error"] or each["outcome"] for each in await plant.runs(name)]
