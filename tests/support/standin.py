"""A device that lives in memory, for tests of everything above the drivers.

`{name: plc, kind: standIn}` in a plant file is the `Machine` that the `plc` fixture gives.
"""

import asyncio
from collections import defaultdict
from contextlib import contextmanager
from typing import Literal

from tagwright.drivers.driver import DeviceSpec, Driver, Offline


class Machine:
    def __init__(self):
        self.values = {}
        self.writes = []
        self.reachable = True
        self.write_takes_s = 0
        self.write_error = None
        self.connections = 0
        self._driver = None

    def set(self, path, value, quality="good"):
        self.values[path] = value, quality
        if self._driver is not None:
            self._driver.report([path])

    def go_offline(self):
        self.reachable = False
        if self._driver is not None:
            self._driver.lost.set()

    def go_online(self):
        """The device actor finds it within 5 s."""
        self.reachable = True


machines = defaultdict(Machine)
_plugged_in = True


@contextmanager
def unplugged():
    """Writes reach no machine, as after a crash."""
    global _plugged_in
    _plugged_in = False
    try:
        yield
    finally:
        _plugged_in = True


class StandInSpec(DeviceSpec):
    kind: Literal["standIn"]

    def check_point(self, point):
        pass

    def driver(self, points, host):
        return StandInDriver(machines[self.name], {point.path for point in points}, host)


class StandInDriver(Driver):
    def __init__(self, machine, paths, host):
        self.machine, self.paths, self.host = machine, paths, host
        self.lost = asyncio.Event()

    async def connect(self):
        if not self.machine.reachable:
            raise Offline("no answer")
        self.machine.connections += 1
        self.machine._driver = self
        self.report(self.machine.values)

    def report(self, paths):
        values = self.machine.values
        self.host.report(
            [(path, *values[path], None if values[path][1] == "good" else "so it says") for path in paths]
        )

    async def listen(self):
        await self.lost.wait()
        raise Offline("the connection was lost")

    async def write(self, point, value):
        machine = self.machine
        if _plugged_in:
            machine.writes.append((point.path, value))
        if machine.write_takes_s:
            await self.host.clock.sleep(machine.write_takes_s)
        if machine.write_error is not None:
            raise machine.write_error
        if _plugged_in:
            machine.values[point.path] = value, "good"
        return value

    async def close(self):
        if self.machine._driver is self:
            self.machine._driver = None
