"""Why a workflow, handler, job or alarm is running or silent."""

from collections.abc import Iterator
from typing import Any

from tagwright.actors.alarm.actor import AlarmActor
from tagwright.actors.cron.job import JobActor
from tagwright.actors.cron.jobs import Jobs
from tagwright.actors.cron.schedule import parse
from tagwright.actors.cron.spec import WorkflowAction, WriteAction
from tagwright.actors.cron.words import in_words, warnings
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.plant.assembly import stored_pauses
from tagwright.actors.plant.effects import located
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.section import Entry
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.records import shape
from tagwright.actors.steps.step import StepSpec
from tagwright.actors.why.alarms import of_alarm
from tagwright.actors.why.finding import Finding, at, of_actor, of_offline, sentence
from tagwright.actors.why.history import RECORDS_READ, counts_of, of_history
from tagwright.actors.why.triggers import explain_trigger
from tagwright.actors.wording import counted
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.actors.workflow.calls import find_workflow
from tagwright.actors.workflow.spec import NO_TRIGGER
from tagwright.runtime.errors import Refusal

MAX_TRIGGERS = 200


async def explain_runner(plant: Plant, section: str, key: str, entry: Entry) -> dict[str, Any]:
    owner, triggers, due = f"{SECTIONS[section].noun}/{key}", [], []
    records = await plant.runs.newest_stored(owner=owner, limit=RECORDS_READ)
    findings = list(_of_definition(plant, section, key, entry))
    if section == "jobs" and (job := plant.service(Jobs).actors.get(key)) is not None:
        findings += _of_job(job)
        due.append(job.describe()["nextRunAt"] if job.mailbox.state == "running" else None)
    elif isinstance(alarm := plant.workflows.get(owner), AlarmActor):
        findings += of_alarm(alarm)
        due.append(alarm.describe()["nextReminderAt"])
    elif (workflow := plant.workflows.get(owner)) is not None and (spec := workflow.spec) is not None:
        findings += _of_workflow(workflow)
        for index in range(min(len(spec.triggers), MAX_TRIGGERS)):
            if workflow.spec is spec:  # It may be saved while this lets others have a turn.
                triggers.append(await explain_trigger(workflow, index, records))
                due.append(triggers[-1]["nextDueAt"])
                await plant.dispatcher.pace()
    return {
        "findings": [
            finding.shown() for finding in (*findings, *_of_outbox(plant, owner), *of_history(plant, records))
        ],
        "triggers": triggers,
        "counts": counts_of(records),
        "nextDueAt": min(filter(None, due), default=None),
    }


def _of_definition(plant: Plant, section: str, key: str, entry: Entry) -> Iterator[Finding]:
    if entry.spec is None:
        yield Finding(
            "broken", sentence(f"It no longer fits the plant, and does not run: {entry.problem}"), "bad"
        )
    elif not entry.spec.enabled:
        effect = "it neither watches nor reminds" if section == "alarms" else "it runs only by hand"
        if entry.origin is not None and stored_pauses(plant.store).get(f"{section}/{key}") is None:
            yield Finding("disabled", f"It is disabled at {entry.origin}, so {effect}.", "warn")
        else:
            yield Finding("paused", f"It is paused, so {effect} until it is resumed.", "warn")
    if plant.stopping:
        yield Finding("stopping", "The service is stopping, and takes no more events.", "warn")


def _of_workflow(workflow: WorkflowActor) -> Iterator[Finding]:
    plant, spec, waiting = workflow.plant, workflow.spec, workflow.waiting
    assert spec is not None
    yield from of_actor(plant, workflow)
    if waiting is not None and waiting.owed_because is None:
        record = plant.runs.find_open(waiting.run_id)
        steps = shape.shown_record(record, detail=True)["detail"]["steps"] if record else []
        place = f" and is at {steps[-1]['step']} ({steps[-1]['kind']})" if steps else ""
        rules = sorted({trigger.when_busy for trigger in spec.triggers if trigger.enabled})
        text = f"It is busy with run {waiting.run_id}, which began {at(plant, waiting.run.started)}{place}."
        meanwhile = f" Events meanwhile go by whenBusy: {', '.join(rules)}." if rules else ""
        yield Finding("busy", text + meanwhile, "warn", waiting.run_id)
    held = workflow.mailbox.waiting if workflow.mailbox.state != "running" else 0
    if queued := len(workflow.backlog) + held:
        yield Finding("queued", f"It has {counted(queued, 'event')} waiting.", "warn")
    if not spec.triggers:
        yield Finding("noTrigger", f"{NO_TRIGGER}.", "bad")
    elif len(spec.triggers) > MAX_TRIGGERS:
        yield Finding("manyTriggers", f"Only the first {MAX_TRIGGERS} of its triggers are explained.")
    if not any(isinstance(part, StepSpec) for _, part in located(spec)):
        yield Finding("noSteps", "It has no steps, so a run does nothing.", "warn")


def _of_outbox(plant: Plant, owner: str) -> Iterator[Finding]:
    """Its runs succeed, and nobody hears of them."""
    for courier in plant.service(Outbox).held_up():
        if number := sum(item.cause[0] == owner for item in courier.items.values()):
            text = f"The outbox keeps {counted(number, 'item')} of it for {courier.destination}"
            yield Finding("outboxHeldUp", sentence(f"{text}: {courier.problem}"), "bad")


def _of_job(job: JobActor) -> Iterator[Finding]:
    plant, state, schedule = job.plant, job.describe(), parse(job.spec.schedule)
    yield from of_actor(plant, job)
    if state["overdue"]:
        yield Finding("overdue", "It is overdue: a due time has passed and has not been dealt with.", "bad")
    if (run := job.run) is not None:
        text = f"It is busy with run {run.cause[1]}, which began {at(plant, run.started)}."
        if job.awaits_devices(run):
            text += " That is waiting for the devices, which have not connected since the start."
        yield Finding("busy", f"{text} Times that come meanwhile are skipped.", "warn", run.cause[1])
    yield from _of_action(plant, job.spec.action)
    text = f"Its schedule is {job.spec.schedule}: {in_words(schedule)}, in {job.zone.key}."
    yield Finding("schedule", " ".join([text, *warnings(schedule)]))
    if state["nextRunAt"] is not None and job.mailbox.state == "running":
        yield Finding("nextDue", f"It is armed, and next due {at(plant, state['nextRunAt'])}.", "good")


def _of_action(plant: Plant, action: Any) -> Iterator[Finding]:
    try:
        if isinstance(action, WriteAction):
            tag = plant.tag(action.path)
            tag.accept(action.value)
            yield from of_offline(tag.device)
        elif isinstance(action, WorkflowAction):
            callee = find_workflow(plant, action.workflow).spec
            if callee is not None and not callee.enabled:
                raise Refusal(f'the workflow "{action.workflow}" is paused')
    except Refusal as refusal:
        yield Finding("actionRefused", sentence(f"As things are, a run would fail: {refusal}"), "bad")
