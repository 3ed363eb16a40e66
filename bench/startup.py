"""Times loading, starting and stopping plants of several sizes, to show how the cost per tag grows."""

import argparse
import asyncio
import json
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest import mock

import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from bench import machine
from tagwright.actors import Appliance
from tagwright.actors import appliance as appliance_module
from tagwright.actors.plant.loader import LoadedPlant, load_plant

TAGS_PER_WORKFLOW = 10
# By figure: its label, and the unit and factor for one tag's share.
MEASURES = {
    "load_s": ("load, s", "µs", 1e6),
    "start_s": ("start, s", "µs", 1e6),
    "stop_s": ("stop, s", "µs", 1e6),
    "memory_mib": ("memory, MiB", "KiB", 1024),
}


def plant_text(tags: int, workflows: int) -> str:
    """Each workflow copies one tag to the next."""
    lines = ["tags:", *(f"  - {{path: Line.T{tag}, type: float, initial: 0}}" for tag in range(tags))]
    lines.append("workflows:")
    for number in range(workflows):
        tag = number * TAGS_PER_WORKFLOW
        lines += [
            f"  - name: Copy {number}",
            f'    triggers: [{{kind: tagValue, path: Line.T{tag}, operator: ">", threshold: 0}}]',
            f'    steps: [{{kind: write, path: Line.T{tag + 1}, value: "{{{{ value }}}}"}}]',
        ]
    return "\n".join(lines) + "\n"


async def live_once(file: Path) -> dict[str, float]:
    """Start and stop a plant. Memory is what the running plant added to the process."""
    data, loaded_at = file.with_suffix(".data"), 0.0

    # `Appliance` loads and starts in one call, so the moment between the two is noted from outside.
    def load_and_note(path: Path) -> LoadedPlant:
        nonlocal loaded_at
        plant = load_plant(path)
        loaded_at = perf_counter()
        return plant

    before_mib = machine.resident_mib(psutil.Process(), leave_out=data)
    with mock.patch.object(appliance_module, "load_plant", load_and_note):
        began = perf_counter()
        async with Appliance(file, data=data) as appliance:
            await appliance.settle()
            started_at = perf_counter()
            memory_mib = machine.resident_mib(psutil.Process(), leave_out=data) - before_mib
            await _check_running(appliance)
            stopping_at = perf_counter()
        stop_s = perf_counter() - stopping_at
    load_s, start_s = loaded_at - began, started_at - loaded_at
    return {"load_s": load_s, "start_s": start_s, "stop_s": stop_s, "memory_mib": memory_mib}


async def _check_running(appliance: Appliance) -> None:
    """The last workflow must work, or without workflows the first tag."""
    workflows = len(appliance.plant.workflows)
    tag = max(workflows - 1, 0) * TAGS_PER_WORKFLOW
    await appliance.write(f"Line.T{tag}", 1.5)
    await appliance.settle()
    if appliance.read(f"Line.T{tag + bool(workflows)}").value != 1.5:
        raise SystemExit("the plant started, but does not work")


def measure(tags: int, workflows: int, out: Path) -> dict[str, Any]:
    with machine.scratch_folder(out) as folder:
        # A small plant goes first, so that what is done once in a process is not charged to the tags.
        (folder / "first.yaml").write_text(plant_text(TAGS_PER_WORKFLOW, 1))
        (folder / "plant.yaml").write_text(plant_text(tags, workflows))
        command = [sys.executable, "-m", "bench.startup", "--in-this-process", str(folder)]
        reply = subprocess.check_output(command, cwd=machine.ROOT, env=machine.product_environment())
    return {"tags": tags, "workflows": workflows, **json.loads(reply)}


def with_ratios(plants: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add each figure for one tag, and that over the same for the plant before. Linear growth gives 1."""
    for smaller, plant in zip([None, *plants], plants, strict=False):
        plant["per_tag"] = per_tag = {name: plant[name] / plant["tags"] for name in MEASURES}
        plant["ratios"] = {
            name: per_tag[name] / smaller["per_tag"][name]
            for name in MEASURES
            if smaller and smaller[name] > 0
        }
    return plants


def table_of(plants: list[dict[str, Any]]) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
    for plant in plants:
        table.add_column(f"{plant['tags']:,} tags\n{plant['workflows']:,} workflows", justify="right")
    for name, (label, unit, factor) in MEASURES.items():
        table.add_row(label, *(f"{plant[name]:.3f}" for plant in plants), style="bold")
        table.add_row(f"  per tag, {unit}", *(f"{plant['per_tag'][name] * factor:.1f}" for plant in plants))
        ratios = (plant["ratios"].get(name) for plant in plants)
        table.add_row("  ratio", *("" if ratio is None else f"{ratio:.2f}" for ratio in ratios))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.startup", description=__doc__)
    add = parser.add_argument
    add("--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000], metavar="TAGS", help="%(default)s")
    add("--out", type=Path, default=machine.OUT, help="for the results, and the store meanwhile [bench/out]")
    add("--in-this-process", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if (folder := options.in_this_process) is not None:
        asyncio.run(live_once(folder / "first.yaml"))
        return print(json.dumps(asyncio.run(live_once(folder / "plant.yaml"))))
    if min(options.sizes) < TAGS_PER_WORKFLOW:
        parser.error(f"a plant needs at least {TAGS_PER_WORKFLOW} tags")

    console, about, series = Console(highlight=False), machine.describe(options.out), {}
    for name, with_workflows in (("tags", False), ("tags_and_workflows", True)):
        sizes = [(tags, tags // TAGS_PER_WORKFLOW * with_workflows) for tags in sorted(options.sizes)]
        series[name] = with_ratios([measure(*size, options.out) for size in sizes])
        console.print(table_of(series[name]), "")
    print("Ratio: the cost per tag over that in the column before. Linear growth gives about 1.")
    print("Each plant ran in a fresh process. Memory is what the plant added to it.")
    print(*(f"{name}: {value}" for name, value in about.items()), sep="\n")
    machine.save_figures(options.out / "startup.json", {"machine": about, **series})
    print(f"Wrote {options.out / 'startup.json'}")


if __name__ == "__main__":
    main()
