"""One sender, any number of receivers.

Publishing only queues. So no receiver runs inside the sender's handler, chains of updates do not
deepen the stack, and every receiver gets a topic's messages in order.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Protocol

from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.messages import Message

log = logging.getLogger(__name__)

WAITING_LIMIT = 20_000
GROUP_SIZE = 40  # receivers served between two looks at the time slice


class Receiver(Protocol):
    def tell(self, message: Message, /) -> None: ...


class Listener:
    """A receiver for something shorter-lived than an actor, such as a waiting step."""

    __slots__ = ("tell",)

    def __init__(self, callback: Callable[[Message], None]) -> None:
        self.tell = callback


class Topic:
    __slots__ = ("_dispatcher", "_groups", "_waiting", "dropped", "receivers")

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.receivers: dict[Receiver, None] = {}
        self.dropped = 0
        self._dispatcher = dispatcher
        self._groups: list[tuple[Receiver, ...]] | None = None
        self._waiting = 0

    def subscribe(self, receiver: Receiver) -> None:
        self.receivers[receiver] = None
        self._groups = None

    def unsubscribe(self, receiver: Receiver) -> None:
        """Messages that were already published still arrive."""
        self.receivers.pop(receiver, None)
        self._groups = None

    async def next(self, wanted: Callable[[Message], object] = bool) -> Message:
        """Wait for a message. Each one is tested as it arrives, so that none slips by between two waits."""
        found: asyncio.Future[Message] = asyncio.get_running_loop().create_future()

        def look_at(message: Message) -> None:
            if not found.done() and wanted(message):
                found.set_result(message)

        self.subscribe(listener := Listener(look_at))
        try:
            return await found
        finally:
            self.unsubscribe(listener)

    def is_full(self) -> bool:
        return self._waiting >= WAITING_LIMIT

    def publish(self, message: Message) -> None:
        """Queue the message for those who are subscribed now. A full topic drops it and counts that."""
        if not self.receivers:
            return
        if self.is_full():
            self.dropped += 1
            return
        if self._groups is None:
            everyone = tuple(self.receivers)
            self._groups = [everyone[at : at + GROUP_SIZE] for at in range(0, len(everyone), GROUP_SIZE)]
        self._waiting += 1
        queue, groups = self._dispatcher.queue, iter(self._groups)
        queue.append((self._deliver_first, message, next(groups)))
        for group in groups:
            queue.append((_deliver, message, group))
        self._dispatcher.wake()

    def _deliver_first(self, message: Message, group: tuple[Receiver, ...]) -> None:
        self._waiting -= 1
        _deliver(message, group)


def _deliver(message: Message, group: tuple[Receiver, ...]) -> None:
    for receiver in group:
        try:
            receiver.tell(message)
        except Exception:
            log.exception("Internal error in a listener")
