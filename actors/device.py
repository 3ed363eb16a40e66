"""The device actor: whether a device is online, its tags, and the writes that wait for it."""

import logging
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause, is_backfilled, root
from tagwright.actors.connection import TAG_CHANGED, Connection, PendingWrite
from tagwright.actors.outage import Outage, Withheld
from tagwright.actors.pi.stream import StreamActor, streams_for_tags
from tagwright.actors.plant.section import Section
from tagwright.drivers.driver import AnyDevice, DeviceSpec, Driver, Reading
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.tag import TagActor

log = logging.getLogger(__name__)

WITHHELD = "withheld, because it stems from a backfilled event"
LOOK_AGAIN_S = 0.05
WARN_EVERY_S = 60.0


class DeviceActor(Actor):
    """Takes `("write", path, value, cause)` from its tags. Publishes `("online" | "offline", reason)`."""

    def __init__(self, plant: "Plant", spec: DeviceSpec) -> None:
        super().__init__(plant.supervisor, f"device/{spec.name}")
        self.plant = plant
        self.spec = spec
        self.tags: dict[str, TagActor] = {}
        self.changes = Topic(plant.dispatcher)
        self.online: bool | None = None
        """None until the first attempt to connect has ended."""
        self.reason: str | None = "it has not been reached yet"
        self.last_loss: str | None = None
        self._losses, self._warned_at = 0, -math.inf
        self._unread: set[str] = set()
        self._streams: set[StreamActor] = set()
        self._since = self.clock.now()
        self._cause = root(self.path)
        self._connection = Connection(self)

    def on_start(self) -> None:
        self.supervisor.spawn(self, self._connection.keep_up())

    def on_stop(self) -> None:
        if self.mailbox.state == "restarting":
            self._go_offline("its driver had an internal error")
        self._connection.refuse_waiting_writes("it was stopped")
        self._hold_streams(set())

    def define(self, spec: DeviceSpec) -> None:
        old, self.spec = self.spec, spec
        if not spec.differs_only_in(old, {"description"}):
            self._connection.renew()

    def add_tag(self, tag: "TagActor") -> None:
        self.tags[tag.spec.path] = tag
        if tag.sample[1] == "bad" and tag.sample[0] is None:
            self._unread.add(tag.spec.path)
        self._connection.renew()

    def remove_tag(self, tag: "TagActor") -> None:
        del self.tags[tag.spec.path]
        self._unread.discard(tag.spec.path)
        self._connection.renew()

    @property
    def has_reported(self) -> bool:
        """Each of its tags has had a value. One that has only been bad does not count."""
        return not self._unread if self.tags else bool(self.online)

    def keep_streams(self) -> None:
        self._hold_streams(streams_for_tags(self))

    def _hold_streams(self, streams: set[StreamActor]) -> None:
        for stream in self._streams ^ streams:
            stream.set_has_tags(stream in streams)
        self._streams = streams

    def count_loss(self, reason: str) -> None:
        self.mailbox.dropped += 1
        self._losses += 1
        self.last_loss = reason
        if (now := self.clock.monotonic()) >= self._warned_at + WARN_EVERY_S:
            self._warned_at = now
            log.warning("The device %s loses values (%d so far): %s", self.spec.name, self._losses, reason)

    def on_receive(self, message: Message) -> Any:
        match message:
            case ("readings", readings):
                self._pass_on(readings)
                if self._unread:
                    self._unread.difference_update([each[0] for each in readings if each[2] != "bad"])
            case ("write", path, value, cause):
                return self._write(path, value, cause)
            case ("written", path, value, cause):
                if path in self.tags:
                    self.tags[path].mailbox.tell(("written", (value, "good", None), cause, self.clock.now()))
            case ("online",):
                self._go_online()
            case ("offline", reason):
                self._go_offline(reason)
        return None

    def on_dropped(self, message: Message, reason: str) -> None:
        # Drivers report only changes, so a fresh start is the only way to make up for lost readings.
        self._connection.renew()

    def _write(self, path: str, value: Any, cause: Cause) -> Any:
        try:
            # Its tag has checked both, but the message may have waited since.
            self.check_write(cause)
            if path not in self.tags:
                raise Refusal(TAG_CHANGED)
            return self._connection.send(PendingWrite(self.tags[path].spec, value, cause))
        except Refusal as refusal:
            self.plant.audit.note(cause, "tag.write", path, value=value, error=str(refusal))
            raise

    def check_write(self, cause: Cause) -> None:
        if is_backfilled(cause):
            raise Withheld(WITHHELD)
        if not self.online:
            raise self.outage(self.reason)

    def outage(self, reason: str | None) -> Outage:
        return Outage(f"the device {self.spec.name} is offline: {reason}", self)

    def driver(self) -> Driver:
        """For what only one protocol can do."""
        if not self.online or self._connection.driver is None:
            raise self.outage(self.reason or "it is reconnecting")
        return self._connection.driver

    async def current_driver(self) -> Driver:
        """Raises `Outage` while offline. Waits for the first attempt, and for a changed definition."""
        connection = self._connection
        while self.online is not False and self.mailbox.state == "running":
            if self.online and connection.driver is not None and not connection.is_outdated:
                return connection.driver
            await self.clock.sleep(LOOK_AGAIN_S)
        raise self.outage(self.reason or "it was stopped")

    async def driver_once_online(self) -> Driver:
        while True:
            try:
                return await self.current_driver()
            except Outage:
                await self.clock.sleep(LOOK_AGAIN_S)
                await self.until_online()

    def _pass_on(self, readings: Sequence[Reading]) -> None:
        tags, writing, now = self.tags, self._connection.writing, self.clock.now()
        for path, value, quality, reason in readings:
            cause = self._cause
            # A pushed value may overtake the confirmation of the write that caused it.
            if writing is not None and path == writing.point.path and value == writing.value:
                cause = writing.cause
            if path in tags:
                tags[path].mailbox.tell(("reading", (value, quality, reason), cause, now))

    def _go_online(self) -> None:
        if not self.online:
            log.info("The device %s is online", self.spec.name)
            self.online, self.reason, self._since = True, None, self.clock.now()
            self.changes.publish(("online", None))

    def _go_offline(self, reason: str) -> None:
        was_offline, is_news = self.online is False, reason != self.reason
        self.online, self.reason = False, reason
        self._connection.refuse_waiting_writes(reason)
        if is_news or not was_offline:
            why = str(self.outage(reason))
            self._pass_on([(path, None, "bad", why) for path in self.tags])
        if not was_offline:
            log.warning("The device %s is offline: %s", self.spec.name, reason)
            self._since = self.clock.now()
            self.changes.publish(("offline", reason))

    async def until_online(self) -> None:
        while not self.online:
            await self.changes.next()

    def describe(self) -> dict[str, Any]:
        status = {"online": bool(self.online), "reason": self.reason, "since": rfc3339(self._since)}
        return status | {"losses": self._losses, "lastLoss": self.last_loss}


def _apply(plant: "Plant", name: str, spec: DeviceSpec | None) -> None:
    if spec is None:
        plant.devices.pop(name).stop()
    elif name in plant.devices:
        plant.devices[name].define(spec)
    else:
        plant.devices[name] = plant.supervisor.start(DeviceActor(plant, spec))


DEVICES = Section(
    "devices",
    AnyDevice,
    "name",
    _apply,
    lambda plant, name: plant.devices[name].describe(),
    frozenset({"online", "reason", "since", "losses", "lastLoss"}),
)
