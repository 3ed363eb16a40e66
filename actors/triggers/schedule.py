"""`schedule`: fires at an interval, on a cron schedule, or daily at a time. Downtime is not made up."""

import re
from typing import TYPE_CHECKING, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import field_validator, model_validator

from tagwright.actors.cron.jobs import wall_timer
from tagwright.actors.cron.ledger import Ledger
from tagwright.actors.cron.schedule import CronText, Schedule, parse
from tagwright.actors.plant.settings import TimeZone
from tagwright.actors.triggers.trigger import Trigger, TriggerSpec, supply
from tagwright.actors.workflow.run import Step
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.ticket import WhenBusy
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import BadField
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Period, fields_by_choice

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor

_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?")


class ScheduleSpec(TriggerSpec):
    model_config = fields_by_choice(
        "type", interval="intervalMs", cron="cron timeZone", timeOfDay="time timeZone"
    )

    kind: Literal["schedule"]
    when_busy: WhenBusy = "skip"
    type: Literal["interval", "cron", "timeOfDay"] = "interval"
    interval_ms: Period = 60_000
    cron: CronText = "* * * * *"
    time: str = "08:00"
    time_zone: TimeZone | None = None

    @field_validator("time")
    @classmethod
    def _read_time(cls, text: str) -> str:
        if (found := _TIME_OF_DAY.fullmatch(text.strip())) is None:
            raise ValueError(f'must be hours and minutes from 00:00 to 23:59, not "{text[:60]}"')
        return f"{found[1]:0>2}:{found[2]}"

    @model_validator(mode="after")
    def _need_type(self) -> Self:
        """Otherwise what was meant for once a day would fire every minute."""
        for name, needed in (("cron", "cron"), ("time", "timeOfDay")):
            if name in self.model_fields_set and "type" not in self.model_fields_set:
                raise BadField(f"this needs type: {needed}, since the default type is interval", name)
        return self

    def schedule(self) -> Schedule:
        return parse(self.cron if self.type == "cron" else f"{self.time[3:]} {self.time[:2]} * * *")

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> Trigger[Any]:
        return (OnInterval if self.type == "interval" else OnCalendar)(self, workflow, index, key)

    def by_hand(self, scope: Scope) -> Step:
        return lambda run: supply(run, {"scheduledFor": rfc3339(run.started)})


class _Scheduled(Trigger[ScheduleSpec]):
    def fire_for(self, moment: float) -> None:
        scheduled_for = rfc3339(moment)
        self.fire_with({"scheduledFor": scheduled_for}, scheduledFor=scheduled_for)


class OnInterval(_Scheduled):
    """It goes by monotonic time, so setting the clock changes nothing."""

    def __init__(self, spec: ScheduleSpec, workflow: "WorkflowActor", index: int, key: str) -> None:
        super().__init__(spec, workflow, index, key)
        self._origin = self.clock.monotonic()
        self._interval_s = spec.interval_ms / 1000
        self._beat = 1

    def on_start(self) -> None:
        self._timer = self.remind(self._left_s(), ("beat", self._beat))

    def on_stop(self) -> None:
        self._timer.cancel()

    def on_receive(self, message: Message) -> None:
        if message[1] != self._beat:
            return
        # After a hold-up, only the newest beat fires.
        self._beat += max(0, int(-self._left_s() / self._interval_s))
        moment = self._due_at()
        self._beat += 1
        self.on_start()
        self.fire_for(moment)

    def _left_s(self) -> float:
        return self._origin + self._beat * self._interval_s - self.clock.monotonic()

    def _due_at(self) -> float:
        return self.clock.now() + self._left_s()

    def describe(self) -> dict[str, Any]:
        return {"nextRunAt": rfc3339(self._due_at())}


class OnCalendar(_Scheduled):
    """Its ledger is stored, so that a restart under a clock that was set back repeats nothing."""

    def __init__(self, spec: ScheduleSpec, workflow: "WorkflowActor", index: int, key: str) -> None:
        super().__init__(spec, workflow, index, key)
        self._timer = self.plant.service(wall_timer)
        self._row = f"{workflow.path} schedule {index}"
        zone = ZoneInfo(spec.time_zone) if spec.time_zone else self.plant.zone
        self._ledger = Ledger(spec.schedule(), zone, self.clock.now(), self.saved.get(self._row))
        self._ledger.pause()

    def on_start(self) -> None:
        self._timer.set(self.mailbox, self._ledger.next_due())

    def on_stop(self) -> None:
        self._timer.cancel(self.mailbox)

    def on_receive(self, message: Message) -> None:
        due = self._ledger.reckon(self.clock.now(), message[1]).due
        self.saved.put(self._row, self._ledger.row)
        self.on_start()
        if due is not None:
            self.fire_for(due)

    def describe(self) -> dict[str, Any]:
        alarm = self._timer.alarms.get(self.mailbox)
        return {"nextRunAt": None if alarm is None else rfc3339(alarm)}
