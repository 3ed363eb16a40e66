"""A tag that follows a PI stream, for the contract that every driver keeps."""

from tagwright.drivers.simulators.pi import PiSimulator

PATH = r"\\PI01\Count"


class Rig:
    tag = {"address": "count", "type": "int"}

    def __init__(self, _folder):
        self._server = PiSimulator()
        self._server.add(PATH)

    async def __aenter__(self):
        await self._server.start()
        self.port = self._server.port
        return self

    async def __aexit__(self, *_):
        await self._server.stop()

    def device(self, port):
        return {
            "name": "plc",
            "kind": "piWebApi",
            "url": f"http://127.0.0.1:{port}/piwebapi",
            "timeoutMs": 1000,
            "writable": True,
            "streams": [{"name": "count", "piPath": PATH}],
        }

    async def set(self, value):
        self._server.emit(PATH, value)

    async def get(self):
        return self._server.values(PATH)[-1]
