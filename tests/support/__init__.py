"""What tests share: waiting for real time, free ports and system programs."""

import asyncio
import inspect
import shutil
import socket

import pytest


async def eventually(check, timeout_s=15):
    """Wait in real time until `check`, which may be async, gives something true. Returns that."""
    async with asyncio.timeout(timeout_s):
        while True:
            result = check()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.01)


async def exit_code(process):
    """Reads its pipes to their end too. One left open would fail whichever test collects it."""
    await process.communicate()
    return process.returncode


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def program(name):
    """The path of a system program. The test is skipped without it."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"needs {name}")
