"""Random readings, acknowledgements, reloads and crashes, against a model that goes second by second."""

import random

import pytest

from support.alarms import SAY, alarm, changes, plant_with, said
from support.workflows import delay

HOLD_S, REMIND_S = 2, 7


class Model:
    def __init__(self):
        self.value, self.held_s, self.quiet_s = 0, None, 0
        self.active, self.acknowledged = False, True
        self.journal, self.notices = [], []

    def read(self, value):
        self.value = value
        if self.active and value is not None and value <= 8:
            self.active = False
            self.journal.append("cleared")
            self.notices.append("clear")
        if self.active or value is None or value <= 10:
            self.held_s = None
        elif self.held_s is None:
            self.held_s = 0

    def acknowledge(self):
        self.journal += ["acknowledged"] * (not self.acknowledged)
        self.acknowledged = True

    def restart(self):
        self.held_s = None
        self.read(self.value)

    def tick(self):
        self.quiet_s += 1
        if self.quiet_s == REMIND_S and not self.acknowledged:
            self.quiet_s = 0
            self.notices.append("reminder")
        if self.held_s is not None:
            self.held_s += 1
            if self.held_s == HOLD_S:
                self.active, self.acknowledged, self.held_s, self.quiet_s = True, False, None, 0
                self.journal.append("raised")
                self.notices.append("raise")


@pytest.mark.parametrize("seed", range(8))
async def test_the_alarm_follows_the_model(plant, plc, seed):
    chance, model, is_slow = random.Random(seed), Model(), seed % 2
    steps = f"{delay(4)}, {SAY}" if is_slow else SAY

    def text():
        # Off the whole second, so that no reminder falls together with another event.
        more = f"hysteresis: 2, forMs: {HOLD_S * 1000 - 100}, remindEveryMs: {REMIND_S * 1000 - 1}"
        return plant_with(alarm(f"{more}, description: d{chance.random()}", path="Temp", on_raise=steps))

    plc.set("Temp", 0)
    plc.set("Valve", False)
    await plant.start(text())
    for _ in range(70):
        [event] = chance.choices(["read", "wait", "acknowledge", "reload", "restart"], [10, 12, 2, 1, 2])
        if event == "read":
            model.read(chance.choice([0, 8, 9, 10, 11, 15, 15, None]))
            plc.set("Temp", model.value, "bad" if model.value is None else "good")
        elif event == "wait":
            for _ in range(chance.randint(1, 5)):
                model.tick()
                await plant.advance(1)
        elif event == "acknowledge":
            model.acknowledge()
            await plant.api("POST", "/alarms/hot/ack")
        elif event == "reload":
            plant.file.write_text(text())
            await plant.appliance.reload()
        else:
            model.restart()
            await plant.restart(crash=chance.random() < 0.5)
        await plant.advance(0)
        actual = plant.appliance.definitions.view("alarms", "hot")
        assert (actual["active"], actual["acknowledged"]) == (model.active, model.acknowledged)

    assert await changes(plant) == model.journal
    await plant.api("POST", "/alarms/hot/pause")
    await plant.advance(1000)
    notices = [line.split()[0] for line in await said(plant)]
    if is_slow:  # A reminder is skipped while steps run.
        notices, model.notices = (
            [each for each in of if each != "reminder"] for of in (notices, model.notices)
        )
    assert notices == model.notices
    assert "raise" in notices
