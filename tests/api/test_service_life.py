"""The service as systemd and an engineer meet it: signals, restarts, the unit and the first plant."""

import asyncio
import os
import signal
import socket
import subprocess

import pytest
from typer.testing import CliRunner

from support import eventually, program
from support.service import COMMAND, Service
from tagwright.actors.plant.loader import load_plant
from tagwright.api import systemd
from tagwright.api.cli import app

LIFE = """\
tags: [{path: Lives, type: string, initial: ""}]
workflows:
  - name: Up
    triggers: [{kind: startup}]
    steps: [{kind: write, path: Lives, value: "{{ tag('Lives') }}up "}]
  - name: Down
    triggers: [{kind: shutdown}]
    steps: [{kind: write, path: Lives, value: "{{ tag('Lives') }}down "}]
"""


@pytest.fixture
def plant_file(tmp_path):
    (file := tmp_path / "plant.yaml").write_text(LIFE)
    return file


@pytest.fixture
def notices(tmp_path_factory, monkeypatch):
    """Gives what has been sent to systemd's socket since the last call."""
    address = str(tmp_path_factory.mktemp("n") / "s")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(address)
        channel.setblocking(False)

        def received():
            try:
                return [channel.recv(100).decode(), *received()]
            except BlockingIOError:
                return []

        yield received


def has_lived(service, lives):
    async def check():
        return (await service.api("GET", "/tags/Lives"))["value"] == lives

    return eventually(check)


async def test_sighup_reloads_and_survives_a_bad_file(plant_file, tmp_path):
    async with Service(plant_file, tmp_path / "data") as service:

        async def reloads():
            entries = (await service.api("GET", "/audit"))["entries"]
            return [(entry["who"], entry["result"]) for entry in entries if entry["action"] == "plant.reload"]

        await has_lived(service, "up ")
        plant_file.write_text("tags: [")
        service.process.send_signal(signal.SIGHUP)
        assert await eventually(reloads) == [("signal:SIGHUP", "failed")]

        plant_file.write_text(LIFE.replace("tags: [", "tags: [{path: New}, "))
        service.process.send_signal(signal.SIGHUP)

        async def has_both():
            return len((await service.api("GET", "/tags"))["tags"]) == 2

        await eventually(has_both)
        await service.stop()


async def test_a_restart_runs_shutdown_and_startup_but_not_into_a_bad_file(plant_file, tmp_path):
    async with Service(plant_file, tmp_path / "data") as service:
        await has_lived(service, "up ")
        plant_file.write_text("tags: [")
        assert "plant.yaml:" in (await service.api("POST", "/appliance/restart", status=400))["error"]

        plant_file.write_text(LIFE)
        before = (await service.api("GET", "/appliance"))["startedAt"]
        await service.api("POST", "/appliance/restart", status=202)
        await asyncio.sleep(0.3)
        await has_lived(service, "up down up ")
        assert (await service.api("GET", "/appliance"))["startedAt"] > before
        await service.stop()


async def test_systemd_hears_of_readiness_life_and_the_stop(plant_file, tmp_path, notices):
    heard = []
    async with Service(plant_file, tmp_path / "data") as service:
        await eventually(lambda: heard.extend(notices()) or heard.count("WATCHDOG=1") >= 3)
        notices()
        await service.stop()
    assert heard[0] == "READY=1"
    assert "STOPPING=1" in notices()


async def test_the_watchdog_starves_when_the_dispatcher_does_not_deliver(plant, notices, monkeypatch):
    await plant.start("")
    systemd.start_watchdog(plant.appliance.plant.supervisor)
    await plant.advance(0.35)
    assert notices() == ["WATCHDOG=1"] * 4
    with monkeypatch.context() as stuck:
        stuck.setattr(plant.appliance.plant.dispatcher, "wake", lambda: None)
        await plant.advance(5)
        assert notices() == []
    plant.appliance.plant.dispatcher.wake()


def test_the_log_has_priorities_and_no_times_for_journald(tmp_path):
    (file := tmp_path / "plant.yaml").write_text("tags: [{path: A}]")
    with (tmp_path / "log").open("w+") as log:
        stream = os.fstat(log.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        command = [COMMAND, "run", file, "--data", tmp_path / "data", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as process:
            process.stdout.readline()
            process.terminate()
        log.seek(0)
        assert [line[:12] for line in log] == ["<4>Nobody ca", "<6>Stopping\n"]


def test_systemd_accepts_the_unit_even_with_awkward_paths(tmp_path):
    folder = tmp_path / 'Line 2 "100%" $HOME'
    arguments = [
        "service",
        str(folder / "plant.yaml"),
        "--data",
        str(folder / "data"),
        "--listen",
        "127.0.0.1:443",
    ]
    text = CliRunner().invoke(app, arguments).output
    (unit := tmp_path / "tagwright.service").write_text(text)
    verdict = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (verdict.returncode, verdict.stderr) == (0, "")
    assert f'run "{tmp_path}/Line 2 \\"100%%\\" $$HOME/plant.yaml" --data' in text
    assert "User=root" not in text
    assert "AmbientCapabilities=CAP_NET_BIND_SERVICE" in text


def test_install_writes_the_unit_and_starts_it(plant_file, tmp_path, monkeypatch):
    (tools := tmp_path / "tools").mkdir()
    for name in ("systemctl", "chown", "useradd"):
        (tools / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n')
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))

    def install(data):
        options = ["--data", str(data), "--user", "plant", "--install", "--unit-dir", str(tmp_path)]
        return CliRunner().invoke(app, ["service", str(plant_file), *options])

    assert "holds other files" in install(tmp_path).output
    assert install(tmp_path / "data").exit_code == 0
    assert "User=plant\n" in (tmp_path / "tagwright.service").read_text()
    assert (tmp_path / "calls").read_text().splitlines() == [
        f"chown --recursive -- plant: {tmp_path}/data",
        "systemctl daemon-reload",
        "systemctl enable tagwright.service",
        "systemctl restart tagwright.service",
    ]


def test_init_writes_a_valid_plant_and_overwrites_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("notes")
    assert CliRunner().invoke(app, ["init", str(tmp_path)]).exit_code == 0
    assert "cool-the-oven" in load_plant(tmp_path).entries["workflows"]
    assert (tmp_path / ".gitignore").read_text() == "notes\ntagwright-data/\n"

    (tmp_path / "plant.yaml").write_text("name: Mine")
    again = CliRunner().invoke(app, ["init", str(tmp_path)])
    assert (again.exit_code, (tmp_path / "plant.yaml").read_text()) == (2, "name: Mine")
