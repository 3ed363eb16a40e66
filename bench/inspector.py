"""What an open inspector adds to fan-out latency, and how long its answers take on a large plant."""

import argparse
import asyncio
import json
import statistics
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any

from aiohttp.test_utils import TestClient, TestServer

from bench import machine
from bench.api import BUDGET_MS, fill, time_address
from bench.fanout.workload import INPUT, Case, output
from bench.startup import TAGS_PER_WORKFLOW, plant_text
from tagwright.actors import Appliance
from tagwright.actors.inspector import Inspector, Selection
from tagwright.api.app import make_app
from tagwright.api.data_folder import TOKEN_FILE
from tagwright.api.inspector.wording import COLUMNS

MAX_RATIO = 1.05
PAUSE_S = 0.002
ADDRESSES = [
    *("/actors", "/actors?sort=mailbox", "/actors?search=t4711&sort=rate", "/actors/tag%2FLine.T11"),
    *("/api/v1/inspector", "/api/v1/actors", "/api/v1/actors?parent=tags&search=line&sort=mailbox"),
    *(f"/api/v1/actors?sort={column}" for column in COLUMNS),
    *("/api/v1/actors/tag/Line.T1", "/api/v1/actors/workflow/copy-7"),
]


async def keep_looking(inspector: Inspector) -> None:
    """As the terminal's two screens would, each second, with a tap on the path of every round."""
    while True:
        json.dumps(inspector.overview())
        json.dumps(await inspector.actors(Selection(sort="rate", limit=200)))
        json.dumps(await inspector.actor(f"tag/{INPUT}"))
        await asyncio.sleep(1)


async def fan_out(folder: Path, branches: int, turns: int, turn_s: float) -> dict[str, float]:
    """Open and closed take turns in one process. Closed against closed shows how much is only noise."""
    (folder / "plant.json").write_text(json.dumps(Case("rule", branches).plant()))
    async with Appliance(folder / "plant.json", folder / "data") as appliance:
        inspector, arrivals, value = appliance.plant.service(Inspector), asyncio.Queue(), 0
        appliance.watch(output(branches - 1), lambda _: arrivals.put_nowait((perf_counter(), thread_time())))

        async def take_turn(rounds: list[tuple[float, float]]) -> None:
            nonlocal value
            ends = perf_counter() + turn_s
            while (began := perf_counter()) < ends:
                value, work_began = value + 1, thread_time()
                await appliance.write(INPUT, value)
                arrived, work_ended = await arrivals.get()
                rounds.append((arrived - began, work_ended - work_began))
                await asyncio.sleep(PAUSE_S)

        await take_turn([])
        opened, before, after = [], [], []
        for _ in range(turns):
            await take_turn(before)
            looking = asyncio.create_task(keep_looking(inspector))
            await take_turn(opened)
            looking.cancel()
            inspector.close()
            await take_turn(after)
    closed = summary(before + after)
    ratios = {name: figure / closed[name] for name, figure in summary(opened).items()}
    return ratios | {"closed against closed, p50": summary(after)["p50"] / summary(before)["p50"]}


def summary(rounds: list[tuple[float, float]]) -> dict[str, float]:
    walls, works = zip(*rounds, strict=True)
    return {
        "p50": statistics.median(walls),
        "p99": statistics.quantiles(walls, n=100, method="inclusive")[-1],
        "CPU p50": statistics.median(works),
        "CPU mean": statistics.mean(works),
    }


async def longest_hold_ms(until: asyncio.Future[Any]) -> float:
    """The most processor time that went into one turn of the loop."""
    longest_s = 0.0
    while not until.done():
        began = thread_time()
        await asyncio.sleep(0)
        longest_s = max(longest_s, thread_time() - began)
    return longest_s * 1000


async def answers(folder: Path, tags: int) -> dict[str, dict[str, Any]]:
    workflows, figures = tags // TAGS_PER_WORKFLOW, {}
    (folder / "plant.yaml").write_text(plant_text(tags, workflows))
    async with Appliance(folder / "plant.yaml", folder / "data") as appliance:
        await fill(appliance, workflows, workflows)
        for number in range(tags):  # So that every actor has counters to read.
            await appliance.write(f"Line.T{number}", 1.0)
        await appliance.settle()
        server = TestServer(make_app(appliance))
        headers = {"Authorization": f"Bearer {(folder / 'data' / TOKEN_FILE).read_text().strip()}"}
        async with TestClient(server, headers=headers) as client:
            for address in ADDRESSES:
                figures[address] = await time_address(client, address, 5)
                again = asyncio.create_task(time_address(client, address, 1))
                figures[address]["held_ms"] = await longest_hold_ms(again)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.inspector", description=__doc__)
    add = parser.add_argument
    add("--branches", nargs="*", type=int, default=[100, 1000, 10_000], help="%(default)s")
    add("--turns", type=int, default=10, help="each is closed, open, closed [%(default)s]")
    add("--seconds", type=float, default=3.0, help="of each turn [%(default)s]")
    add("--tags", type=int, default=100_000, help="of the large plant, or 0 for none [%(default)s]")
    add("--out", type=Path, default=machine.OUT, help="for the results, and the store meanwhile [bench/out]")
    options = parser.parse_args()
    about, ratios, times = machine.describe(options.out), {}, {}
    for branches in options.branches:
        with machine.scratch_folder(options.out) as folder:
            ratios[branches] = asyncio.run(fan_out(folder, branches, options.turns, options.seconds))
        shown = ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios[branches].items())
        print(f"Fan-out at N = {branches:,}, open against closed: {shown}")
    if options.tags:
        with machine.scratch_folder(options.out) as folder:
            times = asyncio.run(answers(folder, options.tags))
        print(f"{'GET, in ms':52}{'median':>8}{'CPU':>8}{'first':>8}{'held':>8}")
    for address, each in times.items():
        print(
            f"{address:52}",
            *(f"{each[f'{name}_ms']:8.1f}" for name in ("median", "cpu", "first", "held")),
            sep="",
        )
    print(*(f"{name}: {value}" for name, value in about.items()), sep="\n")
    machine.save_figures(
        options.out / "inspector.json", {"machine": about, "ratios": ratios, "answers": times}
    )
    over = [f"N = {branches:,}" for branches, each in ratios.items() if each["p50"] > MAX_RATIO]
    if over := over + [address for address, each in times.items() if each["median_ms"] > BUDGET_MS]:
        raise SystemExit(f"Over the budget: {', '.join(over)}")


if __name__ == "__main__":
    main()
