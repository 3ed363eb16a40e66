"""Modbus TCP, for the contract that every driver must keep."""

from tagwright.drivers.simulators.modbus import ModbusSimulator


class Rig:
    tag = {"address": "40001", "type": "int32"}

    def __init__(self, _folder):
        self._plc = ModbusSimulator()

    async def __aenter__(self):
        await self._plc.start()
        self.port = self._plc.port
        return self

    async def __aexit__(self, *_):
        await self._plc.stop()

    def device(self, port):
        return {
            "name": "plc",
            "kind": "modbus",
            "host": "127.0.0.1",
            "port": port,
            "pollMs": 20,
            "timeoutMs": 500,
        }

    async def set(self, value):
        self._plc.set(value=value, **self.tag)

    async def get(self):
        return self._plc.get(**self.tag)
