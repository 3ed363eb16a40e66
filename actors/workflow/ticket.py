"""How whoever offers an event learns what became of it."""

from typing import Any, Literal

from tagwright.runtime.store import Record

WhenBusy = Literal["skip", "queue", "latest", "restart"]


class Ticket:
    """The event carries only a ticket's number, as an ask carries only its message."""

    when_busy: WhenBusy | None = None
    """Overrides the trigger's."""

    def on_start(self, run_id: int) -> None:
        """Called for a run that has to wait."""

    def on_reply(self, value: Any) -> None:
        """Called at the first `reply` step."""

    def on_end(self, record: Record, handled: bool) -> None:
        """Called once. The event is not `handled` if it was skipped, or its run was cut off by a stop."""
