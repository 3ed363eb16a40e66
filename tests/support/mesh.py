"""Real NATS servers on loopback, appliances that are paired through them, and a tap on their traffic."""

import asyncio
import json
from contextlib import AsyncExitStack

import nats
import pytest

from support import eventually, free_port, program, standin
from support.plants import Bench
from support.workflows import plant_with
from tagwright.actors.mesh.actor import Mesh
from tagwright.actors.mesh.identity import load_identity
from tagwright.actors.mesh.keys import id_of, key_text, subject_of
from tagwright.runtime.virtual_clock import VirtualClock


class NatsServer:
    def __init__(self, folder, config="", port=None):
        self.port = port or free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.process = None
        self._file = folder / f"nats-{self.port}.conf"
        self._file.write_text(config)
        self.log = self._file.with_suffix(".log")

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.kill()

    async def start(self):
        arguments = ["-c", self._file, "-a", "127.0.0.1", "-p", str(self.port)]
        log = self.log
        with log.open("w") as stream:
            self.process = await asyncio.create_subprocess_exec(
                program("nats-server"), *arguments, stderr=stream, cwd=self._file.parent
            )
        await eventually(lambda: "Server is ready" in log.read_text() or self.process.returncode is not None)
        assert self.process.returncode is None, log.read_text()

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()


class Tap:
    """A client of the test's own server, which sees every envelope and can publish any."""

    def __init__(self, url):
        self.seen = []
        self._url = url

    async def __aenter__(self):
        async def note(message):
            self.seen.append(message.data)

        self._client = await nats.connect(self._url, allow_reconnect=False, no_echo=True)
        await self._client.subscribe("tagwright.*", cb=note)
        await self._client.flush()
        return self

    async def __aexit__(self, *_):
        await self._client.close()

    async def letter_with(self, text):
        return await eventually(lambda: next((d for d in self.seen if b"letter" in d and text in d), None))

    async def publish(self, key, data):
        await self._client.publish(subject_of(key), data)
        await self._client.flush()


class Member(Bench):
    """An appliance in this process, with its key made before it starts."""

    def __init__(self, folder, turn):
        super().__init__(folder)
        self._turn = turn
        self.identity = load_identity(self.data)
        self.key, self.id = key_text(self.identity.key), id_of(self.identity.key)

    @property
    def mesh(self):
        return self.appliance.plant.service(Mesh)

    async def advance(self, seconds):
        # Two virtual clocks that advance at once would each wait for the other to be idle.
        async with self._turn:
            await super().advance(seconds)

    def sees(self, name):
        return self.mesh.outgoing.find(name).reason is None

    async def send(self, name, payload=None, *, status=None, **more):
        return await self.api("POST", "/messages", {"name": name, "payload": payload, **more}, status=status)


class Site:
    """The `site` fixture: `a, b = await site.start(A=[workflows], B=[workflows])` pairs all with all."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.server = None
        self.members = {}
        self.enter = stack.enter_async_context
        self._stack = stack
        self._turn = asyncio.Lock()

    async def serve(self, config="", port=None):
        self.server = await self.enter(NatsServer(self.folder, config, port))
        return self.server

    def member(self, name):
        if name not in self.members:
            self.members[name] = Member(self.folder / name, self._turn)
            self._stack.push_async_callback(self.members[name].stop)
        return self.members[name]

    def mesh_line(self, peers=(), **mesh):
        peers = [{"name": name, "key": self.member(name).key} for name in peers]
        return f"mesh: {json.dumps({'url': self.server.url, 'peers': peers} | mesh)}\n"

    def text(self, *workflows, handlers="", **mesh):
        return plant_with(*workflows, handlers=handlers) + self.mesh_line(**mesh)

    async def join(self, name, *workflows, at=None, **options):
        """`at` puts it on a virtual clock that starts then."""
        member = self.member(name)
        member.clock = at and VirtualClock(at)
        return await member.start(self.text(*workflows, **options), real_time=at is None)

    async def start(self, *, at=None, **plants):
        if self.server is None:
            await self.serve()
        for name, workflows in plants.items():
            await self.join(name, *workflows, peers=[other for other in plants if other != name], at=at)
        await self.all_online()
        return [self.members[name] for name in plants]

    async def all_online(self):
        running = [member for member in self.members.values() if member.appliance]
        await eventually(lambda: all(peer.reason is None for m in running for peer in m.mesh.peers.values()))


@pytest.fixture
async def site(tmp_path):
    standin.machines.clear()
    async with AsyncExitStack() as stack:
        yield Site(tmp_path, stack)


def on(name, more=""):
    return f"{{kind: messageReceived, name: {name}, {more}}}"


def send(name, to, more=""):
    return f'{{kind: sendMessage, name: {name}, to: "{to}", {more}}}'


def reply(value):
    return f'{{kind: reply, value: "{value}"}}'
