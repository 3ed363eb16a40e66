"""The real `tagwright` command in a process of its own."""

import asyncio
import re
import sys
from pathlib import Path

import aiohttp

from support import exit_code

COMMAND = str(Path(sys.executable).with_name("tagwright"))


class Service:
    """`async with Service(plant_file, data_folder) as service`. It can be killed and started again."""

    def __init__(self, plant, data, command=COMMAND):
        self.arguments = [command, "run", str(plant), "--data", str(data), "--listen", "127.0.0.1:0"]
        self.data = Path(data)
        self.process = self.url = None

    async def __aenter__(self):
        self._session = aiohttp.ClientSession()
        await self.start()
        return self

    async def __aexit__(self, *_):
        if self.process.returncode is None:
            await self.kill()
        await self._session.close()

    async def start(self):
        self.process = await asyncio.create_subprocess_exec(
            *self.arguments, stdout=asyncio.subprocess.PIPE, cwd=self.data.parent
        )
        line = await self.process.stdout.readline()
        self.url = re.search(r"http://[\d.]+:\d+", line.decode())[0]

    async def kill(self):
        self.process.kill()
        await exit_code(self.process)

    async def stop(self):
        self.process.terminate()
        assert await exit_code(self.process) == 0

    async def api(self, method, path, body=None, *, status=None):
        headers = {"Authorization": f"Bearer {(self.data / 'admin.token').read_text().strip()}"}
        async with self._session.request(
            method, f"{self.url}/api/v1{path}", json=body, headers=headers
        ) as response:
            answer = None if response.status == 204 else await response.json()
            assert response.status == status if status else response.ok, (response.status, answer)
            return answer
