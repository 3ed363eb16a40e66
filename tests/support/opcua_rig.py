"""The OPC UA server for the contract that every driver must keep."""

from support.opcua import faulty_server


class Rig:
    def __init__(self, _folder):
        self._running = faulty_server()

    async def __aenter__(self):
        self._server = await self._running.__aenter__()
        self.port = self._server.port
        self.tag = {"address": await self._server.add("Count", 0, "Int32")}
        return self

    async def __aexit__(self, *exception):
        await self._running.__aexit__(*exception)

    def device(self, port):
        url = f"opc.tcp://127.0.0.1:{port}"
        return {"name": "plc", "kind": "opcua", "url": url, "security": "none", "timeoutMs": 1000}

    async def set(self, value):
        await self._server.set("Count", value)

    async def get(self):
        return self._server.get("Count")
