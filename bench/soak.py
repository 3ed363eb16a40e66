"""Half an hour of everything going wrong at once: `python -m bench.soak [MINUTES]`.

A PLC flaps, a tag storm runs, an HTTP target is slow, scripts fail, reloads come and the API is busy.
It fails unless memory and disk level off, the API keeps answering and every event is accounted for.
"""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from random import Random
from statistics import quantiles
from time import monotonic
from typing import Any

import httpx
from aiohttp import web

from bench import machine, programs
from bench.fanout.workload import Case
from tagwright.drivers.simulators.modbus import ModbusSimulator

STORM_WORKFLOWS, STORM_EVERY_MS, POLLED_TAGS = 200, 10, 100
LEVEL = 1.1  # The last third may pass the middle third by this much.
READS = (
    "/tags",
    "/workflows",
    "/runs",
    "/runs?outcome=failed",
    "/actors",
    "/audit",
    "/cron/runs",
    "/devices",
)
SCRIPT = """if (value % 3 == 0) throw new Error('on purpose');
if (value % 500 == 1) for (const heap = []; ; ) heap.push('x'.repeat(1e6) + heap.length);
writeTag('Doubled', value * 2)"""


def probes(http_port: int) -> dict[str, dict[str, Any]]:
    """Workflows that each hear every write to `Probe`, and so must each account for every one."""
    post = {"kind": "http", "url": f"http://127.0.0.1:{http_port}/", "json": "{{ value }}", "timeoutMs": 2000}
    valve = {"kind": "write", "path": "Valve"}
    return {
        "slow-http": {"queueLimit": 20, "steps": [post]},
        "script": {"steps": [{"kind": "script", "script": SCRIPT}]},
        "valve": {
            "queueLimit": 5,
            "steps": [valve | {"value": True}, {"kind": "delay", "ms": 50}],
            "finally": [valve | {"value": False}],
        },
        "reloaded": {"steps": [{"kind": "delay", "ms": 80}]},
    }


def plant(plc_port: int, http_port: int, edition: int) -> dict[str, Any]:
    def count(path: str) -> dict[str, str]:
        return {"kind": "write", "path": path, "value": f"{{{{ tag('{path}') + 1 }}}}"}

    made = Case("rule", STORM_WORKFLOWS).plant()
    made["devices"] = [{"name": "plc", "kind": "modbus", "host": "127.0.0.1", "port": plc_port, "pollMs": 50}]
    made["tags"] += [
        *({"path": path, "type": "int", "initial": 0} for path in ("Probe", "Doubled", "Seen")),
        *(
            {"path": f"R{n}", "device": "plc", "address": f"{40001 + n}", "type": "uint16"}
            for n in range(POLLED_TAGS)
        ),
        {"path": "Valve", "device": "plc", "address": "00001", "type": "bool", "writable": True},
    ]
    on_probe, hearers = [{"kind": "tagChange", "path": "Probe"}], probes(http_port)
    hearers["reloaded"]["steps"].append({"kind": "log", "message": f"edition {edition}"})
    made["workflows"][-1]["steps"].append(count("Seen"))
    made["workflows"] += [
        {
            "name": "storm",
            "triggers": [{"kind": "schedule", "intervalMs": STORM_EVERY_MS}],
            "steps": [count("In")],
        },
        {"name": "polled", "triggers": [{"kind": "tagChange", "path": "R0"}], "steps": [{"kind": "stop"}]},
        *({"name": name, "triggers": on_probe, **rest} for name, rest in hearers.items()),
    ]
    made["jobs"] = [
        {"name": "minutely", "schedule": "* * * * *", "action": {"kind": "script", "script": "1"}}
    ]
    return made


class Soak:
    def __init__(self, service: programs.Running, plc: ModbusSimulator, http_port: int) -> None:
        self.service, self.plc, self.http_port = service, plc, http_port
        self.api = httpx.AsyncClient(base_url=f"{service.url}/api/v1", headers=service.headers(), timeout=10)
        self.random = Random(1)
        self.events = self.reloads = self.outages = 0
        self.answers_ms: list[float] = []
        self.records: dict[str, dict[int, int]] = {name: {} for name in probes(0)}
        self.sizes_mib: list[tuple[float, float]] = []

    async def ask(self, method: str, path: str, body: object = None) -> Any:
        began = monotonic()
        answer = (await self.api.request(method, path, json=body)).raise_for_status().json()
        if method == "GET":
            self.answers_ms.append((monotonic() - began) * 1000)
        return answer

    async def probe(self) -> None:
        self.events += 1
        await self.ask("PUT", "/tags/Probe/value", {"value": self.events})
        for register in range(POLLED_TAGS):
            self.plc.set(f"{40001 + register}", self.events % 65536)

    async def read(self) -> None:
        await self.ask("GET", self.random.choice(READS))

    async def flap(self) -> None:
        self.outages += 1
        await self.plc.stop()
        await asyncio.sleep(self.random.uniform(0.1, 5))
        await self.plc.start()

    async def reload(self) -> None:
        self.reloads += 1
        edition = plant(self.plc.port, self.http_port, self.reloads)
        (self.service.data.parent / "plant.json").write_text(json.dumps(edition))
        await self.ask("POST", "/plant/reload")

    async def take_stock(self) -> None:
        """Often enough that retention has taken no record that was not seen."""
        for name, counts in self.records.items():
            runs = (await self.ask("GET", f"/runs?workflow={name}&limit=400"))["runs"]
            counts |= {run["id"]: run.get("count") or 1 for run in runs}
        disk_mib = sum(file.stat().st_blocks for file in self.service.data.rglob("*")) / 2048
        self.sizes_mib.append((machine.resident_mib(self.service.process, self.service.data), disk_mib))

    async def run(self, seconds: float) -> None:
        async def every(pause_s: float, act: Callable[[], Awaitable[None]]) -> None:
            while monotonic() < ends:
                await act()
                await asyncio.sleep(pause_s)

        ends = monotonic() + seconds
        acts = {self.probe: 0.08, self.read: 0.04, self.flap: 12, self.reload: 15, self.take_stock: 10}
        await asyncio.gather(*(every(pause_s, act) for act, pause_s in acts.items()))
        await self.ask("POST", "/workflows/storm/pause")
        while any(each.get("queued") or each.get("running") for each in await self.hearers()):
            await asyncio.sleep(1)
        await self.take_stock()

    async def hearers(self) -> list[Any]:
        return [await self.ask("GET", f"/workflows/{name}") for name in self.records]

    async def findings(self) -> list[tuple[bool, str]]:
        sent, seen, valve = [
            (await self.ask("GET", f"/tags/{path}"))["value"] for path in ("In", "Seen", "Valve")
        ]
        jobs = (await self.ask("GET", "/cron/runs?limit=1000"))["runs"]
        restarts = sum(actor["restarts"] for actor in (await self.ask("GET", "/actors?limit=1000"))["actors"])
        p50, p99 = quantiles(self.answers_ms, n=100)[49::49]
        worst_ms = max(self.answers_ms)
        found = [
            (sent == seen, f"The storm: {sent:,} updates, {seen:,} seen, {sent * STORM_WORKFLOWS:,} runs"),
            (valve is False, f"{self.outages} outages and {self.reloads} reloads left the valve {valve}"),
            ({run["outcome"] for run in jobs} == {"succeeded"}, f"{len(jobs)} cron runs, all to succeed"),
            (restarts == 0, f"{restarts} restarts of actors"),
            (
                worst_ms < 2000,
                f"{len(self.answers_ms):,} reads: p50 {p50:.0f}, p99 {p99:.0f}, most {worst_ms:.0f} ms",
            ),
        ]
        for name, counts in self.records.items():
            total = sum(counts.values())
            found.append(
                (total == self.events, f"{name}: {total:,} of {self.events:,} events are in its records")
            )
        third = len(self.sizes_mib) // 3
        for name, sizes in zip(("Memory", "Disk"), zip(*self.sizes_mib, strict=True), strict=True):
            peaks = max(sizes[:third]), max(sizes[third:-third]), max(sizes[-third:])
            found.append((peaks[2] <= peaks[1] * LEVEL, f"{name} by thirds: {[round(p) for p in peaks]} MiB"))
        return found


async def slow_target(port: int) -> web.AppRunner:
    random = Random(2)

    async def answer(_: web.Request) -> web.Response:
        await asyncio.sleep(random.choice([0, 0, 0, 0.1, 0.1, 1, 3]))
        return web.Response(status=random.choice([200] * 9 + [503]))

    app = web.Application()
    app.router.add_post("/", answer)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    return runner


async def main(minutes: float, folder: Path) -> None:
    target = await slow_target(http_port := programs.free_port())
    async with ModbusSimulator() as plc:
        with programs.tagwright(plant(plc.port, http_port, 0), folder) as service:
            soak = Soak(service, plc, http_port)
            await soak.run(minutes * 60)
            findings = await soak.findings()
    await target.cleanup()
    log = (folder / "tagwright.log").read_text()
    findings.append(
        ("Traceback" not in log, f"{len(log.splitlines())} lines in the log, to have no traceback")
    )
    for holds, text in findings:
        print(f"{'ok    ' if holds else 'FAILED'} {text}")
    if not all(holds for holds, _ in findings):
        raise SystemExit(log[-3000:])


if __name__ == "__main__":
    with machine.scratch_folder(machine.OUT) as scratch:
        asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 30, scratch))
