"""Whole programs as users start them, on loopback: Tagwright's service, Node-RED and mosquitto."""

import contextlib
import getpass
import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from bench.fanout.sides import NODE, NODE_RED
from bench.machine import product_environment

TAGWRIGHT = str(Path(sys.executable).with_name("tagwright"))
READY_TIMEOUT_S = 300


class Running(NamedTuple):
    process: psutil.Popen
    url: str
    data: Path
    ready_s: float

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {(self.data / 'admin.token').read_text().strip()}"}

    def cpu_s(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children(True)))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def _until_printed(
    command: Sequence[object], text: str, folder: Path
) -> Iterator[tuple[psutil.Popen, float]]:
    """Gives the process once it has printed the text, and how long that took. Its output stays in a file."""
    log, began = folder / f"{Path(str(command[0])).name}.log", time.perf_counter()
    options = {
        "cwd": folder,
        "env": product_environment() | {"HOME": str(folder)},
        "stderr": subprocess.STDOUT,
    }
    with log.open("w") as output, psutil.Popen(list(map(str, command)), stdout=output, **options) as process:
        try:
            while text not in log.read_text():
                if process.poll() is not None or time.perf_counter() - began > READY_TIMEOUT_S:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.005)
            yield process, time.perf_counter() - began
        finally:
            process.terminate()


@contextlib.contextmanager
def tagwright(plant: dict[str, Any], folder: Path) -> Iterator[Running]:
    (folder / "plant.json").write_text(json.dumps(plant))
    listen = f"127.0.0.1:{free_port()}"
    command = [TAGWRIGHT, "run", "plant.json", "--listen", listen]
    with _until_printed(command, "is running", folder) as (process, ready_s):
        yield Running(process, f"http://{listen}", folder / "tagwright-data", ready_s)


def api(service: Running) -> httpx.Client:
    return httpx.Client(base_url=f"{service.url}/api/v1", headers=service.headers(), timeout=60)


@contextlib.contextmanager
def node_red(nodes: list[dict[str, Any]], folder: Path, *, sync: bool = False) -> Iterator[Running]:
    """With its editor, as Tagwright has its console. So set up, it contacts nothing."""
    settings = {
        "uiHost": "127.0.0.1",
        "uiPort": (port := free_port()),
        "flowFile": "flows.json",
        "runtimeSyncDelivery": sync,
        "telemetry": {"enabled": False, "updateNotification": False},
        "externalModules": {"palette": {"allowInstall": False}, "modules": {"allowInstall": False}},
    }
    on_tab = {"z": "tab", "x": 0, "y": 0}  # A node with no place counts as configuration.
    flows = [
        {"id": "tab", "type": "tab"},
        *(node | ({} if "broker" in node["type"] else on_tab) for node in nodes),
    ]
    (folder / "flows.json").write_text(json.dumps(flows))
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)};")
    command = [NODE, NODE_RED / "node_modules/node-red/red.js", "--userDir", folder]
    with _until_printed(command, "Started flows", folder) as (process, ready_s):
        yield Running(process, f"http://127.0.0.1:{port}", folder / "no-store", ready_s)


@contextlib.contextmanager
def mosquitto(folder: Path) -> Iterator[int]:
    """Gives its port."""
    if (program := shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")) is None:
        raise SystemExit("This needs mosquitto.")
    settings = [f"listener {(port := free_port())} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true"]
    settings += [f"user {getpass.getuser()}", "max_queued_messages 1000000", "log_dest stderr"]
    (folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")
    with _until_printed([program, "-c", "mosquitto.conf"], "running", folder):
        yield port
