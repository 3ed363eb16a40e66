"""What every driver must do, shown against a real server on loopback.

Each `tests/support/*_rig.py` has a class `Rig`, built with a scratch folder. It is an async context manager
whose server is listening once it is entered, and has:

- `port`, the server's own;
- `device(port)`, a device named "plc" as a plant file has it, reached on that port, with timeouts and
  keep-alives short enough to notice silence within a few seconds;
- `tag`, the protocol's fields of a writable tag that holds a whole number;
- `await set(value)` and `await get()`, that number on the server.

The driver reaches the server through a relay, which can refuse, cut and swallow connections.
"""

import asyncio
import importlib
import json
from pathlib import Path

import pytest

from support import eventually
from support.relay import Relay
from tagwright.actors import Refusal
from tagwright.runtime.topic import Listener

RIGS = sorted(file.stem.removesuffix("_rig") for file in Path(__file__).parents[1].glob("support/*_rig.py"))


class Site:
    def __init__(self, plant, rig, relay):
        self.plant, self.rig, self.relay = plant, rig, relay
        self.changes = []

    async def start(self):
        definition = {
            "devices": [self.rig.device(self.relay.port)],
            "tags": [{"path": "Count", "device": "plc", "writable": True, **self.rig.tag}],
        }
        await self.plant.start(json.dumps(definition), real_time=True)
        device = self.plant.appliance.plant.devices["plc"]
        if device.online is not None:
            self.changes.append("online" if device.online else "offline")
        device.changes.subscribe(Listener(lambda change: self.changes.append(change[0])))

    async def shows(self, value):
        await eventually(lambda: self.plant.appliance.read("Count")[:2] == (value, "good"), 30)
        await self.plant.appliance.plant.dispatcher.drain()

    async def turns_bad(self):
        await eventually(
            lambda: self.plant.appliance.read("Count").quality == "bad" and self.changes[-1:] == ["offline"],
            30,
        )


@pytest.fixture(params=RIGS)
async def site(request, plant, tmp_path):
    async with (
        importlib.import_module(f"support.{request.param}_rig").Rig(tmp_path) as rig,
        Relay(rig.port) as relay,
    ):
        await rig.set(1)
        yield Site(plant, rig, relay)
        await plant.stop()


async def test_it_reads_and_writes(site):
    await site.start()
    await site.shows(1)
    await site.rig.set(2)
    await site.shows(2)

    await site.plant.appliance.write("Count", 3)
    assert site.plant.value("Count") == 3

    async def written():
        return await site.rig.get() == 3

    await eventually(written)
    await site.rig.set(2)
    await site.shows(2)
    assert site.changes == ["online"]


async def test_down_at_start(site):
    await site.relay.refuse()
    await site.start()
    await site.turns_bad()
    await asyncio.sleep(0.6)  # further attempts fail meanwhile
    await site.relay.resume()
    await site.shows(1)
    assert site.changes == ["offline", "online"]


@pytest.mark.parametrize("fault", ["refuse", "swallow"], ids=["lost", "half-open"])
async def test_away_and_back_again(site, fault):
    await site.start()
    await site.shows(1)
    await getattr(site.relay, fault)()
    await site.turns_bad()
    with pytest.raises(Refusal, match="offline"):
        await site.plant.appliance.write("Count", 9)
    await site.rig.set(2)
    await asyncio.sleep(0.6)

    await site.relay.resume()
    await site.shows(2)
    assert await site.rig.get() == 2, "a refused write must not be sent later"
    assert site.changes == ["online", "offline", "online"]
