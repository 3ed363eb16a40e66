"""The stream actor: it holds a subscription for as long as a trigger or a tag follows it."""

from typing import TYPE_CHECKING, Any

from tagwright.actors.pi.connection import when_online
from tagwright.drivers.pi.spec import PiDevice
from tagwright.drivers.pi.subscription import Subscription
from tagwright.runtime.actor import Actor
from tagwright.runtime.mailbox import Mailbox
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant


class StreamActor(Actor):
    """Takes what a `Subscription` tells.

    A follower gets `("begun", path, WebID, end)` before its first `("events", values)`, and again wherever
    events may be missing.
    """

    def __init__(self, plant: "Plant", connection: str, stream: str) -> None:
        super().__init__(plant.supervisor, f"pi/{connection}/{stream}")
        self._device = plant.devices[connection]
        self._stream = stream
        self._subscription: Subscription | None = None
        self._followers: dict[Mailbox, int | None] = {}
        """Each with the request that it waits for, or None once it gets events."""
        self._newcomers: set[Mailbox] = set()
        self._has_tags = False

    @classmethod
    def of(cls, plant: "Plant", connection: str, stream: str) -> "StreamActor":
        running = plant.supervisor.actors.get(f"pi/{connection}/{stream}")
        return running if isinstance(running, cls) else plant.supervisor.start(cls(plant, connection, stream))

    def on_start(self) -> None:
        self.supervisor.spawn(self, self._subscribe())

    def on_stop(self) -> None:
        if self._subscription is not None:
            self._subscription.release()
            self._subscription = None

    async def _subscribe(self) -> None:
        driver = await when_online(self._device)
        self._subscription = driver.subscribe(self._stream, self.mailbox.tell)
        self._begin_again()

    def _begin_again(self) -> None:
        for follower in self._followers:
            self._ask_for(follower)

    def _ask_for(self, follower: Mailbox) -> None:
        if self._subscription is not None:
            self._followers[follower] = self._subscription.ask(for_end=follower in self._newcomers)

    def join(self, follower: Mailbox, *, needs_end: bool) -> None:
        """It gets no event from before this moment. Reading the stream's end costs two requests."""
        self._followers[follower] = 0
        if needs_end:
            self._newcomers.add(follower)
        self._ask_for(follower)

    def leave(self, follower: Mailbox) -> None:
        del self._followers[follower]
        self._newcomers.discard(follower)
        self._stop_if_unused()

    def set_has_tags(self, has_tags: bool) -> None:
        self._has_tags = has_tags
        self._stop_if_unused()

    def _stop_if_unused(self) -> None:
        if not (self._followers or self._has_tags):
            self.stop()

    def on_receive(self, message: Message) -> None:
        match message:
            case ("events", _):
                for follower, awaited in list(self._followers.items()):
                    if awaited is None:
                        follower.tell(message)
            case ("begun", path, web_id, is_new, request, end) if self._subscription is not None:
                for follower, awaited in self._followers.items():
                    if is_new if awaited is None else awaited <= request:
                        self._followers[follower] = None
                        self._newcomers.discard(follower)
                        follower.post(("begun", path, web_id, end), urgent=True)

    def on_dropped(self, message: Message, reason: str) -> None:
        self._begin_again()

    @property
    def problem(self) -> str | None:
        """Why no events can come, if that is so."""
        if not self._device.online:
            return str(self._device.outage(self._device.reason))
        return self._subscription.problem if self._subscription else None

    def describe(self) -> dict[str, Any]:
        subscription = self._subscription or Subscription()
        return {
            "subscribed": subscription.marker is not None,
            "problem": self.problem,
            "webId": subscription.marker and subscription.marker.web_id,
            "triggers": len(self._followers),
            "hasTags": self._has_tags,
            "events": subscription.events,
            "registrations": subscription.registrations,
        }


def streams_for_tags(device: "DeviceActor") -> set[StreamActor]:
    """Started if need be. Their tags get the values from the driver, like those of any device."""
    if not isinstance(device.spec, PiDevice):
        return set()
    names = {tag.spec.address for tag in device.tags.values() if tag.spec.address}
    return {StreamActor.of(device.plant, device.spec.name, name) for name in sorted(names)}
