"""The plant's outbox: a table in the store, and one courier for each destination."""

import asyncio
import heapq
from collections.abc import Iterator, Mapping
from itertools import count, dropwhile
from operator import attrgetter
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.outbox.courier import Courier
from tagwright.actors.outbox.http import HttpCourier
from tagwright.actors.outbox.item import Item, new_id
from tagwright.actors.outbox.mail import MailCourier
from tagwright.actors.outbox.mqtt import MqttCourier
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.errors import NotFound, Refusal
from tagwright.runtime.messages import pack

MAX_DESTINATIONS = 200
FULL_DESTINATIONS = 4
"""The whole outbox holds as much as this many destinations may."""

_COURIERS: dict[str, type[Courier]] = {"email": MailCourier, "http": HttpCourier, "mqtt": MqttCourier}


class Outbox:
    """A service of the plant. A destination is `email`, `email/ADDRESS`, `http/HOST:PORT` or `mqtt/NAME`."""

    def __init__(self, plant: Plant) -> None:
        self.couriers: dict[str, Courier] = {}
        self.waiting = self.waiting_bytes = self.delivered = self.given_up = 0
        self._plant = plant
        self._table = plant.store.tables["outbox"]
        stored = sorted((Item(*row) for _, row in self._table.items()), key=attrgetter("number"))
        self._numbers = count(stored[-1].number + 1 if stored else 1)
        for item in stored:
            self._hand_over(item)
        plant.settings_changed.append(self.hurry)  # The change may have mended `smtp`.

    def add(
        self, destination: str, title: str, content: Mapping[str, Any], cause: Cause, lifetime_ms: int | None
    ) -> str:
        """Gives the item's id. It reaches the disk no later than the record of its run."""
        plant, size = self._plant, len(pack(content))
        self._check_room(destination, size)
        lifetime_s = (lifetime_ms or plant.settings.outbox.expire_after_ms) / 1000
        item = Item(new_id(), 0, destination, plant.clock.now(), lifetime_s, cause, title, content, size)
        self.keep(item)
        return item.id

    def keep(self, item: Item) -> None:
        """Put it last in its destination's line, however long that is."""
        item = item._replace(number=next(self._numbers))
        self._table.put(item.id, tuple(item))
        self._hand_over(item)

    def forget(self, item: Item) -> None:
        self._table.delete(item.id)
        self.waiting -= 1
        self.waiting_bytes -= item.size

    def _hand_over(self, item: Item) -> None:
        if (courier := self.couriers.get(item.destination)) is None:
            courier = _COURIERS[item.destination.partition("/")[0]](self._plant, self, item.destination)
            self.couriers[item.destination] = self._plant.supervisor.start(courier)
        self.waiting += 1
        self.waiting_bytes += item.size
        courier.take(item)

    def _check_room(self, destination: str, size: int) -> None:
        limits, courier = self._plant.settings.outbox, self.couriers.get(destination)
        room = limits.megabytes << 20
        if courier is None and len(self.couriers) >= MAX_DESTINATIONS:
            idle = next((name for name, other in self.couriers.items() if not other.items), None)
            if idle is None:
                raise Refusal(f"the outbox is full: items wait for {MAX_DESTINATIONS} destinations")
            self.couriers.pop(idle).stop()
        if courier is not None and (len(courier.items) >= limits.items or courier.size + size > room):
            why = f" ({courier.problem})" if courier.problem else ""
            raise Refusal(
                f"the outbox is full: {_amount(len(courier.items), courier.size)} {destination}{why}"
            )
        if (
            self.waiting >= limits.items * FULL_DESTINATIONS
            or self.waiting_bytes + size > room * FULL_DESTINATIONS
        ):
            raise Refusal(f"the outbox is full: {_amount(self.waiting, self.waiting_bytes)} all destinations")

    def hurry(self) -> None:
        for courier in self.couriers.values():
            courier.hurry()

    def items(self, destination: str | None, after: int) -> Iterator[Item]:
        """Oldest first."""
        lines = [
            dropwhile(lambda item: item.number <= after, courier.items.values())
            for name, courier in self.couriers.items()
            if destination in (None, name)
        ]
        return heapq.merge(*lines, key=attrgetter("number"))

    def held_up(self) -> list[Courier]:
        return [courier for courier in self.couriers.values() if courier.items and courier.problem]

    def find(self, item_id: str) -> tuple[Courier, Item]:
        for courier in self.couriers.values():
            if item_id in courier.items:
                return courier, courier.items[item_id]
        raise NotFound(f'no item "{item_id[:40]}" waits in the outbox')

    async def close(self, grace_s: float) -> None:
        """Let destinations that answer have what is left, such as a shutdown chain's farewell."""
        if any(courier.is_delivering() for courier in self.couriers.values()):
            quiet = asyncio.ensure_future(self._until_quiet())
            await self._plant.clock.wait_out(quiet, grace_s)
            quiet.cancel()
        for courier in self.couriers.values():
            courier.stop()

    async def _until_quiet(self) -> None:
        while any(courier.is_delivering() for courier in self.couriers.values()):
            await self._plant.clock.sleep(0.01)

    def describe(self) -> dict[str, Any]:
        return {
            "waiting": self.waiting,
            "delivered": self.delivered,
            "givenUp": self.given_up,
            "destinations": [self.couriers[name].describe() for name in sorted(self.couriers)],
        }


def _amount(items: int, size: int) -> str:
    return f"{items:,} items ({size / (1 << 20):.1f} MiB) wait for"
