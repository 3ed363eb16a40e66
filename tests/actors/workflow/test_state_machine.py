"""Whatever happens to a workflow, in whatever order, its promises hold."""

import asyncio
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import yaml
from hypothesis import given, note, settings
from hypothesis import strategies as st

from support import standin
from support.plants import Bench
from support.workflows import CLOSE, CLOSED, OPEN, OPENED, begin, delay, log, start, workflow
from tagwright.actors.causes import root
from tagwright.actors.messaging import Messages
from tagwright.actors.workflow.cancelling import cancel_run
from tagwright.runtime.errors import Conflict

ADA = root("user/ada")
MODES = ["skip", "queue", "latest", "restart"]
WAITS = [delay(1), log("no wait"), f"{{kind: parallel, branches: [[{delay(1)}], [{delay(2)}]]}}"]
# Methods of `Story`. Events are the commonest, so that the others meet a busy workflow and a queue.
HAPPENINGS = [("write", "In"), ("write", "In2")] * 5 + [
    *((name,) for name in ("send", "run_now", "cancel", "outage", "recovery", "save", "save", "delete")),
    *[("pause",), ("restart", False), ("restart", True)],
]
PAUSES_S = [None, None, None, 0, 0.05, 0.1, 1, 1.1, 6]  # None leaves it no time at all to take effect


class Story:
    def __init__(self, bench, random):
        self.random = random
        self.bench, self.plc = bench, standin.machines["plc"]
        self.events = 0
        self.enabled = None
        self.asked = []

    @property
    def plant(self):
        return self.bench.appliance.plant

    async def define(self, change, *arguments):
        await self.plant.dispatcher.drain()
        await getattr(self.bench.appliance.definitions, change)("workflows", *arguments, ADA)

    async def save(self):
        first, second, wait = map(self.random.choice, (MODES, MODES, WAITS))
        triggers = f"""
            {{kind: tagChange, path: In, whenBusy: {first}}},
            {{kind: tagValue, path: In2, whenBusy: {second}}}, {{kind: messageReceived, name: m}}"""
        data = yaml.safe_load(workflow(OPEN, wait, on=triggers, last=CLOSE, more="queueLimit: 2"))
        await (self.define("create", data) if self.enabled is None else self.define("replace", "w", data))
        self.enabled = True

    async def pause(self):
        if self.enabled is not None:
            self.enabled = not self.enabled
            await self.define("set_enabled", "w", self.enabled)

    async def delete(self):
        if self.enabled is not None:
            self.enabled = None
            await self.define("delete", "w")

    async def write(self, path):
        self.events += bool(self.enabled)
        await self.bench.appliance.write(path, 0)

    async def send(self):
        self.events += bool(self.enabled)
        self.plant.service(Messages).send("m", None, ADA)

    async def run_now(self):
        if self.enabled is not None:
            self.events += 1
            self.asked.append(await begin(self.bench))

    async def cancel(self):
        for record in await self.bench.appliance.runs(workflow="w", outcome="running"):
            self.asked.append(asyncio.ensure_future(cancel_run(self.plant, record["id"], ADA)))

    async def outage(self):
        self.plc.go_offline()

    async def recovery(self):
        self.plc.go_online()

    async def restart(self, crash):
        if crash:
            await self.bench.advance(0)
        await self.bench.restart(crash=crash)

    async def check(self):
        records = await self.bench.appliance.runs(workflow="w", limit=1000)
        unfinished = [each for each in records if each["outcome"] == "running" or "finallyOwed" in each]
        assert len(unfinished) <= 1
        writes = self.plc.writes
        assert (OPENED, OPENED) not in pairwise(writes), "two runs overlapped"
        assert unfinished or not writes or writes[-1] == CLOSED, "a finally is neither done nor owed"
        return records, unfinished


async def tell(folder, random):
    standin.machines.clear()
    story = Story(bench := Bench(folder), random)
    story.plc.write_takes_s = 0.1
    await start(bench)
    try:
        await story.save()
        for _ in range(30):
            (name, *arguments), pause_s = random.choice(HAPPENINGS), random.choice(PAUSES_S)
            note(f"{name} {arguments}, then {pause_s} s")
            await getattr(story, name)(*arguments)
            if pause_s is not None:
                await bench.advance(pause_s)
                await story.check()
        await story.recovery()
        await bench.advance(300)
        records, unfinished = await story.check()
        assert not unfinished
        assert max(Counter(each["id"] for each in records).values(), default=1) == 1
        assert sum(each.get("count", 1) for each in records) == story.events
        assert not any(actor.tickets or actor.backlog for actor in story.plant.workflows.values())
    finally:
        await bench.stop()
        for asked in story.asked:
            asked.cancel()
        answers = await asyncio.gather(*story.asked, return_exceptions=True)
    assert all(isinstance(each, Conflict) for each in answers if isinstance(each, Exception)), answers


@settings(max_examples=50)
@given(st.randoms(use_true_random=True))
def test_runs_never_overlap_every_event_is_recorded_and_every_finally_is_done(random):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(tell(Path(folder), random))
