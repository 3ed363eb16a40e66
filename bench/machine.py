"""What the benchmarks need to know about the computer they run on."""

import contextlib
import json
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "bench" / "out"


def product_environment() -> dict[str, str]:
    """Without the variables that change Tagwright's defaults, such as the strict mode."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TAGWRIGHT_")}


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Not the system's temporary folder, which is often in memory."""
    parent.mkdir(parents=True, exist_ok=True)
    if file_system(parent) in ("tmpfs", "ramfs"):
        raise SystemExit(f"{parent} is in memory, and the store must be on a disk: give --out another folder")
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=parent) as folder:
        yield Path(folder).resolve()


def file_system(folder: Path) -> str:
    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    folder = folder.resolve()
    return str(next(mounts[place] for place in (folder, *folder.parents) if place in mounts))


def resident_mib(process: psutil.Process, leave_out: Path) -> float:
    """Of a process and its descendants, without the files that they have mapped from one folder.

    Pages that two of them share count twice, so workers are never made to look cheap.
    """
    total = 0
    for member in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            maps = member.memory_maps()
            total += sum(each.rss for each in maps if not each.path.startswith(f"{leave_out}/"))
    return total / 2**20


def describe(folder: Path) -> dict[str, str]:
    memory_gib = psutil.virtual_memory().total / 2**30
    return {
        "Hardware": f"{os.cpu_count()} x {_processor()}, {memory_gib:.0f} GiB, {file_system(folder)}",
        "System": f"{platform.system()} {platform.release()}",
        "Load average at the start": f"{os.getloadavg()[0]:.2f}",
        "Tagwright": f"{version('tagwright')} on Python {platform.python_version()}",
    }


def _processor() -> str:
    listing = (
        subprocess.check_output(["lscpu"], text=True, env={**os.environ, "LC_ALL": "C"})
        if shutil.which("lscpu")
        else ""
    )
    names = [line.partition(":")[2].strip() for line in listing.splitlines() if "Model name:" in line]
    return " ".join([*names, f"({platform.machine()})"])


def save_figures(file: Path, figures: dict[str, Any]) -> None:
    file.write_text(json.dumps(figures, indent=2) + "\n")
