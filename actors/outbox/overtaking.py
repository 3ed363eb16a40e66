"""Getting past an item that its destination keeps declining, without mistaking an outage for that."""

import math
from collections import Counter
from typing import TYPE_CHECKING

from tagwright.actors.outbox.item import Item
from tagwright.runtime.errors import Unavailable

if TYPE_CHECKING:
    from tagwright.actors.outbox.courier import Courier

PATIENCE_S = 300.0
MAX_OVERTAKEN = 10
"""Of one workflow. More look like an outage, in which every further try puts the order at risk."""


class Declined(Unavailable):
    """An error that may pass, and that may be about this item alone."""


class Overtaking:
    def __init__(self, courier: "Courier") -> None:
        self._courier = courier
        self._declined_since: dict[str, float] = {}
        self._next_round = -math.inf
        self._passed: str | None = None
        """The first item, if others have got past it. Then it is no outage, and rounds need not be rare."""

    def forget(self, item: Item) -> None:
        self._declined_since.pop(item.id, None)

    def _is_stuck(self, item: Item) -> bool:
        now = self._courier.clock.monotonic()
        return (
            item.id in self._courier.items
            and now - self._declined_since.setdefault(item.id, now) >= PATIENCE_S
        )

    async def go_past(self, first: Item) -> None:
        """It has just been declined. If that has gone on for long, try those behind it, in their order."""
        courier = self._courier
        if not self._is_stuck(first) or courier.clock.monotonic() < self._next_round:
            return
        stuck, overtaken, held = [first], Counter([first.owner]), set[str]()
        has_tried = False
        for item in list(courier.items.values())[1:]:
            if item.owner in held or not courier.is_wanted(item):
                continue
            has_tried = True
            try:
                if await courier.send(item):
                    self._passed = first.id
                    stuck = [each for each in stuck if await self._stays(each, accepted=item)]
            except Declined:
                stuck.append(item)
                overtaken[item.owner] += 1
                if not self._is_stuck(item) or overtaken[item.owner] > MAX_OVERTAKEN:
                    held.add(item.owner)
            if first.id not in courier.items:
                return
        if has_tried and self._passed != first.id:
            self._next_round = courier.clock.monotonic() + PATIENCE_S

    async def _stays(self, item: Item, accepted: Item) -> bool:
        """If the like of it is accepted, and it is declined once more, the fault is in the item."""
        if (item.owner, item.title) != (accepted.owner, accepted.title):
            return True
        try:
            if self._courier.is_wanted(item):
                await self._courier.send(item)
        except Declined as declined:
            self._courier.give_up([item], f"{declined}, again and again, though it accepted a later one")
        return False
