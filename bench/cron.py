"""Cron jobs under load: `python -m bench.cron`.

Measures how late many jobs are that fall due in the same minute, what they cost while idle, and how long
it takes to sum up a year of downtime. Figures are printed only if every job did what it had to.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tagwright.actors import Appliance
from tagwright.runtime.clock import Clock

MIDNIGHT = 1_830_297_600  # the start of 2028 in UTC
YEAR_S = 365 * 24 * 3600


class SetClock(Clock):
    """The real clock, set to another time, so that nobody has to wait for a minute or a year to pass."""

    def __init__(self, moment: float) -> None:
        super().__init__()
        self.set(moment)
        self.now = lambda: time.time() + self._shift_s

    def set(self, moment: float) -> None:
        self._shift_s = moment - time.time()


def write_plant(folder: Path, count: int, schedule: Callable[[int], str], kind: str = "write") -> Path:
    def action(path: str) -> dict[str, Any]:
        fields = {"path": path, "value": 0} if kind == "write" else {"script": f"writeTag('{path}', 0)"}
        return {"kind": kind, **fields}

    tags = [{"path": f"T{n}", "type": "int", "initial": 1} for n in range(count)]
    jobs = [{"name": f"J{n}", "schedule": schedule(n), "action": action(f"T{n}")} for n in range(count)]
    file = folder / "plant.json"
    file.write_text(json.dumps({"timeZone": "Europe/Brussels", "tags": tags, "jobs": jobs}))
    return file


async def longest_stall_s(until: Callable[[], object]) -> float:
    longest, last = 0.0, time.perf_counter()
    while not until():
        await asyncio.sleep(0.001)
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    return longest


async def idle_share(seconds: float) -> float:
    began = time.process_time()
    await asyncio.sleep(seconds)
    return (time.process_time() - began) / seconds


async def due_together(folder: Path, count: int, kind: str, idle_s: float) -> dict[str, float]:
    """Lateness runs from the due time until the job's write is applied, with its claim on disk first."""
    clock, figures = SetClock(MIDNIGHT - 1800), {}
    async with Appliance(
        write_plant(folder, count, lambda _: "0 * * * *", kind), folder, clock=clock
    ) as plant:
        await plant.settle()
        if idle_s:
            figures["CPU while idle (%)"] = await idle_share(idle_s) * 100
        clock.set(MIDNIGHT - 1.5)
        async with asyncio.timeout(120):
            stall_s = await longest_stall_s(lambda: plant.read(f"T{count - 1}").value == 0)
        await plant.settle()
        if len(await plant.runs(outcome="succeeded", limit=count + 1)) != count:
            raise SystemExit("Wrong result: not every job succeeded once")
        late_ms = [(plant.read(f"T{n}").timestamp.timestamp() - MIDNIGHT) * 1000 for n in range(count)]
    if min(late_ms) < 0:
        raise SystemExit("Wrong result: a job wrote early, or not at all")
    return figures | {
        "Lateness, p50 (ms)": statistics.median(late_ms),
        "Lateness, p99 (ms)": statistics.quantiles(late_ms, n=100, method="inclusive")[98],
        "Lateness, last (ms)": max(late_ms),
        "Longest stall of the loop (ms)": stall_s * 1000,
    }


async def downtime(folder: Path, count: int) -> dict[str, float]:
    """Each job has its own spelling of "every minute", so that none can use another's sum."""
    file = write_plant(folder, count, lambda n: f"*,{n % 60},{n // 60 % 60} * * * *")
    async with Appliance(file, folder, clock=SetClock(MIDNIGHT - YEAR_S)):
        pass
    async with Appliance(file, folder, clock=SetClock(MIDNIGHT)) as plant:
        began = time.perf_counter()
        stall_s = await longest_stall_s(lambda: not plant.plant.dispatcher.queue)
        took_s = time.perf_counter() - began
        missed = await plant.runs(outcome="missed", limit=count + 1)
    if [run["missedCount"] for run in missed] != [YEAR_S // 60] * count:
        raise SystemExit("Wrong result: the missed times were miscounted")
    return {"Summed up in (ms)": took_s * 1000, "Longest stall of the loop (ms)": stall_s * 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--idle-seconds", type=float, default=10)
    options = parser.parse_args()
    for title, measure, *arguments in (
        (
            f"{options.jobs:,} jobs that write a tag",
            due_together,
            options.jobs,
            "write",
            options.idle_seconds,
        ),
        (f"{options.jobs:,} jobs that run a script", due_together, options.jobs, "script", 0),
        ("A year of downtime, 1 job due every minute", downtime, 1),
        ("A year of downtime, 1,000 such jobs", downtime, 1000),
    ):
        with tempfile.TemporaryDirectory() as folder:
            figures = asyncio.run(measure(Path(folder), *arguments))
        print(title, *(f"  {name:34}{value:10.2f}" for name, value in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
