"""The MQTT driver's side of the contract test."""

from support.mqtt import Mosquitto, device


class Rig(Mosquitto):
    tag = {"address": "line/count", "type": "int"}

    def device(self, port):
        return device(port, name="plc", keepAliveMs=1000, timeoutMs=2000)

    async def set(self, value):
        await self.publish("line/count", value, retain=True)

    async def get(self):
        return int(self.heard[-1][1]) if self.heard else None

    async def __aenter__(self):
        await super().__aenter__()
        await self.watch()
        return self
