"""Tagwright's side: `python -m bench.fanout.ours FORM BRANCHES FOLDER`.

The memory of this process is measured, so it imports nothing that only the reports need.
"""

import asyncio
import json
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

from bench.fanout import records
from bench.fanout.workload import INPUT, Case, Wrong, output
from tagwright.actors import Appliance
from tagwright.actors.appliance import Sample
from tagwright.runtime.store import Store

STORE_LOOK_EVERY_S = 0.002


class Driver:
    """The input counts up from 1, so `value` is also the number of rounds so far."""

    def __init__(self, appliance: Appliance, case: Case) -> None:
        self.value = 0
        self._appliance = appliance
        self._case = case
        self._loop = asyncio.get_running_loop()
        self._outputs = [output(branch) for branch in range(case.branches)]
        self._arrived = 0
        self._arrivals: list[float] = []
        self._all_arrived: asyncio.Future[list[str]] | None = None
        self._inspecting = False
        appliance.watch(self._outputs[-1], self._on_last_output)

    def _on_last_output(self, _: Sample) -> None:
        self._arrivals.append(perf_counter())
        self._arrived += 1
        if self._arrived == self.value and self._all_arrived is not None:
            waiter, self._all_arrived = self._all_arrived, None
            waiter.set_result(self._behind(self._outputs) if self._inspecting else [])

    def _behind(self, outputs: list[str]) -> list[str]:
        read, expected = self._appliance.read, self._case.written(self.value)
        return [path for path in outputs if read(path).value != expected]

    async def _round(self) -> list[str]:
        """While inspecting, gives the outputs that did not have their value when the last one got it."""
        waiter: asyncio.Future[list[str]] = self._loop.create_future()
        self._all_arrived = waiter
        self.value += 1
        await self._appliance.write(INPUT, self.value)
        return await waiter

    async def _wait_for(self, outputs: list[str]) -> None:
        """Scripts may end out of order, so the last branch is not always the last to finish."""
        deadline = perf_counter() + 10
        while outputs := self._behind(outputs):
            if perf_counter() > deadline:
                found = self._appliance.read(outputs[0]).value
                raise Wrong(f"{outputs[0]} is {found!r} after the input was {self.value}")
            await asyncio.sleep(0)

    async def _finish(self) -> None:
        await self._wait_for(self._outputs)
        await self._appliance.settle()

    async def paced(self, rounds: int, pause_s: float) -> dict[str, Any]:
        latencies_s = []
        self._inspecting = True
        for _ in range(rounds):
            began = perf_counter()
            if late := await self._round():
                await self._wait_for(late)
                self._arrivals.append(perf_counter())
            latencies_s.append(self._arrivals[-1] - began)
            self._arrivals.clear()
            await asyncio.sleep(pause_s)
        self._inspecting = False
        await self._finish()
        return {"latencies_s": latencies_s}

    async def open_loop(self, updates: int, period_s: float, spin_s: float) -> dict[str, Any]:
        first = perf_counter() + period_s
        planned = [first + number * period_s for number in range(updates)]
        for due in planned:
            while (left_s := due - perf_counter()) > 0:
                await asyncio.sleep(max(left_s - spin_s, 0))
            self.value += 1
            await self._appliance.write(INPUT, self.value)
        await self._finish()
        arrivals, self._arrivals = self._arrivals, []
        return {"latencies_s": [arrived - due for arrived, due in zip(arrivals, planned, strict=True)]}

    async def back_to_back(self, min_rounds: int, min_s: float) -> dict[str, Any]:
        store = self._appliance.plant.store
        watching = asyncio.create_task(_worst_lag_s(store, ended := asyncio.Event()))
        oldest_before = records.oldest_on_disk(store)
        rounds, began = 0, perf_counter()
        while rounds < min_rounds or perf_counter() - began < min_s:
            await self._round()
            self._arrivals.clear()
            rounds += 1
        # The time runs until the last record is on disk.
        await self._finish()
        elapsed_s = perf_counter() - began
        ended.set()
        oldest = records.oldest_on_disk(store)
        return {
            "rounds": rounds,
            "elapsed_s": elapsed_s,
            "worst_lag_s": await watching,
            "trimmed_workflows": sum(oldest[owner] > filed_at for owner, filed_at in oldest_before.items()),
        }


async def _worst_lag_s(store: Store, ended: asyncio.Event) -> float:
    worst_s = 0.0
    while not ended.is_set():
        await asyncio.sleep(STORE_LOOK_EVERY_S)
        worst_s = max(worst_s, store.lag_s)
        # Only a store with a problem lets records go, and retention could hide the gap.
        if store.problem is not None:
            raise Wrong(f"records may not have reached the disk: {store.problem}")
    return worst_s


def _answer(reply: dict[str, Any]) -> None:
    print(json.dumps(reply), flush=True)


async def serve(case: Case, folder: Path) -> None:
    async with Appliance(folder / "plant.json", data=folder / "data") as appliance:
        driver = Driver(appliance, case)
        await appliance.settle()
        _answer({})
        while (request := json.loads(await asyncio.to_thread(sys.stdin.readline)))["phase"] != "end":
            _answer(await getattr(driver, request["phase"])(**request["settings"]))
    _answer({"checked_records": await records.check(case, folder / "data", driver.value)})


if __name__ == "__main__":
    asyncio.run(serve(Case(sys.argv[1], int(sys.argv[2])), Path(sys.argv[3])))
