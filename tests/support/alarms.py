"""One alarm, `hot`, in a small plant."""

import yaml

from support.workflows import log

TAGS = """
devices: [{name: plc, kind: standIn}]
tags:
  - {path: In, type: int, initial: 0}
  - {path: Flag, type: bool, initial: false}
  - {path: Temp, device: plc, address: temp, type: float}
  - {path: Valve, device: plc, address: valve, type: bool, writable: true}
"""
SAY = log("{{ trigger.kind }} {{ value }}")


def alarm(more="", *, path="In", on_raise=SAY, on_clear=SAY, threshold=10):
    condition = f'path: {path}, operator: ">", threshold: {threshold}'
    return f"{{name: Hot, {condition}, onRaise: [{on_raise}], onClear: [{on_clear}], {more}}}"


def plant_with(*alarms):
    return f"{TAGS}alarms: [{', '.join(alarms)}]\n"


async def create(plant, definition):
    await plant.start(plant_with())
    return await plant.api("POST", "/alarms", yaml.safe_load(definition))


async def state(plant):
    """`(active, acknowledged)`"""
    shown = await plant.api("GET", "/alarms/hot")
    return shown["active"], shown["acknowledged"]


async def said(plant):
    return await plant.logs(alarm="hot")


async def changes(plant):
    """Oldest first."""
    entries = (await plant.api("GET", "/alarm-journal?limit=1000"))["entries"]
    return [entry["change"] for entry in reversed(entries)]
