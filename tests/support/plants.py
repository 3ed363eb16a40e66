"""A plant under test: the real actors and store on the virtual clock, with the API at hand."""

import asyncio
import shutil
import textwrap
from itertools import count

from aiohttp.test_utils import TestClient, TestServer

import support.standin
from tagwright.actors import Appliance
from tagwright.api.app import make_app
from tagwright.runtime.virtual_clock import VirtualClock


class Bench:
    """The `plant` fixture. `await plant.start(yaml)` first; `real_time=True` is for real servers."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "plant.yaml"
        self.data = folder / "data"
        self.appliance = self.clock = self._client = None
        self._lives = count(1)

    async def start(self, text=None, *, at="2027-01-04T08:00:00Z", real_time=False):
        if text is not None:
            self.file.write_text(textwrap.dedent(text), encoding="utf-8")
        if not real_time:
            self.clock = self.clock or VirtualClock(at)
        self.appliance = await Appliance(self.file, self.data, clock=self.clock).__aenter__()
        await self.advance(0)
        return self

    async def stop(self):
        if self._client is not None:
            await self._client.close()
        if self.appliance is not None:
            appliance, self.appliance, self._client = self.appliance, None, None
            await appliance.__aexit__(None, None, None)

    async def restart(self, text=None, *, crash=False, down_s=0):
        """A crash keeps what was on disk, and none of what a stop would have done."""
        if crash:
            await self.appliance.settle()
            copy = self.folder / f"data-{next(self._lives)}"
            shutil.copytree(self.data, copy)
            self.data = copy
            now = self.clock and self.clock.now()
            with support.standin.unplugged():
                await self.stop()
            if self.clock:
                self.clock.step_wall(now - self.clock.now())
        else:
            await self.stop()
        if self.clock:
            await self.clock.advance(down_s)
        await self.start(text, real_time=self.clock is None)

    async def advance(self, seconds):
        await (self.clock.advance(seconds) if self.clock else asyncio.sleep(seconds))

    async def write(self, path, *values):
        """Write each value, and let everything that follows from it happen."""
        for value in values:
            await self.appliance.write(path, value)
            await self.advance(0)

    def value(self, path):
        return self.appliance.read(path).value

    async def runs(self, workflow=None, **filters):
        """Oldest first, with their detail."""
        await self.advance(0)
        return (await self.appliance.runs(workflow=workflow, limit=10_000, **filters))[::-1]

    async def outcomes(self, workflow=None, **filters):
        return [run["outcome"] for run in await self.runs(workflow, **filters)]

    async def logs(self, workflow=None, **filters):
        return [line for run in await self.runs(workflow, **filters) for line in run["detail"]["logs"]]

    async def client(self):
        if self._client is None:
            app = make_app(self.appliance)
            token = (self.data / "admin.token").read_text().strip()
            self._client = TestClient(TestServer(app), headers={"Authorization": f"Bearer {token}"})
            await self._client.start_server()
        return self._client

    async def api(self, method, path, body=None, *, status=None):
        """The JSON answer of a route under /api/v1. Without `status`, it must be a 2xx."""
        response = await (await self.client()).request(method, f"/api/v1{path}", json=body)
        answer = None if response.status == 204 else await response.json()
        assert response.status == status if status else response.ok, (response.status, answer)
        await self.advance(0)
        return answer
