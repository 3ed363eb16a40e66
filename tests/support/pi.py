"""A plant beside a simulated PI server, on a real socket and a clock that runs fast."""

import asyncio
import json
import time

import pytest

from support import eventually
from tagwright.drivers.pi.values import TICKS_PER_S
from tagwright.drivers.simulators.pi import PiSimulator
from tagwright.runtime.clock import Clock

KILN = r"\\AF01\Works\Kiln 2|Shell temperature"
FLOW = r"\\PI01\Flow"
SPEED = 50
HOUR = 3600 * TICKS_PER_S

NOTE = {"kind": "log", "message": "{{ $trigger.result.value }}"}


class FastClock(Clock):
    """A second of waiting takes 20 ms. The date is the real one, unless `skew_s` says otherwise."""

    def __init__(self):
        self.skew_s = 0
        self.now = lambda: time.time() + self.skew_s
        self.monotonic = lambda: time.monotonic() * SPEED

    def call_later(self, delay_s, callback, *args):
        return super().call_later(delay_s / SPEED, callback, *args)

    def step_wall(self, by_s):
        self.skew_s += by_s

    async def advance(self, seconds):
        await asyncio.sleep(seconds / SPEED)


def workflow(name="follow", stream="kiln", steps=(NOTE,), enabled=True, **trigger):
    return {
        "name": name,
        "enabled": enabled,
        "triggers": [{"kind": "piWebApi", "connection": "historian", "stream": stream, **trigger}],
        "steps": list(steps),
    }


class Site:
    def __init__(self, plant, server):
        self.plant, self.server = plant, server
        self.streams = {"kiln": KILN, "flow": FLOW}
        plant.clock = FastClock()
        server.add(KILN, units="°C")
        server.add(FLOW)

    def add_streams(self, count):
        paths = {f"s{number}": rf"\\PI01\S{number}" for number in range(count)}
        for path in paths.values():
            self.server.add(path)
        self.streams |= paths
        return paths

    def device(self, **fields):
        streams = [{"name": name, "piPath": path} for name, path in self.streams.items()]
        return {"name": "historian", "kind": "piWebApi", "url": self.server.url, "streams": streams, **fields}

    def text(self, *workflows, tags=(), devices=(), **fields):
        devices = [self.device(**fields), *devices]
        return json.dumps(
            {"timeZone": "Europe/Brussels", "devices": devices, "tags": tags, "workflows": workflows}
        )

    async def start(self, *workflows, armed=True, **fields):
        """With no arguments, the plant file stays as it is."""
        await self.plant.start(
            self.text(*workflows, **fields) if workflows or fields else None, real_time=True
        )
        if armed:
            await self.armed()

    @property
    def actors(self):
        return self.plant.appliance.plant.supervisor.actors

    @property
    def connection(self):
        return self.actors["device/historian"]

    async def armed(self):
        """Every PI trigger gets live events."""

        def is_armed(actor):
            return actor.describe()["armed"] and actor.describe()["position"]

        triggers = [actor for path, actor in self.actors.items() if path.startswith("trigger/")]
        await eventually(lambda: all(is_armed(each) for each in triggers if each.spec.kind == "piWebApi"))

    async def offline_reason(self):
        await eventually(lambda: self.connection.online is False)
        return self.connection.reason

    def emit(self, *values, path=KILN, **fields):
        for value in values:
            self.server.emit(path, value, **fields)

    async def polls(self, count=3):
        """Until whatever was emitted has surely been polled."""
        goal = self.server.requests["poll"] + count
        await eventually(lambda: self.server.requests["poll"] >= goal)

    async def ended(self, count, name="follow"):
        """The runs that succeeded, once there are that many and no more follow."""

        async def enough():
            return len(await self.plant.runs(name, outcome="succeeded")) >= count

        await eventually(enough)
        await self.polls()
        return await self.plant.runs(name, outcome="succeeded")

    async def shows(self, live=(), *, backfilled=(), name="follow"):
        """Exactly these values have had their runs: the backfilled ones, and then the live ones."""
        expected = [(value, True) for value in backfilled] + [(value, False) for value in live]
        assert await self.seen(len(expected), name) == expected

    async def seen(self, count, name="follow"):
        inputs = [run["detail"]["input"] for run in await self.ended(count, name)]
        return [(each["result"]["value"], each["_metadata"]["backfilled"]) for each in inputs]

    async def run(self, *steps):
        """Run steps once, in a workflow of their own."""
        definition = {"name": f"run {time.monotonic_ns()}", "triggers": [{"kind": "manual"}], "steps": steps}
        created = await self.plant.api("POST", "/workflows", definition)
        return await self.plant.api("POST", f"/workflows/{created['id']}/run", {})


@pytest.fixture
async def site(plant):
    async with PiSimulator() as server:
        yield Site(plant, server)
        await plant.stop()
