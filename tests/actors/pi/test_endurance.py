"""Numbered events through every fault at once."""

import asyncio
import random

import pytest

from support import eventually
from support.pi import KILN, workflow
from support.service import Service

TAGS = [{"path": name, "type": "int", "initial": 0} for name in ("Last", "Slips")]
VALUE = "$trigger.result.value"
# The tags are stored together with the runs, so they count what is recorded, across any restart.
COUNT = [
    {"kind": "write", "path": "Slips", "value": f"{{{{ tag('Slips') + ({VALUE} != tag('Last') + 1) }}}}"},
    {"kind": "write", "path": "Last", "value": f"{{{{ {VALUE} }}}}"},
]


class Numbers:
    """A third of them repeat the timestamp before."""

    def __init__(self, server, seed):
        self.server, self.random, self.last = server, random.Random(seed), 0
        self._ticks = server.now_ticks()

    def emit(self, count):
        for self.last in range(self.last + 1, self.last + count + 1):  # noqa: B020
            self._ticks += self.random.choice((0, 1, 150))
            self.server.emit(KILN, self.last, self._ticks)


@pytest.mark.parametrize(("total", "rounds", "replays"), [(100_000, 5, True), (10_000, 2, False)])
async def test_all_arrive_in_order_with_none_lost_and_none_twice(site, total, rounds, replays):
    server, plant = site.server, site.plant
    server.quirks.replays_markers = replays
    await site.start(workflow(steps=COUNT), workflow("other", "flow"), tags=TAGS)
    numbers = Numbers(server, total)

    faults = ["expired", "invalid", "updated", "server", "ours", "lost", 429, 500, "html", None] * rounds
    numbers.random.shuffle(faults)
    for fault in faults:
        if fault == "server":
            await server.stop()
        elif fault == "ours":
            await plant.stop()
        elif fault in ("expired", "invalid", "updated"):
            server.end_subscriptions(fault)
        elif fault:
            server.fail(fault, 2)
        for part in range(10):  # They keep coming while it registers and backfills.
            numbers.emit(total // len(faults) // 10)
            if part == 2 and fault == "server":
                await server.start()
            elif part == 2 and fault == "ours":
                await site.start(armed=False)
            await asyncio.sleep(0.005)
        # The next fault strikes while runs are still going on.
        await eventually(lambda: plant.value("Last") >= numbers.last - total // 100, 60)

    await eventually(lambda: plant.value("Last") == total, 60)
    await site.polls()
    assert (plant.value("Last"), plant.value("Slips")) == (total, 0)
    assert not await plant.runs("follow", outcome="missed")
    assert server.requests["recorded"] >= 3 * rounds, "the faults must have made gaps"


async def test_none_is_lost_to_kill_9(site, tmp_path):
    file = tmp_path / "killed.json"
    file.write_text(site.text(workflow(steps=COUNT), tags=TAGS))
    numbers = Numbers(site.server, 9)

    async def value(path):
        return (await service.api("GET", f"/tags/{path}"))["value"]

    async def reaches(number):
        async def check():
            return await value("Last") >= number

        await eventually(check, 60)

    async with Service(file, tmp_path / "killed") as service:
        await site.polls(1)
        for _ in range(3):
            numbers.emit(8000)
            await reaches(numbers.last - 6000)
            await service.kill()
            numbers.emit(500)
            await service.start()
        await reaches(numbers.last)
        assert (await value("Last"), await value("Slips")) == (numbers.last, 0)
