"""A TCP relay on loopback that fails as networks do."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self.port = 0
        self._target_port = target_port
        self._server = None
        self._era = 0  # a connection from an earlier era carries nothing any more
        self._swallowing = False
        self._writers = set()
        self._tasks = set()

    async def __aenter__(self):
        await self.resume()
        return self

    async def __aexit__(self, *_):
        await self.refuse()

    async def resume(self):
        """New connections work. Those that were swallowed stay dead."""
        self._swallowing = False
        if self._server is None:
            self._server = await asyncio.start_server(self._accept, "127.0.0.1", self.port)
            self.port = self._server.sockets[0].getsockname()[1]

    async def swallow(self):
        """Connections stay open and new ones are accepted, but no byte gets through."""
        self._era += 1
        self._swallowing = True

    async def refuse(self):
        """Cut every connection and stop listening."""
        if self._server is not None:
            self._server.close()
            self._server = None
        for writer in self._writers:
            writer.transport.abort()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._writers.clear()

    def _accept(self, reader, writer):
        if self._server is None:
            return writer.transport.abort()
        self._writers.add(writer)
        task = asyncio.create_task(self._connect(reader, writer, -1 if self._swallowing else self._era))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _connect(self, reader, writer, era):
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
            self._writers.add(far_writer)
            await asyncio.gather(self._copy(reader, far_writer, era), self._copy(far_reader, writer, era))
            self._writers -= {writer, far_writer}
            far_writer.close()
        writer.close()

    async def _copy(self, reader, writer, era):
        with suppress(OSError):
            while data := await reader.read(65536):
                if era == self._era:
                    writer.write(data)
                    await writer.drain()
        if era == self._era:
            writer.close()
