"""What an alarm remembers, and how that changes. No I/O and no clock."""

from typing import Any, Literal, NamedTuple

from tagwright.actors.causes import Cause

Reason = Literal["raise", "reminder", "clear"]


class Notice(NamedTuple):
    """A run of `onRaise` or `onClear` that is owed until it has ended."""

    reason: Reason
    variables: Any
    cause: Cause


class AlarmState(NamedTuple):
    """Times are wall times. One that has never been raised has nothing to acknowledge."""

    active: bool = False
    acknowledged: bool = True
    raised_at: float | None = None
    raised_value: Any = None
    cleared_at: float | None = None
    acknowledged_at: float | None = None
    acknowledged_by: str | None = None
    reminders: int = 0
    notified_at: float = 0.0
    """When it was raised, or the last reminder fell due."""

    @property
    def needs_attention(self) -> bool:
        return self.active or not self.acknowledged

    def raised(self, at: float, value: Any) -> "AlarmState":
        return AlarmState(active=True, acknowledged=False, raised_at=at, raised_value=value, notified_at=at)

    def cleared(self, at: float) -> "AlarmState":
        return self._replace(active=False, cleared_at=at)

    def acknowledged_now(self, at: float, by: str) -> "AlarmState":
        return self._replace(acknowledged=True, acknowledged_at=at, acknowledged_by=by)

    def reminded(self, at: float) -> "AlarmState":
        return self._replace(reminders=self.reminders + 1, notified_at=at)

    def until_reminder_s(self, now: float, every_s: float) -> float:
        """At most one period, however far the clock was set back."""
        return min(max(self.notified_at + every_s - now, 0), every_s)
