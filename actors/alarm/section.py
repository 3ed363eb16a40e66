"""Alarms as a section of the plant, and acknowledging one."""

from collections.abc import Container
from typing import Any

from tagwright.actors.alarm import journal, notices
from tagwright.actors.alarm.actor import TABLE, AlarmActor, Alarms
from tagwright.actors.alarm.spec import SEVERITIES, AlarmSpec
from tagwright.actors.causes import Cause
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.section import Section
from tagwright.actors.suggestions import nearest
from tagwright.actors.workflow.state import WorkflowState
from tagwright.runtime.errors import NotFound

STATUS_FIELDS = frozenset({
    "active", "acknowledged", "acknowledgedBy", "raisedAt", "clearedAt", "acknowledgedAt", "nextReminderAt",
    "raisedValue", "reminders", "value", "quality", "running",
})  # fmt: skip


def _apply(plant: Plant, key: str, spec: AlarmSpec | None) -> None:
    alarms = plant.service(Alarms)
    alarms.changes += 1
    if spec is None:
        if (actor := alarms.actors.pop(key, None)) is not None:
            del plant.workflows[actor.path]
            actor.remove()
            _forget(plant, key, name=actor.alarm.name, severity=actor.alarm.severity)
    elif key in alarms.actors:
        alarms.actors[key].redefine(spec)
    else:
        actor = alarms.actors[key] = plant.supervisor.start(AlarmActor(plant, spec))
        plant.workflows[actor.path] = actor


def _forget(plant: Plant, key: str, **fields: Any) -> None:
    for table in (TABLE, notices.TABLE):
        plant.store.tables[table].delete(key)
    plant.service(WorkflowState).forget(f"alarm/{key}")
    journal.note(plant, key, "removed", **fields)


def forget_removed_alarms(plant: Plant, defined: Container[str]) -> None:
    """Those that left the plant file while the service was down. One that only does not fit may come back."""
    for key, _ in plant.store.tables[TABLE].items():
        if key not in defined:
            _forget(plant, key)


def find_alarm(plant: Plant, key: str) -> AlarmActor:
    """By id, or by the name that the id was made from."""
    actors = plant.service(Alarms).actors
    if (actor := actors.get(key) or actors.get(id_from(key))) is None:
        raise NotFound(f'there is no alarm "{key}"{nearest(key, actors)}')
    return actor


def needing_attention(plant: Plant) -> list[AlarmActor]:
    """The active and the unacknowledged: the latter first, then the gravest, then the newest."""

    def urgency(actor: AlarmActor) -> tuple[Any, ...]:
        state = actor.state
        return state.acknowledged, SEVERITIES.index(actor.alarm.severity), -(state.raised_at or 0)

    actors = plant.service(Alarms).actors.values()
    return sorted((actor for actor in actors if actor.state.needs_attention), key=urgency)


async def acknowledge(plant: Plant, key: str, cause: Cause, comment: str | None = None) -> None:
    """Returns once it is on disk. If there is nothing to acknowledge, nothing changes."""
    actor = find_alarm(plant, key)
    plant.check_running()
    plant.store.check_healthy()
    await actor.mailbox.ask(("acknowledge", cause, comment), urgent=True)
    await plant.store.commit()


ALARMS = Section(
    "alarms",
    AlarmSpec,
    "id",
    _apply,
    lambda plant, key: find_alarm(plant, key).describe(),
    STATUS_FIELDS,
    _forget,
)
