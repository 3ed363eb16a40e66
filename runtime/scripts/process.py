"""A worker process, as the service sees it."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from importlib.resources import files
from typing import IO, Any

import msgpack

from tagwright.runtime.messages import FrozenMap, pack
from tagwright.runtime.scripts.board import NOTHING, Board
from tagwright.runtime.scripts.job import Job
from tagwright.runtime.scripts.script import Limits


class WorkerProcess(asyncio.Protocol):
    """Has one batch at a time. A place in it is None once that job was taken away to run elsewhere."""

    def __init__(
        self,
        limits: Limits,
        on_message: Callable[["WorkerProcess", tuple[Any, ...]], None],
        on_exit: Callable[["WorkerProcess", int], None],
    ) -> None:
        self._on_message = on_message
        self._on_exit = on_exit
        self.batch: list[Job | None] = []
        self.sent_at = 0.0
        self.is_slow = False
        self.only_job: Job | None = None  # while it has been given no other
        self.residents: set[Job] = set()  # the scripts that it holds part-way
        self.answered: deque[Job] = deque()  # the residents that can go on
        self.forgotten: list[int] = []
        self.sources: dict[str, int] = {}
        self.source_bytes = 0
        # The entry that the watchdog last saw, and for how long.
        self.watched = NOTHING
        self.watched_s = 0.0

        self._transport: asyncio.Transport | None = None
        self._unsent = b""
        self._unpacker = msgpack.Unpacker(use_list=False, object_hook=FrozenMap, read_size=1 << 16)
        ours, theirs = socket.socketpair()
        with theirs, _memory_file() as shared:
            try:
                shared.truncate(Board.size_for(limits.log_chars, limits.log_lines))
                self.board = Board(shared.fileno())
                self._process = _spawn(limits, theirs.fileno(), shared.fileno())
            except OSError:
                ours.close()
                raise
        self.pid = self._process.pid
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self._connecting = loop.create_task(loop.create_unix_connection(lambda: self, sock=ours))

    def give(self, jobs: list[Job | None], message: tuple[Any, ...], now: float) -> None:
        if jobs != [self.only_job]:
            self.only_job = None
        self.batch, self.sent_at = jobs, now
        self.watched, self.watched_s = NOTHING, 0.0
        self.board.clear()
        self.send(message)

    def send(self, message: Any) -> None:
        if self._transport is None:
            self._unsent += pack(message)
        else:
            self._transport.write(pack(message))

    def forget(self, job: Job) -> None:
        self.residents.discard(job)
        self.forgotten.append(id(job))

    def current(self) -> Job | None:
        entry = self.board.entry()
        return self.batch[entry] if self.batch and entry != NOTHING else None

    def kill(self) -> None:
        self._process.kill()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        transport.write(self._unsent)
        self._unsent = b""

    def data_received(self, data: bytes) -> None:
        self._unpacker.feed(data)
        for message in self._unpacker:
            self._on_message(self, message)

    def connection_lost(self, exc: Exception | None) -> None:
        # The socket is among the last things that a dying process gives up, so this wait is short.
        self._process.kill()
        status = self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()
        self.exited.set_result(None)
        self._on_exit(self, status)


def _memory_file() -> IO[bytes]:
    """On Linux this needs no disk, which may be full."""
    if sys.platform == "linux":
        return os.fdopen(os.memfd_create("tagwright-script"), "r+b")
    return tempfile.TemporaryFile()


def _spawn(limits: Limits, line: int, board: int) -> subprocess.Popen[bytes]:
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "TZDIR": str(files("tzdata") / "zoneinfo")}
    # What the interpreter itself may need in order to start. The rest may hold secrets.
    environment |= {
        name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ
    }
    arguments = [str(line), str(board), json.dumps(asdict(limits))]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "tagwright.runtime.scripts.worker", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=(line, board),
        env=environment,
        # Ctrl-C is for the service, which ends its workers when it no longer needs them.
        start_new_session=True,
    )
