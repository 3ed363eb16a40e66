"""1,000 PI streams at 1 s, and a day's backfill: `python -m bench.pi`.

The simulator runs in another process. Each stream has one event a second and a workflow that writes it to a
tag. Latency runs from the simulator taking an event until that tag has it. Figures are printed only if every
event arrived once and in order, and the exit code is 1 if a target is missed.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from tagwright.actors import Appliance
from tagwright.actors.appliance import Sample
from tagwright.drivers.pi.values import TICKS_PER_S
from tagwright.drivers.simulators.pi import PiSimulator

POLL_S = 1
DAY_S = 24 * 3600
MAX_REQUESTS_PER_S = 25
MAX_EXTRA_LATENCY_S = 0.1
MAX_GROWTH = 1.5


def _path(number: int) -> str:
    return rf"\\AF01\Works\Line {number // 50}\Drive {number}|Motor current"


class Historian(PiSimulator):
    async def produce(self, seconds: int) -> float:
        """Each stream emits the time, at its own moment in the second. Gives the requests a second."""
        moments = sorted((random.random(), stream.path) for stream in self.streams.values())
        began, requests = time.monotonic(), self.requests.total()
        for second in range(seconds):
            for offset, path in moments:
                if (wait_s := began + second + offset - time.monotonic()) > 0:
                    await asyncio.sleep(wait_s)
                self.emit(path, time.time())
        return (self.requests.total() - requests) / (time.monotonic() - began)

    async def record_day(self, count: int) -> None:
        """Numbered values, spread over the last 23.9 hours."""
        span = int(0.995 * DAY_S * TICKS_PER_S)
        first = self.now_ticks() - span
        for number in range(count):
            self.emit(_path(0), number, first + span * number // count)


def _serve(pipe: Connection, streams: int) -> None:
    async def serve() -> None:
        async with Historian() as server:
            for number in range(streams):
                server.add(_path(number))
                server.emit(_path(number), -1, server.now_ticks() - DAY_S * TICKS_PER_S)
            pipe.send(server.url)
            while order := await asyncio.to_thread(pipe.recv):
                pipe.send(await getattr(server, order[0])(*order[1:]))

    asyncio.run(serve())


@contextmanager
def _site(streams: int) -> Iterator[tuple[Callable[[], Appliance], Callable[..., Any]]]:
    """Gives a function that makes the appliance, and one that has the simulator do something."""
    pipe, far_end = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(
        target=_serve, args=(far_end, streams), daemon=True
    )
    process.start()

    async def order(*what: Any) -> Any:
        pipe.send(what)
        return await asyncio.to_thread(pipe.recv)

    with tempfile.TemporaryDirectory(prefix="tagwright-bench-") as folder:
        file = Path(folder, "plant.json")
        file.write_text(json.dumps(_plant(pipe.recv(), streams)))
        try:
            yield partial(Appliance, file, Path(folder, "data")), order
        finally:
            pipe.send(None)
            process.join(5)


def _plant(url: str, count: int) -> dict[str, Any]:
    streams = [{"name": f"s{n}", "piPath": _path(n), "pollSeconds": POLL_S} for n in range(count)]
    return {
        "devices": [{"name": "pi", "kind": "piWebApi", "url": url, "streams": streams}],
        "tags": [{"path": f"Out{n}", "type": "float"} for n in range(count)],
        "workflows": [
            {
                "name": f"w{n}",
                "triggers": [{"kind": "piWebApi", "connection": "pi", "stream": f"s{n}"}],
                "steps": [{"kind": "write", "path": f"Out{n}", "value": "{{ $trigger.result.value }}"}],
            }
            for n in range(count)
        ],
    }


async def _until(is_done: Callable[[], bool], timeout_s: float) -> None:
    async with asyncio.timeout(timeout_s):
        while not is_done():
            await asyncio.sleep(0.1)


async def _until_armed(appliance: Appliance) -> float:
    began = time.monotonic()
    triggers = [workflow.triggers[0] for workflow in appliance.plant.workflows.values()]
    await _until(lambda: all(trigger.describe()["armed"] for trigger in triggers), 120)
    return time.monotonic() - began


async def follow(streams: int, seconds: int) -> bool:
    arrivals: list[list[tuple[float, float]]] = [[] for _ in range(streams)]

    def note(own: list[tuple[float, float]], sample: Sample) -> None:
        own.append((sample.value, time.time()))

    with _site(streams) as (make, order):
        async with make() as appliance:
            armed_s = await _until_armed(appliance)
            for number, own in enumerate(arrivals):
                appliance.watch(f"Out{number}", partial(note, own))
            await asyncio.sleep(2 * POLL_S)
            cpu_s = time.process_time()
            requests_per_s = await order("produce", seconds)
            cpu_s = time.process_time() - cpu_s
            await asyncio.sleep(3 * POLL_S)
    if any(len(own) != seconds or own != sorted(own) or len(dict(own)) != seconds for own in arrivals):
        raise SystemExit("Events were lost, repeated or out of order.")
    latencies = sorted(arrived - emitted for own in arrivals for emitted, arrived in own)
    median_ms, p99_ms = statistics.median(latencies) * 1000, latencies[len(latencies) * 99 // 100] * 1000
    print(f"{streams:,} streams at {POLL_S} s, {len(latencies):,} events, subscribed in {armed_s:.1f} s")
    print(f"  requests a second  {requests_per_s:.1f} (target: at most {MAX_REQUESTS_PER_S})")
    print(
        f"  latency in ms      median {median_ms:.0f}, p99 {p99_ms:.0f}, worst {latencies[-1] * 1000:.0f} "
        f"(target: at most {(POLL_S + MAX_EXTRA_LATENCY_S) * 1000:.0f})"
    )
    print(f"  processor          {cpu_s / seconds:.0%} of one core")
    return bool(requests_per_s <= MAX_REQUESTS_PER_S and latencies[-1] <= POLL_S + MAX_EXTRA_LATENCY_S)


def _private_mib() -> float:
    """Without the store's mapped file, which the system takes back when it needs to."""
    memory = psutil.Process().memory_info()
    return float(memory.rss - memory.shared) / (1 << 20)


async def backfill(count: int) -> float:
    """Gives the most memory that it took, in MiB."""
    arrived = slips = 0
    most_mib = 0.0

    def note(sample: Sample) -> None:
        nonlocal arrived, slips
        slips += sample.value != arrived
        arrived += 1

    def is_done() -> bool:
        nonlocal most_mib
        most_mib = max(most_mib, _private_mib())
        return arrived >= count

    with _site(1) as (make, order):
        async with make() as appliance:
            await _until_armed(appliance)
        await order("record_day", count)
        async with make() as appliance:
            began = time.monotonic()
            appliance.watch("Out0", note)
            await _until(is_done, 600)
            took_s = time.monotonic() - began
            await asyncio.sleep(2 * POLL_S)
    if slips or arrived != count:
        raise SystemExit("Backfilled events were lost, repeated or out of order.")
    print(f"A day of {count:,} values: {count / took_s:,.0f} runs a second, at most {most_mib:.0f} MiB")
    return most_mib


def _backfill_alone(count: int) -> float:
    return asyncio.run(backfill(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--values", type=int, default=DAY_S, help="in the smaller of the two backfills")
    options = parser.parse_args()
    is_met = asyncio.run(follow(options.streams, options.seconds))
    # A process each, so that neither starts with memory that was taken before.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        small, large = pool.map(_backfill_alone, (options.values, 5 * options.values))
    print(f"  five times the values take {large / small:.2f} times the memory (target: at most {MAX_GROWTH})")
    raise SystemExit(0 if is_met and large / small <= MAX_GROWTH else 1)


if __name__ == "__main__":
    main()
