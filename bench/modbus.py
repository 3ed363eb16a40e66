"""10,000 Modbus tags on 100 devices at 100 ms, beside a bare pymodbus loop: `python -m bench.modbus`.

The devices run in another process. Each has 98 counters, a request register, and an answer register that
the client must copy the request to. Tagwright runs twice: with a listener on one counter of each device,
and on all of them. Figures are printed only if every counter ends right and no listener missed a step.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pymodbus.client import AsyncModbusTcpClient

from tagwright.actors import Appliance
from tagwright.drivers.modbus.address import Address, Table
from tagwright.drivers.simulators.modbus import ModbusSimulator

POLL_S = 0.1
COUNTERS, REQUEST, ANSWER, REGISTERS = 98, 98, 99, 100
FIRST = Address(Table.HOLDING, 0)


class Plc(ModbusSimulator):
    """Counts up just before it is read, so that a client that works sees every step."""

    def __init__(self) -> None:
        super().__init__()
        self.moving = self.reads = self.steps = 0
        self.seen_at: float | None = None
        self.answered: asyncio.Future[float] | None = None

    def load(self, address: Address, count: int) -> list[int]:
        if count == REGISTERS:
            self.reads += 1
            self.steps += self.moving
            self.store(FIRST, [value + 1 for value in super().load(FIRST, self.moving)])
            self.seen_at = self.seen_at or time.perf_counter()
        return super().load(address, count)

    def store(self, address: Address, cells: Sequence[int]) -> None:
        super().store(address, cells)
        if address.offset == ANSWER and self.answered and cells[0] == self.get(f"holding:{REQUEST}"):
            self.answered.set_result(time.perf_counter())
            self.answered = None

    async def handshakes(self, seconds: float) -> list[tuple[float, float]]:
        """For each request: the time until its answer from the change, and from the read that showed it."""
        times, end = [], time.perf_counter() + seconds
        while time.perf_counter() < end:
            await asyncio.sleep(random.uniform(0, 10 * POLL_S))
            self.set(f"holding:{REQUEST}", self.get(f"holding:{REQUEST}") + 1)
            self.answered, self.seen_at = asyncio.get_running_loop().create_future(), None
            changed_at = time.perf_counter()
            answered_at = await asyncio.wait_for(self.answered, 30)
            assert self.seen_at is not None
            times.append((answered_at - changed_at, answered_at - self.seen_at))
        return times


def serve(devices: int, pipe: Connection) -> None:
    async def obey() -> None:
        plcs = [Plc() for _ in range(devices)]
        for plc in plcs:
            await plc.start()
        pipe.send([plc.port for plc in plcs])
        while True:
            verb, amount = await asyncio.to_thread(pipe.recv)
            if verb == "handshakes":
                each = await asyncio.gather(*[plc.handshakes(amount) for plc in plcs])
                pipe.send([pair for times in each for pair in times])
                continue
            for plc in plcs:
                plc.moving = amount
            pipe.send((sum(plc.reads for plc in plcs), sum(plc.steps for plc in plcs)))

    asyncio.run(obey())


class Tally:
    """What a client has seen of one counter."""

    def __init__(self) -> None:
        self.last = self.jumps = 0

    def take(self, value: int) -> None:
        self.jumps += not 0 <= value - self.last <= 1
        self.last = value


@asynccontextmanager
async def bare(ports: list[int], tallies: list[list[Tally]]) -> AsyncIterator[None]:
    async def poll(client: AsyncModbusTcpClient, counters: list[Tally]) -> None:
        before, due = [0] * REGISTERS, time.monotonic()
        while True:
            now = (await client.read_holding_registers(0, count=REGISTERS)).registers
            if now != before:
                for tally, value, old in zip(counters, now, before, strict=False):
                    if value != old:
                        tally.take(value)
                if now[REQUEST] != before[REQUEST]:
                    await client.write_register(ANSWER, now[REQUEST])
                before = now
            due = max(due + POLL_S, time.monotonic())
            await asyncio.sleep(due - time.monotonic())

    async with AsyncExitStack() as stack:
        clients = [AsyncModbusTcpClient("127.0.0.1", port=port, retries=0) for port in ports]
        for client in clients:
            await stack.enter_async_context(client)
        # All start together, as Tagwright's devices do.
        for client, counters in zip(clients, tallies, strict=True):
            stack.callback(asyncio.create_task(poll(client, counters)).cancel)
        yield


@asynccontextmanager
async def tagwright(watched: int, ports: list[int], tallies: list[list[Tally]]) -> AsyncIterator[None]:
    plant: dict[str, list[Any]] = {"devices": [], "tags": [], "workflows": []}
    for name, port in enumerate(ports):
        plant["devices"].append(
            {
                "name": f"plc{name}",
                "kind": "modbus",
                "host": "127.0.0.1",
                "port": port,
                "pollMs": POLL_S * 1000,
            }
        )
        plant["tags"] += [
            {"path": f"P{name}.R{at}", "device": f"plc{name}", "address": f"holding:{at}", "type": "uint16"}
            for at in range(REGISTERS)
        ]
        plant["tags"][-1]["writable"] = True
        trigger = {"kind": "tagValue", "path": f"P{name}.R{REQUEST}", "operator": ">", "whenBusy": "queue"}
        step = {"kind": "write", "path": f"P{name}.R{ANSWER}", "value": "{{ value }}"}
        plant["workflows"].append({"name": f"Answer {name}", "triggers": [trigger], "steps": [step]})

    def watcher(tally: Tally) -> Callable[[Any], None]:
        return lambda sample: tally.take(sample.value)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "plant.json")
        file.write_text(json.dumps(plant))
        async with Appliance(file, data=Path(folder, "data")) as appliance:
            for name, counters in enumerate(tallies):
                for at, tally in enumerate(counters[:watched]):
                    appliance.watch(f"P{name}.R{at}", watcher(tally))
            yield
            for name, counters in enumerate(tallies):
                for at in range(watched, COUNTERS):
                    counters[at].last = appliance.read(f"P{name}.R{at}").value


async def measure(client: Any, devices: int, seconds: float) -> dict[str, float]:
    pipe, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(devices, theirs), daemon=True)
    server.start()
    theirs.close()

    async def command(verb: str, amount: float) -> Any:
        pipe.send((verb, amount))
        return await asyncio.to_thread(pipe.recv)

    async def cost(moving: int) -> tuple[float, int, int]:
        """CPU time in microseconds, reads, and changed values."""
        reads, steps = await command("move", moving)
        started = time.process_time()
        await asyncio.sleep(seconds)
        spent_us = (time.process_time() - started) * 1e6
        reads_after, steps_after = await command("move", 0)
        return spent_us, reads_after - reads, steps_after - steps

    tallies = [[Tally() for _ in range(COUNTERS)] for _ in range(devices)]
    try:
        async with client(pipe.recv(), tallies):
            await asyncio.sleep(1)
            still, some, every = await cost(0), await cost(10), await cost(COUNTERS)
            from_change, from_read = zip(*await command("handshakes", seconds), strict=True)
    finally:
        server.kill()
        server.join()
    seen = sum(tally.last for counters in tallies for tally in counters)
    jumps = sum(tally.jumps for counters in tallies for tally in counters)
    if seen != some[2] + every[2] or jumps:
        raise SystemExit(f"Wrong result: {seen:,} of {some[2] + every[2]:,} steps, with {jumps:,} jumps")
    return {
        "CPU per read, nothing changing (µs)": still[0] / still[1],
        "CPU per changed value, 10 of 100 changing (µs)": some[0] / some[2],
        "CPU per changed value, 98 of 100 changing (µs)": every[0] / every[2],
        "Change to write back, p50 (ms)": statistics.median(from_change) * 1000,
        "Change to write back, p99 (ms)": statistics.quantiles(from_change, n=100, method="inclusive")[98]
        * 1000,
        "The same without the wait for a poll, p50 (ms)": statistics.median(from_read) * 1000,
        "Reads a second, 98 of 100 changing": every[1] / seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=5, help="the length of each of four phases")
    options = parser.parse_args()
    clients = bare, partial(tagwright, 1), partial(tagwright, COUNTERS)
    theirs, *ours = (asyncio.run(measure(client, options.devices, options.seconds)) for client in clients)
    print(f"{options.devices * REGISTERS:,} tags on {options.devices} devices, every {POLL_S * 1000:.0f} ms")
    print(f"{'':48}{'pymodbus':>10}{'Tagwright':>12}{'ratio':>7}{'all watched':>12}{'ratio':>7}")
    for name, base in theirs.items():
        print(f"{name:48}{base:10.2f}" + "".join(f"{run[name]:12.2f}{run[name] / base:7.2f}" for run in ours))


if __name__ == "__main__":
    main()
