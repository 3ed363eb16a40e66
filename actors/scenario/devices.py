"""Stand-ins for devices. They start online, accept writes, and keep their values across a restart."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from tagwright.drivers.driver import DeviceSpec, Driver, Host, Offline
from tagwright.drivers.point import Point, Quality

TAKEN_OFFLINE = "the scenario has taken it offline"


class Machine:
    """What is on the far side of a device's connection."""

    def __init__(
        self, on_write: Callable[[str, Any], None], on_request: Callable[[dict[str, Any]], None]
    ) -> None:
        self.readings: dict[str, tuple[Any, Quality]] = {}
        self.reachable = True
        self.driver: StandInDriver | None = None
        self.on_write = on_write
        self.on_request = on_request

    def set(self, path: str, value: Any, quality: Quality) -> None:
        self.readings[path] = value, quality
        if self.driver is not None:
            self.driver.report([path])

    def disconnect(self) -> None:
        if self.driver is not None:
            self.driver.lost.set()
            self.driver = None

    def make_driver(self, spec: DeviceSpec, points: Sequence[Point], host: Host) -> Driver:
        return StandInDriver(self, spec, host)


class StandInDriver(Driver):
    def __init__(self, machine: Machine, spec: DeviceSpec, host: Host) -> None:
        self.spec = spec
        self.lost = asyncio.Event()
        self._machine = machine
        self._host = host

    async def connect(self) -> None:
        if not self._machine.reachable:
            raise Offline(TAKEN_OFFLINE, retry_after_s=3600)  # `online` does not wait for this
        self._machine.driver = self
        self.report(list(self._machine.readings))

    def report(self, paths: Sequence[str]) -> None:
        readings = ((path, *self._machine.readings[path]) for path in paths)
        self._host.report(
            [(*each, None if each[2] == "good" else "the scenario says so") for each in readings]
        )

    async def listen(self) -> None:
        await self.lost.wait()
        raise Offline(TAKEN_OFFLINE)

    def check_connected(self) -> None:
        if self._machine.driver is not self:
            raise Offline(TAKEN_OFFLINE)

    async def write(self, point: Point, value: Any) -> Any:
        self.check_connected()
        self._machine.readings[point.path] = value, "good"
        self._machine.on_write(point.path, value)
        return value

    async def publish(self, topic: str, payload: bytes, qos: int, retain: bool) -> None:
        """As an MQTT driver does."""
        self.check_connected()
        self._machine.on_request({"topic": topic, "payload": payload.decode(), "qos": qos, "retain": retain})

    async def close(self) -> None:
        if self._machine.driver is self:
            self._machine.driver = None
