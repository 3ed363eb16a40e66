"""Ten times more MQTT messages than a plant of 1,000 rules can take: `python -m bench.overload`.

It fails unless each message is handled or counted as lost, cron stays on time, and the plant recovers.
"""

import asyncio
from datetime import datetime
from statistics import median
from time import perf_counter, time

import aiomqtt
import httpx

from bench import machine, programs, relay

RULES, FACTOR, BURST = 1000, 10, 1500
COUNT = {"kind": "write", "path": "Handled", "value": "{{ tag('Handled') + 1 }}"}


class Flood:
    def __init__(self, client: aiomqtt.Client, api: httpx.AsyncClient) -> None:
        self.client, self.api, self.sent = client, api, 0

    async def send(self, count: int) -> None:
        for _ in range(count):
            self.sent += 1
            await self.client.publish("in", self.sent)

    async def value(self, path: str) -> int:
        return int((await self.api.get(f"/tags/{path}")).raise_for_status().json()["value"])

    async def caught_up_s(self) -> float:
        began = perf_counter()
        while await self.value(f"Out{RULES - 1}") != self.sent:
            await asyncio.sleep(0.02)
        return perf_counter() - began

    async def rate(self) -> float:
        began = perf_counter()
        await self.send(BURST)
        await self.caught_up_s()
        return BURST / (perf_counter() - began)

    async def overload(self, per_s: float, seconds: float) -> list[float]:
        """Gives the times of the API's answers meanwhile."""

        async def ask() -> float:
            began = perf_counter()
            await self.value("Handled")
            return perf_counter() - began

        before, began, asked = self.sent, perf_counter(), []
        while (elapsed_s := perf_counter() - began) < seconds:
            await self.send(round(elapsed_s * per_s) - (self.sent - before))
            asked.append(asyncio.create_task(ask()))
            await asyncio.sleep(0.1)
        return await asyncio.gather(*asked)


async def measure(service: programs.Running, port: int) -> None:
    api = httpx.AsyncClient(base_url=f"{service.url}/api/v1", headers=service.headers(), timeout=30)
    async with api, aiomqtt.Client("127.0.0.1", port) as client:
        await asyncio.sleep(1)
        rate = await (flood := Flood(client, api)).rate()
        # Long enough for the buffer to fill, and then for the next minute to come.
        answers_s = await flood.overload(rate * FACTOR, seconds := 20 + (40 - time()) % 60 + 2)
        memory_mib = machine.resident_mib(service.process, service.data)
        recovery_s, rate_after = await flood.caught_up_s(), await flood.rate()
        handled = await flood.value("Handled")
        lost = (await api.get("/devices/broker")).json()["losses"]
        runs = (await api.get("/cron/runs")).json()["runs"]
    late_s = max(
        (
            datetime.fromisoformat(run["startedAt"]) - datetime.fromisoformat(run["scheduledFor"])
        ).total_seconds()
        for run in runs
    )
    print(f"It sustains {rate:.0f} messages a second, and got {rate * FACTOR:.0f} for {seconds:.0f} s.")
    print(f"Of {flood.sent:,} messages, {handled:,} were handled and {lost:,} counted as lost.")
    print(f"Meanwhile: API p50 {median(answers_s) * 1000:.0f} ms and at most {max(answers_s) * 1000:.0f} ms,")
    print(f"cron at most {late_s * 1000:.0f} ms late, {memory_mib:.0f} MiB of memory.")
    print(f"It caught up {recovery_s:.1f} s afterwards, and then ran at {rate_after / rate:.2f} of its rate.")
    if handled + lost != flood.sent or late_s > 1 or {run["outcome"] for run in runs} != {"succeeded"}:
        raise SystemExit("FAILED")


def main() -> None:
    with machine.scratch_folder(machine.OUT) as folder, programs.mosquitto(folder) as port:
        plant = relay.plant(RULES, port)
        plant["tags"].append({"path": "Handled", "type": "int", "initial": 0})
        plant["workflows"][-1]["steps"][-1] = COUNT
        action = {"kind": "write", "path": "Out0", "value": 0}
        plant["jobs"] = [{"name": "minutely", "schedule": "* * * * *", "action": action}]
        with programs.tagwright(plant, folder) as service:
            asyncio.run(measure(service, port))


if __name__ == "__main__":
    main()
