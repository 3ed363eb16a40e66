"""Times the API's lists and the console's pages on a large plant, against their budget and an idle answer."""

import argparse
import asyncio
import random
import statistics
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

from aiohttp.test_utils import TestClient, TestServer
from rich import box
from rich.console import Console
from rich.table import Table

from bench import machine
from bench.startup import TAGS_PER_WORKFLOW, plant_text
from tagwright.actors import Appliance
from tagwright.actors.causes import root
from tagwright.api.app import all_routes, make_app
from tagwright.api.data_folder import TOKEN_FILE
from tagwright.api.web import PREFIX

BUDGET_MS = 100
FLOOR = "/healthz"
FAILING = """  - name: Rare fault
    triggers: [{kind: tagChange, path: Line.T2}]
    steps: [{kind: fail, message: broken}]
"""
# What else a page can show, so that each kind of page has something to be timed on.
OTHERS = {
    "/devices": {"name": "plc", "kind": "modbus", "host": "127.0.0.1", "port": 9},
    "/tags": {"path": "Own", "type": "int"},
    "/workflows": {"name": "Own", "triggers": [{"kind": "manual"}]},
    "/alarms": {"name": "Own", "path": "Line.T0", "operator": ">"},
    "/handlers": {"name": "Own", "message": "hello", "script": "return 1"},
    "/cron/jobs": {"name": "Own", "schedule": "@daily", "action": {"kind": "workflow", "workflow": "own"}},
}


async def fill(appliance: Appliance, workflows: int, records: int) -> None:
    """Real runs, with the workflows taking turns in no order, and an audit entry for every tenth."""
    plant, numbers, shuffle = appliance.plant, list(range(workflows)), random.Random(1).shuffle
    await appliance.write("Line.T2", 1.0)
    for turn in range(records // workflows):
        shuffle(numbers)
        for number in numbers:
            cause = root("user/ada@example.com" if number % 10 == 0 else "python")
            plant.write(f"Line.T{number * TAGS_PER_WORKFLOW}", turn + 1.0, cause)
            await plant.dispatcher.pace()
    await appliance.settle()


def addresses(last_id: int) -> list[str]:
    """Every list and page that needs no argument, as it comes, and then the hard ways to ask."""
    # Not the stream, which never ends, and not what copies the whole plant.
    skipped = ("/events", "/plant", "/backup", "/preview", "/why")
    plain = [
        route.path
        for route in all_routes()
        if route.method == "GET" and "{" not in route.path
        if not route.path.endswith(skipped) and "/modules/" not in route.path
    ]
    middle = last_id // 2
    hard = [
        *("/tags?after=Line.T5", "/tags?search=line+t", "/tags?search=t4711", "/tags/Line.T7"),
        *("/workflows?search=copy+9", "/runs?limit=1000", "/runs?workflow=copy-7&limit=1000"),
        *("/runs?outcome=failed", "/runs?outcome=skipped", f"/runs?before={middle}", f"/runs/{middle}"),
        *(f"/runs?before={middle}&limit=1000", "/audit?limit=1000", "/audit?who=nobody"),
        "/workflows/copy-7/why",
    ]
    pages = [
        *("/?span=day", "/tags?search=line+t", "/tags?quality=bad", "/tags?device=plc", "/tags/Line.T70"),
        *("/devices/plc", "/workflows?search=copy+9", "/workflows/copy-7", "/handlers/own", "/jobs/own"),
        *("/runs?outcome=failed", "/runs?name=Copy+7", f"/runs?before={middle // 2}", f"/runs/{middle}"),
        *("/audit?who=nobody", "/actors?search=copy+9", "/actors/workflow/copy-7", "/edit/devices/plc"),
        *("/edit/tags/Own", "/edit/workflows/own", "/edit/handlers/own", "/edit/jobs/own"),
        *("/alarms/own", "/edit/alarms/own", "/runs?name=copy"),
    ]
    return sorted(plain + [PREFIX + path for path in hard] + pages)


async def time_address(client: TestClient[Any, Any], address: str, repeats: int) -> dict[str, Any]:
    """The client shares the process and only reads the bytes, so its share is the floor's."""
    walls, works = [], []
    for _ in range(repeats):
        began, work_began = perf_counter(), process_time()
        async with client.get(address) as response:
            size = len(await response.read())
        walls.append((perf_counter() - began) * 1000)
        works.append((process_time() - work_began) * 1000)
        if not response.ok:
            raise SystemExit(f"{address} answered {response.status}")
    medians = {"median_ms": statistics.median(walls), "cpu_ms": statistics.median(works)}
    return {**medians, "first_ms": walls[0], "bytes": size}


async def measure(folder: Path, tags: int, records: int, repeats: int) -> dict[str, dict[str, Any]]:
    workflows = tags // TAGS_PER_WORKFLOW
    (folder / "plant.yaml").write_text(plant_text(tags, workflows) + FAILING)
    async with Appliance(folder / "plant.yaml", folder / "data") as appliance:
        await fill(appliance, workflows, records)
        [newest] = await appliance.runs(limit=1)
        # Asked of one workflow, so that the first search through all of them is among those timed.
        [run] = await appliance.runs(workflow="copy-7", limit=1, before=newest["id"] // 2)
        server = TestServer(make_app(appliance))
        headers = {"Authorization": f"Bearer {(folder / 'data' / TOKEN_FILE).read_text().strip()}"}
        async with TestClient(server, headers=headers) as client:
            for path, definition in OTHERS.items():
                await client.post(PREFIX + path, json=definition, raise_for_status=True)
            return {
                address: await time_address(client, address, repeats) for address in addresses(run["id"] * 2)
            }


def table_of(figures: dict[str, dict[str, Any]]) -> Table:
    table = Table("GET", box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("median, ms", "CPU, ms", "first, ms", "x floor", "of budget", "KiB"):
        table.add_column(heading, justify="right")
    for address, each in figures.items():
        median = each["median_ms"]
        table.add_row(
            address,
            *(f"{each[name]:.1f}" for name in ("median_ms", "cpu_ms", "first_ms")),
            f"{median / figures[FLOOR]['median_ms']:.0f}",
            f"{median / BUDGET_MS:.0%}",
            f"{each['bytes'] / 1024:.0f}",
            style="bold red" if median > BUDGET_MS else None,
        )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.api", description=__doc__)
    add = parser.add_argument
    add("--tags", type=int, default=100_000, help="with a workflow for every ten [%(default)s]")
    add("--records", type=int, default=1_000_000, help="%(default)s")
    add("--repeats", type=int, default=5, help="%(default)s")
    add("--out", type=Path, default=machine.OUT, help="for the results, and the store meanwhile [bench/out]")
    options = parser.parse_args()
    if not 100 <= options.tags <= options.records:
        parser.error("give at least 100 tags, and as many records")
    about = machine.describe(options.out)
    with machine.scratch_folder(options.out) as folder:
        figures = asyncio.run(measure(folder, options.tags, options.records, options.repeats))
    Console(highlight=False, width=120).print(table_of(figures))
    print(f"The floor is {FLOOR}, and the budget {BUDGET_MS} ms.")
    print(*(f"{name}: {value}" for name, value in about.items()), sep="\n")
    sizes = {"tags": options.tags, "records": options.records}
    machine.save_figures(options.out / "api.json", {"machine": about, **sizes, "addresses": figures})
    if late := [address for address, each in figures.items() if each["median_ms"] > BUDGET_MS]:
        raise SystemExit(f"Over the budget: {', '.join(late)}")


if __name__ == "__main__":
    main()
