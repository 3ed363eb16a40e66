"""A Modbus device with the faults of real ones, and a driver run by hand as the device actor would."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tagwright.drivers.driver import Host
from tagwright.drivers.modbus import ModbusDevice
from tagwright.drivers.point import Point
from tagwright.drivers.simulators.modbus import ModbusSimulator
from tagwright.runtime.clock import Clock


class FaultyPlc(ModbusSimulator):
    """`fault(request)` may give the reply to send in place of the right one, or b"" for silence."""

    def __init__(self, **options):
        super().__init__(**options)
        self.requests = []
        self.connections = set()
        self.fault = lambda request: None
        self.deliver = None
        """If set, it sends the reply: `await deliver(request, reply, transaction, writer)`."""

    def frame(self, reply, transaction=0):
        return self._framer.intern_encode(reply, transaction)

    async def respond(self, request, transaction, writer):
        self.requests.append(request)
        self.connections.add(writer)
        reply = self.fault(request)
        if reply is None:
            reply = await self.answer(request)
        if self.deliver:
            await self.deliver(request, reply, transaction, writer)
        elif reply:
            writer.write(self.frame(reply, transaction))

    @property
    def reads(self):
        """The function, offset and count of each read so far."""
        return [(each[1], *span(each)) for each in self.requests if each[1] <= 4]

    @property
    def writes(self):
        """Each write so far, from its function code on, in hexadecimal."""
        return [each[1:].hex(" ").upper() for each in self.requests if each[1] > 4]


def span(request):
    return int.from_bytes(request[2:4]), int.from_bytes(request[4:6])


def exception(request, code):
    return bytes([request[0], request[1] | 0x80, code])


def device(**fields):
    return ModbusDevice.model_validate({"kind": "modbus", "name": "plc"} | fields)


def point(address="40001", type="uint16", **fields):
    return Point.model_validate({"path": "tag", "address": address, "type": type} | fields)


class Unit:
    """`values` has each tag's last value, and `reasons` why the bad ones are."""

    def __init__(self, spec, tags, shared):
        self.points = {path: each.model_copy(update={"path": path}) for path, each in tags.items()}
        self.readings, self.values, self.reasons = [], {}, {}
        for each in self.points.values():
            spec.check_point(each)
        host = Host(Clock(), Path(), self._take, lambda: asyncio.sleep(0), pytest.fail, shared)
        self.driver = spec.driver(list(self.points.values()), host)

    def _take(self, readings):
        self.readings += readings
        for path, value, quality, reason in readings:
            assert (quality == "bad") == (value is None) == (reason is not None)
            self.values[path], self.reasons[path] = value, reason

    async def poll(self):
        for poll in self.driver.polls:
            await poll.read()
        return self.values

    async def write(self, path, value):
        return await self.driver.write(self.points[path], value)


@asynccontextmanager
async def connected(plc, tags, shared=None, **fields):
    """`plc` is anything with a `port`, or None if the fields say where the device is."""
    place = {"host": "127.0.0.1", "port": plc.port} if plc else {}
    unit = Unit(device(**place | fields), tags, {} if shared is None else shared)
    try:
        await unit.driver.connect()
        yield unit
    finally:
        await unit.driver.close()
