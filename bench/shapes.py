"""Plants of other shapes than the fan-out, small and large, through each way in: `python -m bench.shapes`."""

import asyncio
import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from bench import machine, programs
from bench.fanout.workload import INPUT, Case, output
from tagwright.actors import Appliance

SIZES = (100, 1000, 10_000)
CHAIN = 25  # Chains of runs are stopped at 32.
LOAD = {"lot": "A7", "rows": [{"n": n, "name": f"part {n}", "ok": True} for n in range(300)]}  # 13 KB

Workflow = dict[str, Any]


def copy(branch: int, value: object = "{{ value }}") -> dict[str, Any]:
    return {"kind": "write", "path": output(branch), "value": value}


def on(path: str = INPUT) -> list[dict[str, Any]]:
    return [{"kind": "tagChange", "path": path}]


def mixed_triggers(branch: int) -> Workflow:
    conditions = [(">", 0), (">=", 1), ("!=", -1), ("<", 1e9)]
    triggers = [{"kind": "tagValue", "path": INPUT, "operator": op, "threshold": n} for op, n in conditions]
    idle = {"kind": "tagEdge", "path": INPUT, "operator": "<", "threshold": 0}
    return {"triggers": [[*triggers, *on()][branch % 5], idle], "steps": [copy(branch)]}


def five_steps(branch: int) -> Workflow:
    steps = [
        {"kind": "set", "variables": {"rise": "{{ value - previous }}"}},
        {"kind": "if", "condition": "{{ rise > 0 and quality == 'good' }}", "then": [copy(branch)]},
        {"kind": "log", "message": "Up by {{ rise }} to {{ value }}"},
        {"kind": "stop"},
    ]
    return {"triggers": on(), "steps": steps}


SHAPES: dict[str, Callable[[int], Workflow]] = {
    "one write": lambda branch: {"triggers": on(), "steps": [copy(branch)]},
    "mixed triggers": mixed_triggers,
    "computed": lambda branch: {
        "triggers": on(),
        "steps": [copy(branch, "{{ ((value * 1.8 + 32 - 32) / 1.8) | round | int }}")],
    },
    "five steps": five_steps,
    f"chains of {CHAIN}": lambda branch: {
        "triggers": on(output(branch - 1) if branch % CHAIN else INPUT),
        "steps": [copy(branch)],
    },
    "a delay": lambda branch: {"triggers": on(), "steps": [{"kind": "delay", "ms": 1}, copy(branch)]},
    "13 KB read": lambda branch: {
        "triggers": on(),
        "steps": [copy(branch, "{{ tag('Load').rows[value % 300].n * 0 + value }}")],
    },
    "13 KB copied": lambda branch: {
        "triggers": on(),
        "steps": [{"kind": "write", "path": f"Copy{branch}", "value": "{{ tag('Load') }}"}, copy(branch)],
    },
}


def plant(shape: str, size: int) -> dict[str, Any]:
    made = Case("rule", size).plant()
    made["workflows"] = [{"name": f"w{branch}", **SHAPES[shape](branch)} for branch in range(size)]
    made["tags"].append({"path": "Load", "type": "json", "initial": LOAD})
    if "copied" in shape:
        made["tags"] += [{"path": f"Copy{branch}", "type": "json"} for branch in range(size)]
    return made


async def run_us(file: Path, size: int) -> float:
    """Rounds back to back until their records are on disk, divided by their runs."""
    async with Appliance(file, file.with_suffix(".data")) as appliance:
        arrived = asyncio.Queue[int]()
        appliance.watch(output(size - 1), lambda sample: arrived.put_nowait(sample.value))
        rounds, began = 0, perf_counter()
        while rounds < 3 or perf_counter() - began < 1.5:
            await appliance.write(INPUT, rounds := rounds + 1)
            await arrived.get()
        await appliance.settle()
        took_s = perf_counter() - began
        if {appliance.read(output(branch)).value for branch in range(size)} != {rounds}:
            raise SystemExit(f"{file.stem}: an output is wrong")
    return took_s / rounds / size * 1e6


def median_ms(act: Callable[[], object], times: int) -> float:
    took_s = []
    for _ in range(times):
        began = perf_counter()
        act()
        took_s.append(perf_counter() - began)
    return median(took_s) * 1000


def ways_in_ms(size: int, folder: Path) -> dict[str, float]:
    def command(line: str) -> float:
        arguments = [programs.TAGWRIGHT, *line.split()]
        return median_ms(lambda: subprocess.run(arguments, cwd=folder, check=True, capture_output=True), 3)

    def request(method: str, path: str, body: object = None) -> float:
        return median_ms(lambda: api.request(method, path, json=body).raise_for_status(), 21)

    with programs.tagwright(plant("five steps", size), folder) as service, programs.api(service) as api:
        lines = ("tag read In", "runs", "why w1", "reload", "export", "check plant.json")
        return {
            "tagwright run, until ready": service.ready_s * 1000,
            "GET a tag": request("GET", "/tags/In"),
            "PUT a tag, to disk": request("PUT", "/tags/Out0/value", {"value": 1}),
            "PUT 13 KB, to disk": request("PUT", "/tags/Load/value", {"value": LOAD}),
            "Run now, to disk": request("POST", "/workflows/w1/run", {}),
            "GET why": request("GET", "/workflows/w1/why"),
            **{f"tagwright {line}": command(line) for line in lines},
        }


def main() -> None:
    print(f"{'Workflows':30}" + "".join(f"{size:10,}" for size in SIZES) + "\nPython, µs a recorded run")
    for shape in SHAPES:
        figures = []
        for size in SIZES:
            with machine.scratch_folder(machine.OUT) as folder:
                (file := folder / f"{shape}.json").write_text(json.dumps(plant(shape, size)))
                figures.append(asyncio.run(run_us(file, size)))
        print(f"  {shape:28}" + "".join(f"{each:10.1f}" for each in figures), flush=True)
    print("HTTP and commands, ms")
    by_size = []
    for size in SIZES:
        with machine.scratch_folder(machine.OUT) as folder:
            by_size.append(ways_in_ms(size, folder))
    for name in by_size[0]:
        print(f"  {name:28}" + "".join(f"{each[name]:10,.1f}" for each in by_size))


if __name__ == "__main__":
    main()
