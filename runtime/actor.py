"""A Pykka actor that runs on the dispatcher instead of a thread of its own."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import pykka

from tagwright.runtime.clock import Timer
from tagwright.runtime.mailbox import Mailbox
from tagwright.runtime.messages import Message
from tagwright.runtime.reply import Reply

if TYPE_CHECKING:
    from tagwright.runtime.supervisor import Supervisor


class Actor(pykka.Actor):
    """Handles one message at a time in `on_receive`, and never waits there.

    `__init__` holds the wiring, `on_start` builds the working state and `on_stop` lets go of it. After a bug
    the supervisor calls `on_stop` and then `on_start` again, so the mailbox stays valid. A stop during
    the pause between them calls `on_stop` once more, and the mailbox's state tells the two calls apart.
    """

    __slots__ = ("path",)

    mailbox_limit: ClassVar[int] = 10_000

    def __init__(self, supervisor: "Supervisor", path: str) -> None:
        # Pykka's own __init__ spends 1.5 KB on a UUID and a threading.Event, and there may be 100,000 of us.
        self.path = path
        self.supervisor = supervisor
        self.clock = supervisor.clock
        self.mailbox = self._create_actor_inbox()

    @staticmethod
    def _create_actor_inbox() -> Mailbox:  # type: ignore[override]
        return Mailbox()

    @staticmethod
    def _create_future() -> Reply:
        return Reply()

    def _start_actor_loop(self) -> None:
        self.mailbox.open(self.on_start)

    @property
    def actor_ref(self) -> pykka.ActorRef[Self]:
        self.actor_urn = self.path
        self.actor_inbox = self.actor_stopped = self.mailbox  # type: ignore[assignment]
        return pykka.ActorRef(self)

    def stop(self) -> None:
        self.supervisor.stop(self)

    def __str__(self) -> str:
        return self.path

    def on_dropped(self, message: Message, reason: str) -> None:
        """A message that nobody waits for will never be handled. It is already counted."""

    def describe(self) -> dict[str, Any]:
        """The working state as JSON data, for people who look into the actor."""
        return {}

    def remind(self, delay_s: float, message: Message) -> Timer:
        """Send this actor a message later. It passes the mailbox's bound."""
        return self.clock.call_later(delay_s, self.tell_self, message)

    def tell_self(self, message: Message) -> None:
        """How this actor's timers and tasks get back into its one-at-a-time handler."""
        if self.mailbox.waiting:
            self.mailbox.post(message, urgent=True)
        else:
            self.mailbox.tell(message)
