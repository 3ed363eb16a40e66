"""A device actor's dealings with its driver: connecting again and again, polling on time, and writing."""

import asyncio
import heapq
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause
from tagwright.actors.outage import Outage, Unconfirmed
from tagwright.drivers.driver import DeviceSpec, Driver, Host, Offline, Reading
from tagwright.drivers.point import Point
from tagwright.runtime.errors import OutcomeUnknown, Refusal

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant

FIRST_RETRY_S = 0.25
MAX_RETRY_S = 5.0
STABLE_AFTER_S = 10.0
MAX_WAITING_WRITES = 10_000
READINGS_PER_MESSAGE = 250
TAG_CHANGED = "the tag was changed before the write was sent"


class PendingWrite:
    __slots__ = ("cause", "deadline", "done", "point", "value")

    def __init__(self, point: Point, value: Any, cause: Cause) -> None:
        self.point = point
        self.value = value
        self.cause = cause
        self.deadline = 0.0
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()


def _shared_by_drivers(_plant: "Plant") -> dict[Any, Any]:
    return {}


def driver_maker(_plant: "Plant") -> Callable[[DeviceSpec, Sequence[Point], Host], Driver]:
    """A service of the plant, so that a scenario can put stand-ins in its place."""
    return lambda spec, points, host: spec.driver(points, host)


class Connection:
    def __init__(self, device: "DeviceActor") -> None:
        self.driver: Driver | None = None
        self.writing: PendingWrite | None = None
        self._device = device
        self._clock = device.clock
        self._writes: deque[PendingWrite] = deque()
        self._outdated = False
        self._wanted = asyncio.Event()
        self._early_readings: list[Reading] | None = None

    def renew(self) -> None:
        """Start a new driver for a changed definition. The device does not count as offline meanwhile."""
        self._outdated = True
        self._wanted.set()

    @property
    def is_outdated(self) -> bool:
        return self._outdated

    async def keep_up(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            began = self._clock.monotonic()
            try:
                await self._serve_one_driver()
            except Refusal as refusal:
                self._device.tell_self(("offline", str(refusal)))
                if self._clock.monotonic() - began > STABLE_AFTER_S:
                    retry_s = FIRST_RETRY_S
                await self._pause(max(retry_s, refusal.retry_after_s if isinstance(refusal, Offline) else 0))
                retry_s = min(retry_s * 2, MAX_RETRY_S)

    async def _pause(self, delay_s: float) -> None:
        self._wanted.clear()
        if not self._outdated:
            timer = self._clock.call_later(delay_s, self._wanted.set)
            try:
                await self._wanted.wait()
            finally:
                timer.cancel()

    async def _serve_one_driver(self) -> None:
        device, plant = self._device, self._device.plant
        self._outdated = False
        device.keep_streams()
        host = Host(
            self._clock,
            plant.data_folder,
            self._report,
            plant.dispatcher.pace,
            device.count_loss,
            plant.service(_shared_by_drivers),
        )
        driver = plant.service(driver_maker)(device.spec, [tag.spec for tag in device.tags.values()], host)
        tasks: list[asyncio.Task[None]] = []
        # Held back until the device is online, or a run that they start could not write to it.
        early: list[Reading] = []
        self._early_readings = early
        try:
            await driver.connect()
            for poll in driver.polls:
                await poll.read()
            self.driver, self._early_readings = driver, None
            device.tell_self(("online",))
            self._report(early)
            work = [
                driver.listen(),
                self._send_writes(driver),
                *([self._poll(driver)] if driver.polls else []),
            ]
            tasks = [asyncio.create_task(each, name=device.path) for each in work]
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
        finally:
            self.driver, self._early_readings = None, []
            for task in tasks:
                task.cancel()
            try:
                await asyncio.gather(*tasks, return_exceptions=True)
            finally:
                await driver.close()

    def _report(self, readings: Sequence[Reading]) -> None:
        if self._early_readings is not None:
            self._early_readings += readings
            return
        mailbox = self._device.mailbox
        send = mailbox.tell if len(readings) <= READINGS_PER_MESSAGE else mailbox.post
        for at in range(0, len(readings), READINGS_PER_MESSAGE):
            send(("readings", tuple(readings[at : at + READINGS_PER_MESSAGE])))

    async def _poll(self, driver: Driver) -> None:
        clock, pace = self._clock, self._device.plant.dispatcher.pace
        plan = sorted((clock.monotonic() + poll.period_s, index) for index, poll in enumerate(driver.polls))
        while True:
            due, index = plan[0]
            await clock.sleep(due - clock.monotonic())
            period_s, read = driver.polls[index]
            await read()
            await pace()
            periods = max(1, math.ceil((clock.monotonic() - due) / period_s))
            heapq.heapreplace(plan, (due + periods * period_s, index))

    def send(self, write: PendingWrite) -> asyncio.Future[None]:
        device = self._device
        if len(self._writes) >= MAX_WAITING_WRITES:
            raise Outage(
                f"{MAX_WAITING_WRITES:,} writes already wait for the device {device.spec.name}", device
            )
        write.deadline = self._clock.monotonic() + device.spec.timeout_ms / 1000 + MAX_RETRY_S
        self._writes.append(write)
        self._wanted.set()
        return write.done

    def refuse_waiting_writes(self, reason: str) -> None:
        while self._writes:
            self._conclude(self._writes.popleft(), self._device.outage(reason))

    async def _send_writes(self, driver: Driver) -> None:
        """Returns, between two writes, when the driver is outdated."""
        device = self._device
        while not self._outdated:
            if not self._writes:
                self._wanted.clear()
                await self._wanted.wait()
                continue
            write = self._writes.popleft()
            tag = device.tags.get(write.point.path)
            if write.done.cancelled():
                self._conclude(write, Refusal("it was cancelled before it was sent"))
            elif tag is None or tag.spec != write.point:
                self._conclude(write, Refusal(TAG_CHANGED))
            elif self._clock.monotonic() > write.deadline:
                self._conclude(
                    write, Outage(f"the device {device.spec.name} was too busy to be sent it", device)
                )
            else:
                await self._send_one(driver, write)

    async def _send_one(self, driver: Driver, write: PendingWrite) -> None:
        device = self._device
        error: Refusal | None = Unconfirmed(
            "the outcome is unknown: the connection ended during the write", device
        )
        self.writing = write
        try:
            held = await driver.write(write.point, write.value)
            error = None
            device.tell_self(("written", write.point.path, held, write.cause))
            while device.mailbox.waiting and device.mailbox.state == "running":
                await asyncio.sleep(0)  # The writer's next step must read the new value.
        except Offline as offline:
            error = device.outage(str(offline))
            raise
        except OutcomeUnknown as unknown:
            known_words = "unknown" in str(unknown)
            error = Unconfirmed(str(unknown) if known_words else f"the outcome is unknown: {unknown}", device)
        except Refusal as refusal:
            error = refusal
        finally:
            self.writing = None
            self._conclude(write, error)

    def _conclude(self, write: PendingWrite, error: Refusal | None) -> None:
        reason = None if error is None else str(error)
        self._device.plant.audit.note(
            write.cause, "tag.write", write.point.path, value=write.value, error=reason
        )
        if write.done.done():
            return
        if error is None:
            write.done.set_result(None)
        else:
            write.done.set_exception(error)
