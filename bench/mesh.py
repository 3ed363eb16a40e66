"""Requests between paired appliances, each a process, against bare requests through the same nats-server."""

import argparse
import asyncio
import json
import logging
import multiprocessing
import shutil
import socket
import statistics
import subprocess
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Barrier
from time import perf_counter
from typing import Any

import nats
from nats.aio.msg import Msg

from bench import machine
from tagwright.actors import Appliance
from tagwright.actors.causes import root
from tagwright.actors.mesh.actor import Mesh, way_to_peers
from tagwright.actors.mesh.identity import load_identity
from tagwright.actors.mesh.keys import key_text
from tagwright.runtime.messages import FrozenMap

IN_FLIGHT = 16
PATIENCE_S = 120
WORKFLOW = {
    "name": "Double",
    "triggers": [{"kind": "messageReceived", "name": "double"}],
    "steps": [{"kind": "reply", "value": "{{ n * 2 }}"}],
}

Ask = Callable[[str, int], Awaitable[Any]]
Timings = dict[str, dict[str, Any]]


@contextmanager
def nats_server() -> Iterator[str]:
    program = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
    if program is None:
        raise SystemExit("This needs nats-server, from Debian's package of that name.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-a", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not any("Server is ready" in line for line in server.stderr or ()):
                raise SystemExit("nats-server did not start.")
            yield f"nats://127.0.0.1:{port}"
        finally:
            server.kill()


async def keep_asking(ask: Ask, others: list[str], in_flight: int, seconds: float) -> dict[str, Any]:
    """Asks the others in turn, and checks each answer."""
    numbers, times_s, began = count(), list[float](), perf_counter()

    async def one_after_another() -> None:
        while (asked_at := perf_counter()) < began + seconds:
            number = next(numbers)
            if (answer := await ask(others[number % len(others)], number)) != number * 2:
                raise RuntimeError(f"the answer to {number} was {answer!r}")
            times_s.append(perf_counter() - asked_at)

    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))
    return {"times_s": times_s, "took_s": perf_counter() - began}


async def take_part(folder: Path, others: list[str], url: str, seconds: float, barrier: Barrier) -> Timings:
    async with Appliance(folder / "plant.json", folder) as appliance, await nats.connect(url) as client:
        outgoing, cause = appliance.plant.service(way_to_peers), root("python")

        async def double(message: Msg) -> None:
            await message.respond(b"%d" % (int(message.data) * 2))

        async def bare(to: str, number: int) -> int:
            return int((await client.request(f"bare.{to}", b"%d" % number, timeout=PATIENCE_S)).data)

        def paired(to: str, number: int) -> Awaitable[Any]:
            return outgoing.send(to, "double", FrozenMap(n=number), cause, None, lambda _: None, wait=True)

        await client.subscribe(f"bare.{folder.name}", cb=double)
        await client.flush()
        async with asyncio.timeout(PATIENCE_S):
            for peer in appliance.plant.service(Mesh).peers.values():
                while peer.reason is not None:
                    await asyncio.sleep(0.05)
        timings = {}
        for way, ask in (("bare", bare), ("paired", paired)):
            for load, in_flight in (("alone", int(folder.name == "0")), ("all", IN_FLIGHT)):
                await asyncio.to_thread(barrier.wait, PATIENCE_S)
                timings[f"{way} {load}"] = await keep_asking(ask, others, in_flight, seconds)
        logging.disable(logging.WARNING)  # or each would report all the others' leaving
        await asyncio.to_thread(barrier.wait, PATIENCE_S)
        return timings


def run_member(folder: Path, others: list[str], url: str, seconds: float, barrier: Barrier) -> Timings:
    return asyncio.run(take_part(folder, others, url, seconds, barrier))


def measure(folder: Path, size: int, seconds: float) -> dict[str, dict[str, float]]:
    keys = {str(number): key_text(load_identity(folder / str(number)).key) for number in range(size)}
    with nats_server() as url, multiprocessing.Manager() as manager, ProcessPoolExecutor(size) as pool:
        barrier, members = manager.Barrier(size), []
        for name in keys:
            others = [other for other in keys if other != name]
            mesh = {"url": url, "peers": [{"name": other, "key": keys[other]} for other in others]}
            (folder / name / "plant.json").write_text(json.dumps({"workflows": [WORKFLOW], "mesh": mesh}))
            members.append(pool.submit(run_member, folder / name, others, url, seconds, barrier))
        try:
            results = [member.result() for member in as_completed(members)]
        finally:
            barrier.abort()  # so that a member's failure does not leave the others waiting
    return {way: figures_of(results, way) for way in ("bare", "paired")}


def figures_of(results: list[Timings], way: str) -> dict[str, float]:
    alone_ms = [time_s * 1000 for result in results for time_s in result[f"{way} alone"]["times_s"]]
    loaded = [result[f"{way} all"] for result in results]
    return {
        "p50_ms": statistics.median(alone_ms),
        "p99_ms": statistics.quantiles(alone_ms, n=100)[-1],
        "per_second": sum(len(each["times_s"]) for each in loaded) / max(each["took_s"] for each in loaded),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.mesh", description=__doc__)
    add = parser.add_argument
    add("--appliances", type=int, nargs="+", default=[2, 20], help="each paired with all others [2 20]")
    add("--seconds", type=float, default=5, help="for each of four measurements [%(default)s]")
    add("--out", type=Path, default=machine.OUT, help="for the results, and the stores meanwhile [bench/out]")
    options = parser.parse_args()
    if min(options.appliances) < 2 or options.seconds < 0.5:
        parser.error("give at least 2 appliances and 0.5 seconds")
    about, figures = machine.describe(options.out), {}
    print(f"{'appliances':>10} {'':14} {'p50, ms':>9} {'p99, ms':>9} {'requests/s':>11}")
    for size in options.appliances:
        with machine.scratch_folder(options.out) as folder:
            figures[size] = rows = measure(folder, size, options.seconds)
        rows["paired / bare"] = {name: rows["paired"][name] / bare for name, bare in rows["bare"].items()}
        for way, row in rows.items():
            print(f"{size:>10} {way:14} {row['p50_ms']:9.2f} {row['p99_ms']:9.2f} {row['per_second']:11,.2f}")
    print("Round trips are of one request at a time.", end=" ")
    print(f"The rate is the site's, with {IN_FLIGHT} in flight from each appliance.")
    print("A paired request is signed and checked both ways, and answered by a recorded run.")
    print(*(f"{name}: {value}" for name, value in about.items()), sep="\n")
    machine.save_figures(options.out / "mesh.json", {"machine": about, "appliances": figures})


if __name__ == "__main__":
    main()
