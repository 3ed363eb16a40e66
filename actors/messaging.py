"""Named messages and requests between workflows, handlers, scripts and the API."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from tagwright.actors.causes import Cause, links
from tagwright.actors.expressions import shown
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records import shape
from tagwright.actors.workflow.calls import Waits
from tagwright.actors.workflow.run import Event, as_variables
from tagwright.actors.workflow.ticket import Ticket
from tagwright.runtime.errors import OutcomeUnknown, Refusal
from tagwright.runtime.messages import EMPTY, FrozenMap
from tagwright.runtime.store import Record

if TYPE_CHECKING:
    from tagwright.actors.triggers.message_received import MessageReceived

MAX_HOPS = 5
MAX_UNHEARD = 100
REQUEST_TIMEOUT_MS = 10_000


class _Admitted(Ticket):
    """The sender has counted this recipient, so the message waits if the workflow has become busy since."""

    when_busy = "queue"


class Answerer(_Admitted):
    def __init__(self, name: str) -> None:
        self.answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.path = ""
        """Of the workflow or handler that admitted the request."""
        self._name = name

    def on_reply(self, value: Any) -> None:
        if not self.answer.done():
            self.answer.set_result(value)

    def on_end(self, record: Record, handled: bool) -> None:
        if record[shape.OUTCOME] == shape.SUCCEEDED:
            self.on_reply(None)
        elif not self.answer.done():
            reason = shape.extra_of(record)["error"]
            self.answer.set_exception(self.failure(f'Message "{self._name}" handler failed: {reason}'))


class Request(NamedTuple):
    recipients: int
    answer: Awaitable[Any]


class Messages:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._listeners: dict[str, dict[MessageReceived, None]] = {}
        self.unheard: dict[str, float] = {}
        """The latest names that were sent with nothing listening, and when."""

    def listen(self, name: str, listener: "MessageReceived") -> None:
        self._listeners.setdefault(name, {})[listener] = None

    def leave(self, name: str, listener: "MessageReceived") -> None:
        self._listeners[name].pop(listener, None)

    def send(self, name: str, payload: Any, cause: Cause) -> int:
        """Gives the number of listeners that admitted it."""
        return self.deliver(name, message_event(name, payload, cause))

    def request(self, name: str, payload: Any, cause: Cause, timeout_ms: float | None = None) -> Request:
        answerer = Answerer(name)
        recipients = self.ask(name, message_event(name, payload, cause), answerer, [cause[0]])
        return Request(recipients, self._answer(answerer, name, timeout_ms or REQUEST_TIMEOUT_MS))

    def deliver(self, name: str, event: Event) -> int:
        return self._deliver(self._in_order(name), event, None)

    def ask(self, name: str, event: Event, answerer: Answerer, waiting: Sequence[str]) -> int:
        """Every listener gets it, and the first that admits it answers those who are `waiting`."""
        listeners, waits = self._in_order(name), self._plant.service(Waits)
        first = next((each for each in listeners if each.refusal() is None), None)
        # If all are busy, that may be only because one is waiting for the sender.
        for listener, caller in product([first] if first else listeners, waiting):
            waits.refuse_circle(caller, listener.workflow.path)
        if first is not None:
            answerer.path = first.workflow.path
            for caller in dict.fromkeys(waiting):
                waits.add(caller, answerer.path, answerer.answer)
        recipients = self._deliver(listeners, event, answerer)
        if first is None:
            why = "every listener is busy" if listeners else "nothing listens for it"
            raise Refusal(f'Message "{name}" has no recipient: {why}')
        return recipients

    async def _answer(self, answerer: Answerer, name: str, timeout_ms: float) -> Any:
        try:
            async with self._plant.clock.timeout(timeout_ms / 1000):
                return await answerer.answer
        except TimeoutError:
            raise OutcomeUnknown(f'Message "{name}" timed out: no answer within {timeout_ms:g} ms') from None

    def _in_order(self, name: str) -> list["MessageReceived"]:
        if not self._listeners.get(name):
            self.unheard.pop(name[:200], None)
            self.unheard[name[:200]] = self._plant.clock.now()
            if len(self.unheard) > MAX_UNHEARD:
                del self.unheard[next(iter(self.unheard))]
        # "handler/..." sorts before "workflow/...", which is the order that requests go by.
        return sorted(
            self._listeners.get(name, ()), key=lambda listener: (listener.workflow.path, listener.path)
        )

    @staticmethod
    def _deliver(listeners: list["MessageReceived"], event: Event, answerer: Ticket | None) -> int:
        recipients = 0
        for listener in listeners:
            if (refusal := listener.refusal()) is not None:
                listener.mailbox.tell(("refused", event, refusal))
                continue
            number = listener.workflow.issue(_Admitted() if recipients or answerer is None else answerer)
            listener.mailbox.tell(("message", event, number))
            recipients += 1
        return recipients


def message_event(name: str, payload: Mapping[str, Any] | None, sender: Cause) -> Event:
    return event_of(name, payload, next_hop(name, payload, sender), sender)


def next_hop(name: str, payload: Any, sender: Cause) -> int:
    """The hop count of a message, if it may be sent."""
    hops: int = 1 + next((link[1] for link in links(sender) if link[0].startswith("message/")), 0)
    check_message(name, payload, hops)
    return hops


def check_message(name: str, payload: Any, hops: int) -> None:
    if not name.strip():
        raise Refusal("a message needs a name")
    if not isinstance(payload, dict | None):
        raise Refusal(f"a payload is an object, whose fields become variables, and not {shown(payload)}")
    if hops > MAX_HOPS:
        raise Refusal(f'Message "{name}" was not sent: the limit is {MAX_HOPS} hops from message to message')


def event_of(name: str, payload: Mapping[str, Any] | None, hops: int, sender: Cause, **more: Any) -> Event:
    cause = (f"message/{name}", hops, sender[2], sender)
    variables = FrozenMap(as_variables(payload or EMPTY), messageName=name, messageHops=hops, **more)
    return (variables, cause, shape.pack_input(variables, cause))
