"""The programs that are compared, and talking to one in its process."""

import contextlib
import json
import select
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from time import monotonic
from typing import Any

import psutil

from bench.fanout.workload import Case, Wrong
from bench.machine import ROOT, product_environment

OURS = "Tagwright"
DELIVERIES = {"Node-RED": "default", "Node-RED sync": "sync"}

NODE_RED = Path(__file__).parent / "node_red"
NODE = NODE_RED / "node_modules" / ".bin" / "node"
ANSWER_TIMEOUT_S = 600.0
SAMPLE_EVERY_S = 0.1


def install_node_red() -> dict[str, str] | None:
    """Gives the versions, or None on a computer without Node.js."""
    wanted: dict[str, str] = json.loads((NODE_RED / "package.json").read_text())["dependencies"]
    if not NODE.exists() or any(_installed(name) != version for name, version in wanted.items()):
        if shutil.which("npm") is None:
            return None
        print("Installing Node-RED from npm", flush=True)
        options = ["--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
        if subprocess.run(["npm", "install", *options], cwd=NODE_RED).returncode or not NODE.exists():
            raise SystemExit("npm could not install Node-RED. With --alone, only Tagwright is measured.")
    return {"Node-RED": f"{wanted['node-red']} on Node.js {wanted['node']}"}


def _installed(package: str) -> str | None:
    manifest = NODE_RED / "node_modules" / package / "package.json"
    return json.loads(manifest.read_text())["version"] if manifest.exists() else None


class Side:
    def __init__(self, process: psutil.Popen) -> None:
        self.process = process

    def ask(self, phase: str, meanwhile: Callable[[], object] | None = None, **settings: float) -> Any:
        print(json.dumps({"phase": phase, "settings": settings}), file=self.process.stdin, flush=True)
        return self.answer(meanwhile)

    def answer(self, meanwhile: Callable[[], object] | None = None) -> Any:
        deadline = monotonic() + ANSWER_TIMEOUT_S
        while not select.select([self.process.stdout], [], [], SAMPLE_EVERY_S)[0]:
            if monotonic() > deadline:
                raise Wrong(f"it did not finish a phase within {ANSWER_TIMEOUT_S:g} s")
            if meanwhile is not None:
                meanwhile()
        if not (line := self.process.stdout.readline()):
            raise Wrong("its process ended with the error above")
        return json.loads(line)

    def check_offline(self) -> None:
        if sockets := self.process.net_connections("inet"):
            raise Wrong(f"it has a network socket: {sockets[0]}")


@contextlib.contextmanager
def started(name: str, case: Case, folder: Path) -> Iterator[Side]:
    arguments = [case.form, str(case.branches), str(folder)]
    if name == OURS:
        (folder / "plant.json").write_text(json.dumps(case.plant()))
        command, environment = [sys.executable, "-m", "bench.fanout.ours", *arguments], product_environment()
    else:
        command = [str(NODE), str(NODE_RED / "side.js"), *arguments, DELIVERIES[name]]
        environment = {"HOME": str(folder)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as process:
        try:
            side = Side(process)
            side.answer()
            yield side
        except BaseException:
            process.kill()
            raise
