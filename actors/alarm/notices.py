"""Seeing to it that an alarm's steps run once for each change, in order, whatever stops come between."""

import asyncio
from typing import TYPE_CHECKING

from tagwright.actors.alarm.state import Notice
from tagwright.actors.device import DeviceActor
from tagwright.actors.records.shape import pack_input
from tagwright.actors.workflow.ticket import Ticket
from tagwright.actors.workflow.waiting import STORE_WAIT_S
from tagwright.runtime.store import Record

if TYPE_CHECKING:
    from tagwright.actors.alarm.actor import AlarmActor

TABLE = "alarm notices"
MAX_OWED = 100
DEVICES_WAIT_S, LOOK_EVERY_S = 5.0, 0.05
TOO_MANY = f"the alarm changed faster than its steps could follow, and {MAX_OWED} runs were waiting"


class Notices(Ticket):
    """A notice is on disk before its first step, and is struck off in one commit with its run's record."""

    def __init__(self, alarm: "AlarmActor") -> None:
        self._alarm = alarm
        self._table = alarm.plant.store.tables[TABLE]
        self.owed = [Notice(*each) for each in self._table.get(alarm.key) or ()]
        self._is_from_before = bool(self.owed) or not alarm.state.acknowledged
        """Whether it takes up where the last life left off, ahead of all readings."""
        self._in_hand: Notice | None = None
        self._storing: asyncio.Task[None] | None = None
        self._added = 0
        self._unstored = len(self.owed)
        """How many of the newest may not begin yet."""

    def add(self, notice: Notice) -> None:
        if len(self.owed) >= MAX_OWED:
            # Two, so that raises and clears still alternate. The first may be running.
            self.drop(TOO_MANY, *self.owed[1:3])
        self.owed.append(notice)
        self._added += 1
        self._unstored += 1
        self._save()
        self.go_on()

    def drop(self, reason: str, *notices: Notice) -> None:
        """Record them as skipped. One whose run has begun is left to end."""
        for notice in notices:
            if notice is not self._in_hand:
                packed = pack_input(notice.variables, notice.cause)
                self._alarm.plant.runs.skip(self._alarm.path, notice.reason, packed, reason)
            self._strike(notice)

    def _strike(self, notice: Notice) -> None:
        self.owed = [each for each in self.owed if each is not notice]
        self._unstored = min(self._unstored, len(self.owed))
        self._save()

    def _save(self) -> None:
        self._table.put(self._alarm.key, tuple(self.owed) or None)

    def go_on(self) -> None:
        alarm = self._alarm
        if alarm.plant.stopping:
            return
        if self._unstored and self._storing is None:
            self._storing = alarm.supervisor.spawn(alarm, self._store())
        if self._in_hand is None and len(self.owed) > self._unstored:
            self._in_hand = self.owed[0]
            alarm.begin(self._in_hand, self)

    async def _store(self) -> None:
        plant = self._alarm.plant
        while 0 <= plant.clock.now() - plant.started_at < DEVICES_WAIT_S and any(
            map(self._is_worth_waiting_for, plant.devices.values())
        ):
            await plant.clock.sleep(LOOK_EVERY_S)
        added = self._added
        await plant.store.try_commit(STORE_WAIT_S)  # A failing disk must not silence an alarm.
        self._unstored, self._storing = min(self._added - added, self._unstored), None
        self._alarm.tell_self(("notify",))

    def _is_worth_waiting_for(self, device: DeviceActor) -> bool:
        """Just after a start, a step would fail on a device that is only a moment from being ready."""
        return device.online is None or (self._is_from_before and device.online and not device.has_reported)

    def on_halt(self) -> None:
        """The actor's tasks have been cancelled."""
        self._storing = None

    def on_end(self, record: Record, handled: bool) -> None:
        notice, self._in_hand = self._in_hand, None
        if handled and notice is not None:
            self._strike(notice)
        self._alarm.mailbox.post(("notify",), urgent=True)
