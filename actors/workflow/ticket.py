"""How whoever offers an event learns what became of it."""

from typing import Any, Literal

from tagwright.actors.outage import DeviceTrouble, Unconfirmed
from tagwright.runtime.errors import Refusal
from tagwright.runtime.store import Record

WhenBusy = Literal["skip", "queue", "latest", "restart"]


class Ticket:
    """The event carries only a ticket's number, as an ask carries only its message."""

    when_busy: WhenBusy | None = None
    """Overrides the trigger's."""
    callers: tuple[str, ...] = ()
    """The paths of those whose calls led straight to this run, the first caller first."""
    trouble: DeviceTrouble | None = None
    """Set before `on_end`, if a device kept a step of the run from succeeding."""

    def failure(self, message: str) -> Refusal:
        """For whoever waited for the run. Their `retry` and `finally` must know if a device was the cause."""
        if self.trouble is None:
            return Refusal(message)
        kind = Unconfirmed if isinstance(self.trouble, Unconfirmed) else DeviceTrouble
        return kind(message, self.trouble.device)

    def on_start(self, run_id: int) -> None:
        """Called for a run that has to wait."""

    def on_reply(self, value: Any) -> None:
        """Called at the first `reply` step."""

    def on_end(self, record: Record, handled: bool) -> None:
        """Called once. The event is not `handled` if it was skipped, or its run was cut off by a stop."""
