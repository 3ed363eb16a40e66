import asyncio
import re
import socket

import aiohttp
import pytest
from typer.testing import CliRunner

from support import eventually, exit_code
from support.service import COMMAND, Service
from tagwright.api.cli import app

BAD = "tags:\n  - {path: A, type: integer}\n  - {path: B, device: plc}\n"


def tagwright(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "plant.yaml"
    file.write_text("tags: [{path: A, type: int, initial: 0}, {path: B}]")
    return file


def test_check_counts_what_a_good_plant_has(file):
    result = tagwright("check", file)
    assert (result.exit_code, result.stdout) == (0, f"{file} is valid: 2 tags.\n")


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_bad_plant_gives_every_error_and_exit_code_2(file, command, monkeypatch):
    monkeypatch.chdir(file.parent)
    file.write_text(BAD)
    result = tagwright(command, "plant.yaml", *(["--listen", "127.0.0.1:0"] if command == "run" else []))
    assert result.exit_code == 2
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == ["plant.yaml:2", "plant.yaml:3"]
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("listen", ["localhost", "127.0.0.1:99999", "127.0.0.1:TAKEN"])
def test_a_service_that_cannot_listen_does_not_start_its_plant(file, listen):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = listen.replace("TAKEN", str(taken.getsockname()[1]))
        result = tagwright("run", file, "--data", file.parent / "data", "--listen", listen)
    assert result.exit_code == 2 and listen in result.stderr
    assert not (file.parent / "data").exists()


def test_a_data_folder_that_cannot_be_used(file):
    result = tagwright("run", file, "--data", file, "--listen", "127.0.0.1:0")
    assert result.exit_code == 2 and str(file) in result.stderr


async def test_one_service_has_a_data_folder_until_sigterm(file):
    data = file.parent / "data"
    async with Service(file, data) as service:
        await service.api("PUT", "/tags/A/value", {"value": 5})
        second = await asyncio.create_subprocess_exec(*service.arguments, stderr=asyncio.subprocess.PIPE)
        message = (await second.communicate())[1].decode()
        assert second.returncode == 2 and str(data) in message and "Traceback" not in message
        assert (await service.api("GET", "/tags/A"))["value"] == 5
        await service.stop()


async def test_the_demo_runs_a_workflow_by_itself():
    arguments = (COMMAND, "demo", "--listen", "127.0.0.1:0")
    demo = await asyncio.create_subprocess_exec(*arguments, stdout=asyncio.subprocess.PIPE)
    try:
        greeting = (await demo.stdout.readuntil(b"Ctrl-C")).decode()
        header, url = re.search(r"Authorization: (Bearer \S+)' (\S+/runs)", greeting).groups()
        async with aiohttp.ClientSession(headers={"Authorization": header}) as session:

            async def runs():
                return (await (await session.get(url)).json())["runs"]

            assert "failed" not in [run["outcome"] for run in await eventually(runs)]
    finally:
        demo.terminate()
        assert await exit_code(demo) == 0
