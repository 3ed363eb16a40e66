"""An actor's address. Others hold the mailbox, never the actor.

The messages themselves wait in the dispatcher's one queue. The mailbox counts them, and hands a message
straight to its actor when that cannot overtake another or interrupt a handler.

Here and elsewhere on the path of every run, a function that is held in an attribute is put into a local
before it is called. Python 3.11 otherwise looks for a method first, which costs a tenth of the whole path.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from pykka.messages import _ActorStop

from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable
from tagwright.runtime.messages import Message
from tagwright.runtime.reply import Reply

if TYPE_CHECKING:
    from tagwright.runtime.actor import Actor

State = Literal["running", "suspended", "restarting", "stopped"]

ASK_TIMEOUT_S = 5.0


class Mailbox:
    __slots__ = ("_actor", "_holds", "_parked", "dropped", "handled", "receive", "state", "waiting")

    _actor: "Actor"
    receive: Callable[[Message], Any]

    def __init__(self) -> None:
        self.state: State = "stopped"
        self.waiting = 0
        self.handled = 0
        self.dropped = 0
        # One for each reason not to hand over directly: a waiting message, a running handler, a halt.
        self._holds = 1
        self._parked: list[tuple[Message, Reply | None]] | None = None

    def attach(self, actor: "Actor", receive: Callable[[Message], Any]) -> None:
        self._actor = actor
        self.receive = receive

    def tell(self, message: Message) -> None:
        """Send a message. An idle actor handles it before this returns."""
        if self._holds:
            return self.post(message)
        self._holds = 1
        receive = self.receive
        try:
            receive(message)
        except Exception as error:
            self._failed(error)
        self.handled += 1
        self._holds -= 1

    def call(self, message: Message) -> Any:
        """Ask, and get an idle actor's answer at once. Otherwise the answer is a future."""
        if self._holds:
            return self.ask(message)
        self._holds = 1
        receive = self.receive
        try:
            return receive(message)
        except Refusal:
            raise
        except Exception as error:
            raise self._failed(error) from error
        finally:
            self.handled += 1
            self._holds -= 1

    def ask(
        self, message: Message, timeout_s: float = ASK_TIMEOUT_S, *, urgent: bool = False
    ) -> asyncio.Future[Any]:
        """Queue a message and await its answer. One whose asker gave up is never handled."""
        reply = self._actor._create_future()
        self._set_deadline(reply, timeout_s)
        self.post(message, reply, urgent=urgent)
        return reply.future

    def post(self, message: Message, reply: Reply | None = None, *, urgent: bool = False) -> None:
        """Queue a message. A full mailbox drops the new one and counts it, unless it is urgent."""
        if self.state == "stopped":
            self._drop(message, reply, "is stopped")
        elif self.waiting >= self._actor.mailbox_limit and not urgent:
            self._drop(message, reply, "has a full mailbox")
        else:
            self.waiting += 1
            self._holds += 1
            dispatcher = self._actor.supervisor.dispatcher
            dispatcher.queue.append((self._deliver, message, reply))
            dispatcher.wake()

    def open(self, start: Callable[[], None]) -> None:
        """Take messages again. Those that `start` brings about wait until it has returned."""
        self.set_state("running")
        self._holds += 1
        try:
            start()
        finally:
            self._holds -= 1

    def set_state(self, state: State) -> None:
        self._holds += (state != "running") - (self.state != "running")
        self.state = state
        if self._parked and state in ("running", "stopped"):
            # They are older than any that are still in the queue.
            dispatcher = self._actor.supervisor.dispatcher
            dispatcher.queue.extendleft((self._deliver, *letter) for letter in reversed(self._parked))
            dispatcher.wake()
            self._parked = None

    def parked(self) -> list[Message]:
        """What waits for a suspended or restarting actor, oldest first."""
        return [message for message, _ in self._parked or ()]

    def take_back(self, which: Callable[[Message], bool], why: str) -> None:
        """Drop the first of the parked messages that matches."""
        parked = self._parked or []
        if (at := next((at for at, letter in enumerate(parked) if which(letter[0])), None)) is not None:
            self.waiting -= 1
            self._holds -= 1
            self._drop(*parked.pop(at), why)

    def _passes(self, message: Message) -> bool:
        passes = self._actor.supervisor.suspended.get(self._actor)
        return self.state == "suspended" and passes is not None and passes(message)

    def _deliver(self, message: Message, reply: Reply | None) -> None:
        if self.state in ("suspended", "restarting") and not self._passes(message):
            self._parked = self._parked or []
            self._parked.append((message, reply))
            return
        self.waiting -= 1
        try:
            if self.state == "stopped":
                self._drop(message, reply, "is stopped")
            elif reply is not None and reply.future.done():
                self.dropped += 1
            else:
                self.handled += 1
                answer = self.receive(message)
                if reply is not None:
                    reply.set(answer)
        except Exception as error:
            if reply is None:
                self._failed(error)
            else:
                reply.fail(error if isinstance(error, Refusal) else self._failed(error))
        finally:
            self._holds -= 1

    def _drop(self, message: Message, reply: Reply | None, why: str) -> None:
        self.dropped += 1
        reason = f"{self._actor.path} {why}"
        if reply is None:
            self._actor.on_dropped(message, reason)
        else:
            reply.fail(Unavailable(reason))

    def _failed(self, error: Exception) -> Refusal:
        self._actor.supervisor.restart(self._actor, error)
        return OutcomeUnknown(f"{self._actor.path} had an internal error and is being restarted")

    def _set_deadline(self, reply: Reply, timeout_s: float) -> None:
        timer = self._actor.clock.call_later(timeout_s, self._time_out, reply, timeout_s)
        reply.future.add_done_callback(lambda _: timer.cancel())

    def _time_out(self, reply: Reply, timeout_s: float) -> None:
        reply.fail(OutcomeUnknown(f"{self._actor.path} did not answer within {timeout_s:g} s"))

    # Pykka's `ActorRef` uses the mailbox through these two.

    def put(self, envelope: Any, /) -> None:
        if isinstance(envelope.message, _ActorStop):
            self._actor.stop()
            envelope.reply_to.set()
            return
        if envelope.reply_to is not None:
            self._set_deadline(envelope.reply_to, ASK_TIMEOUT_S)
        self.post(envelope.message, envelope.reply_to)

    def is_set(self) -> bool:
        return self.state == "stopped"
