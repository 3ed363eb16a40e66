"""Reloading one workflow of many while a tag is written: `python -m bench.reload [WORKFLOWS]`."""

import asyncio
import json
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from tagwright.actors import Appliance

PERIOD_S = 0.002
TARGET_S = 0.1


def plant(workflows: int, last_value: int) -> str:
    def workflow(number: int) -> object:
        value = last_value if number == workflows - 1 else "{{ value }}"
        return {
            "name": f"Copy {number}",
            "triggers": [{"kind": "tagChange", "path": f"In{number}"}],
            "steps": [{"kind": "write", "path": f"Out{number}", "value": value}],
        }

    tags = [
        {"path": f"{side}{number}", "type": "int"} for number in range(workflows) for side in ("In", "Out")
    ]
    return json.dumps({"tags": tags, "workflows": [*map(workflow, range(workflows))]}, indent=0)


async def longest_gap_s(appliance: Appliance, during: asyncio.Future[object]) -> float:
    arrivals: list[tuple[float, int]] = []
    stop = appliance.watch("Out0", lambda sample: arrivals.append((perf_counter(), sample.value)))
    written = 0
    while written < 2 or not during.done():
        written += 1
        await appliance.write("In0", written)
        await asyncio.sleep(PERIOD_S)
    await appliance.write("In0", written + 1)
    await appliance.settle()
    stop()
    if [value for _, value in arrivals] != [*range(1, written + 2)]:
        raise SystemExit("An update was lost.")
    return max(later - earlier for (earlier, _), (later, _) in pairwise(arrivals))


async def main(workflows: int) -> None:
    with TemporaryDirectory() as folder:
        file = Path(folder, "plant.json")
        file.write_text(plant(workflows, 0))
        async with Appliance(file, Path(folder, "data")) as appliance:
            idle_s = await longest_gap_s(appliance, asyncio.ensure_future(asyncio.sleep(1)))
            worst_s = 0.0
            for value in (1, 2, 3):
                file.write_text(plant(workflows, value))
                began, reloading = perf_counter(), asyncio.ensure_future(appliance.reload())
                worst_s = max(worst_s, await longest_gap_s(appliance, reloading))
                took_s = perf_counter() - began
                await appliance.write(f"In{workflows - 1}", 0)
                await appliance.settle()
                if (
                    len(reloading.result()["changes"]) != 1
                    or appliance.read(f"Out{workflows - 1}").value != value
                ):
                    raise SystemExit("The reload did not change exactly that workflow.")
    print(f"One of {workflows:,} workflows changed, three times: no update lost, {took_s:.1f} s a reload.")
    print(f"Longest gap between updates: {worst_s * 1000:.0f} ms, and {idle_s * 1000:.0f} ms with no reload.")
    print(f"That is {worst_s / TARGET_S:.2f} of the {TARGET_S * 1000:.0f} ms allowed.")


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
