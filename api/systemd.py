"""Telling systemd that the service is ready, and that it is still alive."""

import contextlib
import os
import socket

from tagwright.runtime.actor import Actor
from tagwright.runtime.messages import Message
from tagwright.runtime.supervisor import Supervisor

FEEDS_PER_TIMEOUT = 4


def notify(state: str) -> None:
    """Does nothing unless systemd started the service."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
            channel.setblocking(False)
            channel.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog(Actor):
    """Each feeding goes through the dispatcher's queue, so it stops if the loop or the dispatcher does."""

    def __init__(self, supervisor: Supervisor, timeout_s: float) -> None:
        super().__init__(supervisor, "service/watchdog")
        self._period_s = timeout_s / FEEDS_PER_TIMEOUT

    def on_start(self) -> None:
        self._timer = self.clock.call_later(0, self.mailbox.post, ("feed",))

    def on_stop(self) -> None:
        self._timer.cancel()

    def on_receive(self, message: Message) -> None:
        notify("WATCHDOG=1")
        self._timer = self.clock.call_later(self._period_s, self.mailbox.post, ("feed",))


def start_watchdog(supervisor: Supervisor) -> None:
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    if microseconds.isdecimal() and os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid()):
        supervisor.start(Watchdog(supervisor, int(microseconds) / 1e6))
