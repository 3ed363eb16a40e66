"""10,000 OPC UA items published every 100 ms, beside a bare asyncua loop: `python -m bench.opcua`.

The server runs in another process. It has counters, a request, and an answer that the client must copy the
request to. Both clients hand each changed counter to the same function, and a figure is printed only if none
was missed.
"""

import argparse
import asyncio
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from asyncua import Client, ua

from bench.modbus import Tally
from tagwright.actors import Appliance
from tagwright.drivers.simulators.opcua import OpcUaSimulator

PUBLISH_S = 0.1
QUEUE_SIZE = 100


class Machine(OpcUaSimulator):
    def __init__(self, items: int) -> None:
        super().__init__()
        self.counts = [0] * items
        self.turn = 0
        self.published_at: float | None = None
        self.answered: asyncio.Future[float] | None = None

    async def build(self) -> None:
        for name in [*(f"C{number}" for number in range(len(self.counts))), "Request", "Answer"]:
            await self.add(name, 0, "Int32")
        self.core.aspace.add_datachange_callback(self.node("Answer"), ua.AttributeIds.Value, self._on_answer)
        await self.start()

    async def count(self, share: float, seconds: float) -> int:
        """Step this share of the counters in each period, or as many as the server can. Returns the steps."""
        first, end = self.turn, time.monotonic() + seconds
        while (began := time.monotonic()) < end:
            for _ in range(int(share * len(self.counts))):
                number = self.turn % len(self.counts)
                self.turn += 1
                self.counts[number] += 1
                await self.set(f"C{number}", self.counts[number])
                if self.turn % 20 == 0:
                    await asyncio.sleep(0)
            await asyncio.sleep(began + PUBLISH_S - time.monotonic())
        return self.turn - first

    async def handshakes(self, share: float, seconds: float) -> list[tuple[float, float]]:
        """For each request: the time until its answer from the change, and from the message that held it."""
        [subscription] = self.core.subscription_service.subscriptions.values()
        publish, times = subscription.pub_result_callback, []

        async def timed_publish(result: Any, request: Any) -> None:
            await publish(result, request)
            wanted = self.core.read_attribute_value(self.node("Request"))
            sent = (
                item.Value
                for data in result.NotificationMessage.NotificationData
                for item in data.MonitoredItems
            )
            if any(value is wanted for value in sent):
                self.published_at = time.perf_counter()

        subscription.pub_result_callback = timed_publish
        counting = asyncio.create_task(self.count(share, seconds))
        while not counting.done():
            # Steps of the golden ratio spread even a few requests evenly over the publishing interval.
            await asyncio.sleep(len(times) * 0.618034 % 1 * PUBLISH_S)
            self.answered, self.published_at = asyncio.get_running_loop().create_future(), None
            changed_at = time.perf_counter()
            await self.set("Request", self.get("Request") + 1)
            answered_at = await asyncio.wait_for(self.answered, 30)
            assert self.published_at is not None
            times.append((answered_at - changed_at, answered_at - self.published_at))
        subscription.pub_result_callback = publish
        return times

    async def steps(self) -> int:
        return self.turn

    async def _on_answer(self, _handle: int, answer: Any, _error: Any = None) -> None:
        if self.answered and answer.to_python() == self.get("Request"):
            self.answered.set_result(time.perf_counter())
            self.answered = None


def serve(items: int, pipe: Connection) -> None:
    async def obey() -> None:
        machine = Machine(items)
        await machine.build()
        pipe.send(machine.url)
        while True:
            verb, *arguments = await asyncio.to_thread(pipe.recv)
            pipe.send(await getattr(machine, verb)(*arguments))

    asyncio.run(obey())


@asynccontextmanager
async def bare(url: str, tallies: list[Tally]) -> AsyncIterator[None]:
    client = Client(url, timeout=30, watchdog_intervall=30)
    client.session_timeout = 60_000
    async with client:
        index = await client.get_namespace_index("urn:packer")
        by_name = {f"C{number}": tally for number, tally in enumerate(tallies)}
        nodes = [client.get_node(ua.NodeId(name, index)) for name in [*by_name, "Request", "Answer"]]
        writes: set[asyncio.Task[None]] = set()

        class Handler:
            def datachange_notification(self, node: Any, value: int, _data: Any) -> None:
                if tally := by_name.get(node.nodeid.Identifier):
                    tally.take(value)
                elif node.nodeid.Identifier == "Request":
                    answer = ua.DataValue(ua.Variant(value, ua.VariantType.Int32))
                    writes.add(write := asyncio.create_task(nodes[-1].write_value(answer)))
                    write.add_done_callback(writes.discard)

        subscription = await client.create_subscription(PUBLISH_S * 1000, Handler())
        for at in range(0, len(nodes), 1000):
            await subscription.subscribe_data_change(nodes[at : at + 1000], queuesize=QUEUE_SIZE)
        yield


@asynccontextmanager
async def tagwright(url: str, tallies: list[Tally]) -> AsyncIterator[None]:
    names = [*(f"C{number}" for number in range(len(tallies))), "Request", "Answer"]
    device = {"name": "packer", "kind": "opcua", "url": url, "security": "none", "timeoutMs": 30_000}
    plant = {
        "devices": [device | {"publishMs": PUBLISH_S * 1000, "queueSize": QUEUE_SIZE}],
        "tags": [
            {
                "path": name,
                "device": "packer",
                "address": f"nsu=urn:packer;s={name}",
                "writable": name == "Answer",
            }
            for name in names
        ],
        "workflows": [
            {
                "name": "Answer",
                "triggers": [{"kind": "tagValue", "path": "Request", "operator": ">", "whenBusy": "queue"}],
                "steps": [{"kind": "write", "path": "Answer", "value": "{{ value }}"}],
            }
        ],
    }

    def watcher(tally: Tally) -> Callable[[Any], None]:
        return lambda sample: tally.take(sample.value)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "plant.json")
        file.write_text(json.dumps(plant))
        async with Appliance(file, data=Path(folder, "data")) as appliance:
            for name, tally in zip(names, tallies, strict=False):
                appliance.watch(name, watcher(tally))
            async with asyncio.timeout(60):
                while appliance.read("Answer").quality != "good":
                    await asyncio.sleep(PUBLISH_S)
            yield


async def measure(client: Any, items: int, seconds: float) -> dict[str, float]:
    pipe, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(items, theirs), daemon=True)
    server.start()
    theirs.close()
    tallies = [Tally() for _ in range(items)]

    async def command(*request: Any) -> Any:
        pipe.send(request)
        return await asyncio.to_thread(pipe.recv)

    async def check() -> None:
        steps, deadline = await command("steps"), time.monotonic() + 30
        while (seen := sum(tally.last for tally in tallies)) != steps:
            if time.monotonic() > deadline:
                raise SystemExit(f"{client.__name__} saw {seen:,} of {steps:,} changes")
            await asyncio.sleep(2 * PUBLISH_S)
        if jumps := sum(tally.jumps for tally in tallies):
            raise SystemExit(f"{client.__name__} saw {jumps:,} values out of sequence")

    async def cost_us(share: float) -> float:
        started = time.process_time()
        steps = await command("count", share, seconds)
        await check()
        return (time.process_time() - started) * 1e6 / int(steps)

    figures = {}
    try:
        async with client(pipe.recv(), tallies):
            await asyncio.sleep(2)
            figures["CPU per changed value, 1% changing (µs)"] = await cost_us(0.01)
            figures["CPU per changed value, all changing (µs)"] = await cost_us(1)
            for load, share in (("quiet", 0), ("5% changing", 0.05)):
                from_change, from_message = zip(*await command("handshakes", share, seconds), strict=True)
                figures[f"Change to write back, {load}, p50 (ms)"] = statistics.median(from_change) * 1000
                figures[f"Message to write back, {load}, p50 (ms)"] = statistics.median(from_message) * 1000
            await check()
    finally:
        server.kill()
        server.join()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=5, help="the length of each of four phases")
    options = parser.parse_args()
    theirs, ours = (asyncio.run(measure(each, options.items, options.seconds)) for each in (bare, tagwright))
    print(f"{options.items:,} items, published every {PUBLISH_S * 1000:.0f} ms")
    print(f"{'':50}{'Tagwright':>10}{'asyncua':>10}{'ratio':>8}")
    for name in ours:
        print(f"{name:50}{ours[name]:10.2f}{theirs[name]:10.2f}{ours[name] / theirs[name]:8.2f}")


if __name__ == "__main__":
    main()
