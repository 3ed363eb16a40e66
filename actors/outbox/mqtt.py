"""Delivering to a broker, through its device's connection."""

import asyncio
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any, cast

from tagwright.actors.outbox.courier import Courier
from tagwright.actors.outbox.item import Item
from tagwright.drivers.driver import Offline
from tagwright.drivers.mqtt.payloads import as_payload
from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.drivers.mqtt.driver import MqttDriver

IN_FLIGHT = 10  # what brokers commonly allow; one at a time would be slow over a long line
MAX_HANG_UPS = 10


class MqttCourier(Courier):
    """An item's content is `topic`, `payload`, `qos` and `retain`."""

    _device: "DeviceActor | None" = None
    _hang_ups = ("", 0)

    @property
    def _name(self) -> str:
        return self.destination.partition("/")[2]

    def on_stop(self) -> None:
        super().on_stop()
        if self._device is not None:
            self._device.changes.unsubscribe(self.mailbox)

    async def deliver(self, first: Item) -> None:
        self._device = device = self.plant.devices.get(self._name)
        if device is None or device.spec.kind != "mqtt":
            raise Unavailable(f'the plant has no mqtt device "{self._name}"')
        device.changes.subscribe(self.mailbox)  # so that its return ends the pause
        driver = cast("MqttDriver", await device.current_driver())
        # A broker keeps the order only within one QoS. After an outage, one alone shows who is to blame.
        alike = takewhile(lambda item: item.content["qos"] == first.content["qos"], self.items.values())
        batch = list(islice(alike, 1 if self.problem else IN_FLIGHT))
        errors = await asyncio.gather(*(_publish(driver, item) for item in batch))
        for item, error in zip(batch, errors, strict=True):
            if error is None:
                self.delivered(item)
            elif isinstance(error, OutcomeUnknown | Unavailable):
                self._count_hang_up(item, error)
                raise device.outage(str(error)) if isinstance(error, Offline) else Unavailable(str(error))
            else:
                self.give_up([item], str(error))

    def _count_hang_up(self, item: Item, error: Refusal) -> None:
        """Before MQTT 5, a broker has no other way to refuse a message."""
        if isinstance(error, OutcomeUnknown) and "did not confirm" not in str(error):
            self._hang_ups = item.id, self._hang_ups[1] + 1 if self._hang_ups[0] == item.id else 1
            if self._hang_ups[1] >= MAX_HANG_UPS:
                self.give_up([item], f"the broker hung up on it {MAX_HANG_UPS} times in a row")

    def concluded(self, item: Item, error: str | None) -> None:
        message: dict[str, Any] = dict(item.content)
        self.plant.audit.note(item.cause, "mqtt.publish", self._name, error=error, **message)


async def _publish(driver: "MqttDriver", item: Item) -> Refusal | None:
    message = item.content
    try:
        await driver.publish(
            message["topic"], as_payload(message["payload"]), message["qos"], message["retain"]
        )
    except Refusal as refusal:
        return refusal
    return None
