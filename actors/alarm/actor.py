"""The alarm actor. It runs its steps as a workflow does, so they are cancelled and recorded alike."""

from collections.abc import Mapping
from typing import Any

from tagwright.actors.alarm import journal
from tagwright.actors.alarm.notices import Notices
from tagwright.actors.alarm.spec import AlarmSpec
from tagwright.actors.alarm.state import AlarmState, Notice, Reason
from tagwright.actors.causes import Cause, name_in
from tagwright.actors.edge import Edge, EdgeWatch
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import pack_input
from tagwright.actors.tag import TagActor
from tagwright.actors.triggers.trigger import CLOCK
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.actors.workflow.chain import Chain
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.actors.workflow.ticket import Ticket
from tagwright.runtime.clock import Timer, rfc3339
from tagwright.runtime.messages import FrozenMap, Message

TABLE = "alarms"


class Alarms:
    """All of a plant's, by id."""

    def __init__(self, _plant: Plant) -> None:
        self.actors: dict[str, AlarmActor] = {}
        self.changes = 0
        """Rises with each change of any of them, so that a reader can tell cheaply that there was none."""


class AlarmActor(WorkflowActor):
    """Takes its tag's updates, and `("acknowledge", cause, comment)`."""

    def __init__(self, plant: Plant, alarm: AlarmSpec) -> None:
        super().__init__(plant, f"alarm/{alarm.id}")
        self.key = alarm.id
        self.alarm = alarm
        self._saved = plant.store.tables[TABLE]
        self.state = AlarmState(*self._saved.get(self.key) or ())
        self.notices = Notices(self)
        self.watch = EdgeWatch(self)
        self._tag: TagActor | None = None
        self._reminder: Timer | None = None
        self._reminders_planned = 0
        self.next_reminder_at: float | None = None
        self._compile()

    def on_start(self) -> None:
        self._begin_watching()
        self._plan_reminder()
        self.mailbox.post(("notify",), urgent=True)

    def on_stop(self) -> None:
        self.stop_triggers()
        self.notices.on_halt()
        super().on_stop()

    def redefine(self, alarm: AlarmSpec) -> None:
        """The state stays, and a new condition is held against the tag's present value."""
        old, self.alarm = self.alarm, alarm
        if alarm.differs_from(old, "on_raise", "on_clear", "on_error"):
            self.interrupt("the alarm was changed")
        self._compile()
        if alarm.differs_from(old, "enabled", *Edge.model_fields):
            self._stop_watching()
            self._begin_watching()
        if alarm.differs_from(old, "enabled", "remind_every_ms"):
            self._plan_reminder()
        if alarm.enabled != old.enabled:
            self._note("resumed" if alarm.enabled else "paused")

    def remove(self) -> None:
        reason = "the alarm was deleted"
        self.notices.drop(reason, *self.notices.owed)
        self.backlog.drop(reason)
        self.cut_off(f"cancelled: {reason}")
        self.stop()
        self.plant.runs.end_skips(self.path)

    def _compile(self) -> None:
        alarm = self.alarm
        # For whatever looks at a workflow's name and steps.
        self.spec = WorkflowSpec.model_construct(
            id=alarm.id, name=alarm.name, steps=(*alarm.on_raise, *alarm.on_clear)
        )
        scope = Scope(self.plant, self, on_error=alarm.on_error)
        on_raise, on_clear = scope.steps(alarm.on_raise, "onRaise"), scope.steps(alarm.on_clear, "onClear")
        steps = {"raise": on_raise, "reminder": on_raise, "clear": on_clear}
        self.chains = {reason: Chain(reason, steps[reason], None, "queue", 1) for reason in steps}

    def _begin_watching(self) -> None:
        if self.alarm.enabled and not self.plant.stopping:
            self._tag = self.plant.tags[self.alarm.path]
            self._tag.updates.subscribe(self.mailbox)
            self.watch.look_again(self._tag)

    def _stop_watching(self) -> None:
        self.watch.stop()
        if self._tag is not None:
            self._tag.updates.unsubscribe(self.mailbox)
            self._tag = None

    def stop_triggers(self, keep_kind: str | None = None) -> None:
        self._stop_watching()
        self._cancel_reminder()

    def on_receive(self, message: Message) -> Any:
        match message:
            case ("update", _, (variables, _, _)):
                # What was published before a change of the definition still arrives.
                if self._tag is not None and variables["path"] == self.alarm.path:
                    self._follow(message)
            case ("held", _):
                self._follow(message)
            case ("remind", planned):
                if self._reminder is not None and planned == self._reminders_planned:
                    self._remind()
            case ("acknowledge", cause, comment):
                self._acknowledge(cause, comment)
            case ("notify",):
                self.notices.go_on()
            case _:
                super().on_receive(message)

    def _follow(self, message: Message) -> None:
        state = self.state
        finding = self.watch.take(message, self.alarm, armed=not state.active)
        sample, cause, _ = self.watch.latest
        if finding == "crossed":
            self._become(state.raised(self.clock.now(), sample["value"]))
            self._note("raised", value=sample["value"])
            self._owe("raise", sample, cause)
            self._plan_reminder()
        elif finding == "back" and state.active:
            self._become(state.cleared(self.clock.now()))
            self._note("cleared", value=sample["value"])
            self._owe("clear", sample, cause)

    def _acknowledge(self, cause: Cause, comment: str | None) -> None:
        if self.state.acknowledged:
            return
        by = name_in(cause)
        self._become(self.state.acknowledged_now(self.clock.now(), by))
        self._note("acknowledged", by=by, comment=comment)
        self.plant.audit.note(cause, "alarm.acknowledge", self.key, comment=comment)
        self._cancel_reminder()
        reminders = (notice for notice in self.notices.owed if notice.reason == "reminder")
        self.notices.drop("the alarm was acknowledged", *reminders)

    def _become(self, state: AlarmState) -> None:
        self.state = state
        self._saved.put(self.key, state)
        self.plant.service(Alarms).changes += 1

    def _note(self, change: journal.Change, **fields: Any) -> None:
        alarm = self.alarm
        journal.note(self.plant, self.key, change, name=alarm.name, severity=alarm.severity, **fields)

    def _plan_reminder(self) -> None:
        self._cancel_reminder()
        every_ms, now = self.alarm.remind_every_ms, self.clock.now()
        if every_ms and self.alarm.on_raise and self._tag is not None and not self.state.acknowledged:
            delay_s = self.state.until_reminder_s(now, every_ms / 1000)
            self._reminders_planned += 1
            self._reminder = self.remind(delay_s, ("remind", self._reminders_planned))
            self.next_reminder_at = now + delay_s

    def _cancel_reminder(self) -> None:
        if self._reminder is not None:
            self._reminder.cancel()
        self._reminder = self.next_reminder_at = None

    def _remind(self) -> None:
        if self.notices.owed:
            self._become(self.state._replace(notified_at=self.clock.now()))
            self.plant.runs.skip(self.path, "reminder", b"", "the alarm's earlier steps had not ended")
        else:
            self._become(self.state.reminded(self.clock.now()))
            self._owe("reminder", {}, CLOCK)
        self._plan_reminder()

    def _owe(self, reason: Reason, sample: Mapping[str, Any], cause: Cause) -> None:
        if self.alarm.on_clear if reason == "clear" else self.alarm.on_raise:
            self.notices.add(Notice(reason, self._variables(sample), cause))

    def _variables(self, sample: Mapping[str, Any]) -> FrozenMap:
        status = self.describe()
        facts = self.alarm.model_dump(include={"id", "name", "description", "severity", "threshold"})
        facts |= {name: status[name] for name in ("active", "acknowledged", "raisedAt", "raisedValue")}
        return FrozenMap(sample, alarm=FrozenMap(facts), reminder=self.state.reminders)

    def begin(self, notice: Notice, ticket: Ticket) -> None:
        variables = self._variables(self._present()) if notice.reason == "reminder" else notice.variables
        event = (variables, notice.cause, pack_input(variables, notice.cause))
        super().on_receive(("event", notice.reason, event, self.issue(ticket)))

    def _present(self) -> Mapping[str, Any]:
        """A reminder must go out even if the tag has had no value since a restart."""
        tag = self.plant.tags[self.alarm.path]
        value = self.state.raised_value if tag.sample[0] is None else tag.sample[0]
        variables: Mapping[str, Any] = tag.event((value, *tag.sample[1:]), value, False, CLOCK)[0]
        return variables

    def describe(self) -> dict[str, Any]:
        state = self.state
        times = {
            "raisedAt": state.raised_at,
            "clearedAt": state.cleared_at,
            "acknowledgedAt": state.acknowledged_at,
            "nextReminderAt": self.next_reminder_at,
        }
        value, quality, _, _, _ = self.plant.tags[self.alarm.path].sample
        return {
            "active": state.active,
            "acknowledged": state.acknowledged,
            "acknowledgedBy": state.acknowledged_by,
            **{name: None if at is None else rfc3339(at) for name, at in times.items()},
            "raisedValue": state.raised_value,
            "reminders": state.reminders,
            "value": value,
            "quality": quality,
            "running": self.waiting and self.waiting.run_id,
        }
