"""Random plants live through random events, outages, reloads and crashes, and keep their promises.

Each seed is a test, so a failure names its own. The environment variable SEEDS asks for more of them.
"""

import json
import os
from collections import Counter
from itertools import pairwise
from random import Random

import pytest

from support import standin
from tagwright.actors.causes import root
from tagwright.actors.messaging import Messages

WORKFLOWS, INPUTS, JOBS, DEVICES = 5, 3, 3, ("left", "right")
COUNTED = ("tagChange", "messageReceived")
PAUSES_S = (0, 0, 0, 0.05, 0.1, 1, 1.1, 6, 61, 200)


def random_steps(random, number, depth=0):
    """A workflow calls and signals only later ones, so every chain ends."""
    later = random.randrange(number + 1, WORKFLOWS + 1)
    kinds = [
        lambda: {"kind": "delay", "ms": random.choice([0, 100, 1000, 5000, 90_000])},
        lambda: {"kind": "log", "message": "here"},
        lambda: {"kind": "fail", "message": "on purpose"},
        lambda: {"kind": "stop"},
        lambda: {"kind": "waitFor", "path": "In0", "threshold": 1, "timeoutMs": 3000},
        lambda: {"kind": "write", "path": f"Signal{later}", "value": 1},
        lambda: {"kind": "write", "path": f"Count{random.randrange(JOBS)}", "value": 1},
    ]
    if later < WORKFLOWS:
        kinds += [lambda: {"kind": "runWorkflow", "workflow": f"w{later}", "wait": random.random() < 0.7}] * 2
    if depth < 2:

        def inner():
            return random_steps(random, number, depth + 1)

        kinds += [
            lambda: {"kind": "if", "condition": "{{ tag('In1') > 0 }}", "then": inner(), "else": inner()},
            lambda: {"kind": "forEach", "items": [1, 2], "steps": inner()},
            lambda: {"kind": "parallel", "branches": [inner(), inner()]},
        ]
    return [random.choice(kinds)() for _ in range(random.randint(1, 3))]


def random_workflow(random, number):
    def mode():
        return random.choice(["skip", "queue", "latest", "restart"])

    triggers = [
        {"kind": "tagChange", "path": f"In{random.randrange(INPUTS)}", "whenBusy": mode()},
        {"kind": "messageReceived", "name": "go", "whenBusy": random.choice(["skip", "queue"])},
        {"kind": "tagValue", "path": f"Signal{number}", "threshold": 1, "whenBusy": mode()},
        {"kind": "tagEdge", "path": "In2", "threshold": 1, "forMs": random.choice([0, 500])},
        {"kind": "schedule", "type": "cron", "cron": "*/2 * * * *", "whenBusy": mode()},
        {"kind": "machineOnline", "device": random.choice(DEVICES)},
        {"kind": random.choice(["startup", "shutdown"])},
    ]
    return {
        "name": f"w{number}",
        "enabled": random.random() < 0.9,
        "queueLimit": random.choice([1, 3, 1000]),
        "onError": random.choice(["stop", "continue"]),
        "triggers": random.sample(triggers, random.randint(1, 4)),
        "steps": [{"kind": "write", "path": f"Valve{number}", "value": True}, *random_steps(random, number)],
        "finally": [{"kind": "write", "path": f"Valve{number}", "value": False, "onError": "stop"}],
    }


def random_job(random, number):
    call = {"kind": "workflow", "workflow": f"w{random.randrange(WORKFLOWS)}"}
    return {
        "name": f"j{number}",
        "schedule": random.choice(["* * * * *", "*/3 * * * *", "5,10,15 8 * * *"]),
        "catchUp": random.random() < 0.5,
        "action": random.choice([call, {"kind": "write", "path": f"Count{number}", "value": 0}]),
    }


class Story:
    def __init__(self, bench, random):
        self.bench, self.random = bench, random
        self.devices = [{"name": name, "kind": "standIn"} for name in DEVICES]
        self.workflows = [random_workflow(random, number) for number in range(WORKFLOWS)]
        self.jobs = [random_job(random, number) for number in range(JOBS)]
        self.events = Counter()

    def text(self):
        def on_devices(name, count, kind):
            return [
                {"path": f"{name}{n}", "device": DEVICES[n % 2], "address": f"{name}{n}", "type": kind}
                | {"writable": True}
                for n in range(count)
            ]

        paths = [*(f"In{n}" for n in range(INPUTS)), *(f"Signal{n}" for n in range(WORKFLOWS + 1))]
        tags = [{"path": path, "type": "int", "initial": 0} for path in paths]
        tags += on_devices("Valve", WORKFLOWS, "bool") + on_devices("Count", JOBS, "int")
        sections = {"devices": self.devices, "tags": tags, "workflows": self.workflows, "jobs": self.jobs}
        return json.dumps({"timeZone": "UTC", **sections})

    def expect_event(self, **trigger):
        for workflow in self.workflows:
            if workflow["enabled"] and any(trigger.items() <= each.items() for each in workflow["triggers"]):
                self.events[workflow["name"], trigger["kind"]] += 1

    async def write(self):
        self.expect_event(kind="tagChange", path=(path := f"In{self.random.randrange(INPUTS)}"))
        await self.bench.appliance.write(path, self.random.randrange(2))

    async def send(self):
        self.expect_event(kind="messageReceived")
        self.bench.appliance.plant.service(Messages).send("go", None, root("user/ada"))

    async def outage(self):
        standin.machines[self.random.choice(DEVICES)].go_offline()

    async def recovery(self):
        for name in DEVICES:
            standin.machines[name].go_online()

    async def step_clock(self):
        self.bench.clock.step_wall(self.random.choice([-4 * 3600, -300, -30, 30, 300, 4 * 3600]))

    def edit(self):
        random = self.random
        number, job = random.randrange(WORKFLOWS), random.randrange(JOBS)
        self.workflows[number] = random_workflow(random, number)
        if random.random() < 0.3:
            self.jobs[job] = random_job(random, job)
        if random.random() < 0.3:
            random.choice(self.devices)["description"] = str(random.random())

    async def reload(self):
        self.edit()
        self.bench.file.write_text(self.text())
        await self.bench.appliance.reload()

    async def restart(self):
        await self.bench.advance(0)
        if self.random.random() < 0.3:
            self.edit()
        crash, down_s = self.random.random() < 0.7, self.random.choice([0, 30, 600])
        await self.bench.restart(self.text(), crash=crash, down_s=down_s)

    async def check(self):
        for number in range(WORKFLOWS):
            records = await self.bench.runs(f"w{number}")
            unfinished = [each for each in records if each["outcome"] == "running" or "finallyOwed" in each]
            writes = standin.machines[DEVICES[number % 2]].writes
            valve = [value for path, value in writes if path == f"Valve{number}"]
            # A shutdown chain does not wait for a finally that is owed, and may come to owe its own.
            waited_for = [each for each in unfinished if each["trigger"] != "shutdown"]
            assert len(waited_for) <= 1 and (True, True) not in pairwise(valve), "two runs overlapped"
            assert unfinished or valve[-1:] != [True], "a finally is neither done nor owed"
        for job in self.jobs:
            records = await self.bench.runs(job=job["name"])
            times = Counter(each["scheduledFor"] for each in records if each["outcome"] != "missed")
            assert max(times.values(), default=1) == 1, "a cron time came twice"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "12"))))
async def test_a_random_plant_keeps_its_promises(plant, seed):
    story = Story(plant, random := Random(seed))
    standin.machines["left"].write_takes_s = 0.1
    await plant.start(story.text())
    happenings = [story.write] * 8 + [story.send, story.recovery, story.reload] * 2
    happenings += [story.outage, story.restart, story.step_clock]
    for _ in range(40):
        happening, pause_s = random.choice(happenings), random.choice(PAUSES_S)
        print(f"{happening.__name__}, then {pause_s} s")
        await happening()
        await plant.advance(pause_s)
        if pause_s > 1:
            await story.check()
    await plant.restart()  # which records what is still queued
    await story.check()
    records = await plant.runs()
    assert len({each["id"] for each in records}) == len(records)
    recorded = Counter()
    for each in records:
        if each["trigger"] in COUNTED:
            recorded[each["workflow"], each["trigger"]] += each.get("count", 1)
    assert recorded == story.events, "an event is not accounted for"
