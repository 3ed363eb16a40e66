"""What is known of one subscribed stream. It outlives each driver, so that an outage loses no marker."""

import asyncio
from collections.abc import Callable

from tagwright.drivers.pi.replies import Marker
from tagwright.runtime.messages import Message


class Subscription:
    """Its listener is told:

    - `("events", values)`;
    - `("begun", path, WebID, is_new, request, end)`: all events from here on will be told. `is_new` says that
      earlier ones may have been lost. `request` is the newest `ask` that this answers, and `end` is
      `Archive.end_of` from just before, if that was asked for or the path is another one.
    """

    def __init__(self) -> None:
        self.source: tuple[str, str] | None = None
        """The url and the path that the marker is for."""
        self.marker: Marker | None = None
        self.problem: str | None = None
        self.registrations = self.events = 0
        self.listener: Callable[[Message], None] | None = None
        self.asked = self.answered = self.end_asked = 0
        self.wanted = asyncio.Event()

    def point_at(self, url: str, path: str) -> None:
        if self.source is not None and self.source != (url, path):
            self.marker = self.problem = None
            self.ask(for_end=self.source[1] != path)
        self.source = url, path

    def ask(self, *, for_end: bool) -> int:
        """Have `begun` told soon, after the events so far."""
        self.asked += 1
        if for_end:
            self.end_asked = self.asked
        self.wanted.set()
        return self.asked

    def tell(self, message: Message) -> None:
        if self.listener is not None:
            self.listener(message)

    def release(self) -> None:
        self.listener = None
        self.wanted.set()
