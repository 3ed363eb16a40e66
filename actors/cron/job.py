"""The job actor: it accounts for each due time as run, skipped or missed, and runs one at a time."""

import asyncio
from collections.abc import Awaitable
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from tagwright.actors.causes import Cause, root
from tagwright.actors.cron.calendar import Tally
from tagwright.actors.cron.jobs import Jobs
from tagwright.actors.cron.ledger import LATE_S, Ledger
from tagwright.actors.cron.run import CATCH_UP, MANUAL, SCHEDULE, JobRun, by_the_clock, occasion
from tagwright.actors.cron.schedule import parse
from tagwright.actors.cron.spec import JobSpec
from tagwright.actors.failure_tag import FailureTag
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records import shape
from tagwright.actors.records.shape import FAILED, MISSED, SKIPPED
from tagwright.actors.workflow.chain import Chain
from tagwright.actors.workflow.ending import error_of, record_of
from tagwright.actors.workflow.run import Step
from tagwright.actors.workflow.scope import Scope, cancel_soon
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.messages import Message
from tagwright.runtime.store import Record

DEVICES_WAIT_S, DEVICES_LOOK_S = 30.0, 0.1
OVERDUE_S = 5.0


class JobActor(Actor):
    """Takes `("wake", seconds set back)`, `("cancel", run id, reason)` and `("run", cause)`.

    The last is answered with the id of its record.
    """

    def __init__(self, plant: Plant, spec: JobSpec) -> None:
        super().__init__(plant.supervisor, f"cron/{spec.id}")
        self.plant = plant
        self.owner = f"job/{spec.id}"
        self.run: JobRun | None = None
        self._jobs = plant.service(Jobs)
        self._failure_tag: FailureTag | None = None
        self._was_down = True
        self._take(spec, None)

    def _take(self, spec: JobSpec, old: JobSpec | None) -> None:
        plant, self.spec = self.plant, spec
        self.zone = ZoneInfo(spec.time_zone) if spec.time_zone else plant.zone
        row = self._jobs.ledgers.get(spec.id)
        self._ledger = Ledger(parse(spec.schedule), self.zone, self.clock.now(), row)
        if not spec.enabled:
            self._ledger.pause()
        self._steps: Step = spec.action.compile(Scope(plant, None, address="action"))
        if old is None or old.failure_tag != spec.failure_tag:
            self._failure_tag = FailureTag(self, plant, spec.failure_tag) if spec.failure_tag else None

    def define(self, spec: JobSpec) -> None:
        """What was due under the old definition is dealt with first. A run goes on as it began."""
        self._reckon()
        self._take(spec, self.spec)
        self._reckon()

    def on_start(self) -> None:
        if (crashed := self._jobs.crashed.pop(self.owner, None)) is not None:
            self._report(crashed, (self.owner, crashed[shape.ID], 1, root("restart")))
        elif (last := self._jobs.last_runs.get(self.spec.id)) is not None and last[-1]:
            self._jobs.last_runs.put(self.spec.id, (*last[:-1], False))
            if self._failure_tag is not None:
                self._failure_tag.follow(last[2] == FAILED, (self.owner, last[0], 1, root("restart")))
        if self._ledger.next_due() > self.clock.now():
            self._reckon()
        else:  # As a message, so that summing up the downtime of many jobs takes turns with everything else.
            self.mailbox.post(("wake", 0), urgent=True)

    def on_stop(self) -> None:
        self._jobs.timer.cancel(self.mailbox)
        if (run := self.run) is not None:
            self.cancel("the job had an internal error")
            self._end(run, run.progress.cancelled)

    def on_receive(self, message: Message) -> int | None:
        match message:
            case ("wake", set_back_s):
                self._reckon(set_back_s)
            case ("claimed", run_id, problem) if self.run is not None and self.run.cause[1] == run_id:
                self._act(self.run, problem)
            case ("cancel", run_id, reason) if self.run is not None and self.run.cause[1] == run_id:
                self.cancel(reason)
            case ("run", cause):
                self.plant.check_running()
                return self._begin(MANUAL, cause, None)
        return None

    def _reckon(self, set_back_s: float = 0) -> None:
        ledger, jobs = self._ledger, self._jobs
        if self.spec.enabled and not self.plant.stopping:
            missed, due = ledger.reckon(self.clock.now(), set_back_s, was_down=self._was_down)
            if missed is not None:
                self._miss(missed)
            if due is not None:
                self._begin(SCHEDULE, by_the_clock(self.spec), due)
            jobs.timer.set(self.mailbox, ledger.next_due())
        else:
            jobs.timer.cancel(self.mailbox)
        self._was_down = False
        # In the same commit as the records above, so that a crash keeps both or neither.
        if ledger.row != jobs.ledgers.get(self.spec.id):
            jobs.ledgers.put(self.spec.id, ledger.row)

    def _miss(self, missed: Tally) -> None:
        runs, cause = self.plant.runs, by_the_clock(self.spec)
        in_doubt = self._jobs.claims.doubt_about
        if (doubt := in_doubt(missed.first)) is not None:
            note = f"{doubt}, so runs may have been made at these times without a record."
        elif self._was_down:
            note = "The service was not running."
        else:
            note = f"The clock was set forward, or the service was held up for more than {LATE_S} s."
        packed = occasion(cause, missed.last, missedFrom=rfc3339(missed.first), missedCount=missed.number)
        runs.add(
            (self.owner, runs.next_id(), self.clock.now(), MISSED, 0.0, SCHEDULE, packed, (), {"note": note})
        )
        if self.spec.catch_up and not in_doubt(missed.last):
            self._begin(CATCH_UP, cause, missed.last)

    def _begin(self, trigger: str, parent: Cause, due: int | None) -> int:
        runs = self.plant.runs
        if self.run is not None:
            if trigger == MANUAL:  # Not folded, so that each says who asked.
                runs.end_skips(self.owner)
            reason = f"the job was still busy with its run {self.run.cause[1]}"
            skip_id: int = runs.skip(self.owner, trigger, occasion(parent, due), reason)[shape.ID]
            return skip_id
        run_id = runs.next_id()
        self.run = JobRun(self.plant, self.spec, run_id, Chain(trigger, self._steps), parent, due)
        self._keep_open(self.run)
        self._jobs.claims.confirm(self.mailbox, run_id)
        return run_id

    def _keep_open(self, run: JobRun) -> None:
        self.plant.runs.keep_open(record_of(run, None, None))

    def _act(self, run: JobRun, unstored: str | None) -> None:
        if unstored is not None:
            if run.chain.kind == CATCH_UP:
                # Otherwise it would be made again at every start until the disk is mended.
                return self._end(run, f"not caught up, because {unstored}", SKIPPED)
            run.progress.fields["note"] = f"It began without being stored: {unstored}."
            if run.chain.kind == SCHEDULE:
                self._jobs.claims.note_unstored()
        try:
            waiting = self._after_devices(run) if self.awaits_devices(run) else self._start_action(run)
        except Exception as raised:
            return self._end(run, error_of(raised, self.path))
        if waiting is None:
            return self._end(run, None)
        run.progress.on_wait = partial(self._keep_open, run)
        self._keep_open(run)
        run.work = asyncio.ensure_future(waiting)
        run.work.add_done_callback(partial(self._work_ended, run))

    def _start_action(self, run: JobRun) -> Awaitable[object] | None:
        run.started, run.began = self.clock.now(), self.clock.monotonic()
        return run.chain.steps(run)

    def awaits_devices(self, run: JobRun) -> bool:
        """Just after a start they are not connected yet, and after a power cut a PLC may still be booting."""
        if run.chain.kind == MANUAL or self.clock.monotonic() >= self._jobs.started_at + DEVICES_WAIT_S:
            return False
        return any(
            not device.online or (run.action.reads_tags and not device.has_reported)
            for device in run.action.devices(self.plant)
            if run.chain.kind == CATCH_UP or device.online is None
        )

    async def _after_devices(self, run: JobRun) -> None:
        while self.awaits_devices(run):
            await self.clock.sleep(DEVICES_LOOK_S)
        run.progress.check_cancelled()
        waiting = self._start_action(run)
        run.progress.between_steps()
        if waiting is not None:
            await waiting

    def cancel(self, reason: str) -> None:
        if (run := self.run) is None or run.progress.cancelled is not None:
            return
        run.progress.cancelled = reason
        if run.work is None:
            self._end(run, reason)
        else:
            cancel_soon([run.work])

    def _work_ended(self, run: JobRun, work: asyncio.Future[Any]) -> None:
        error = run.progress.cancelled or "cancelled" if work.cancelled() else None
        self._end(run, error or error_of(work.exception(), self.path))

    def _end(self, run: JobRun, error: str | None, outcome: int | None = None) -> None:
        if run is not self.run:
            return
        self.run = None
        if run.rare is not None:
            run.rare.on_wait = None
        record = record_of(run, self.clock.monotonic() - run.began, error)
        self.plant.runs.close(record if outcome is None else shape.amended(record, outcome))
        self.plant.runs.end_skips(self.owner)
        if outcome is None:
            self._report(record, run.cause)
        if run.over is not None:
            run.over.set()

    def _report(self, record: Record, cause: Cause) -> None:
        run_id, started, outcome = record[shape.ID : shape.DURATION]
        is_running = self.mailbox.state in ("running", "suspended")
        # A device that hears of it now may not have confirmed by the time that the service is gone.
        again = self.plant.stopping or not is_running
        error = shape.extra_of(record).get("error")
        self._jobs.last_runs.put(self.spec.id, (run_id, started, outcome, error, again))
        if self._failure_tag is not None and is_running:
            self._failure_tag.follow(outcome == FAILED, cause)
        if outcome == FAILED:
            self.plant.runs.announce_failure(record, cause)

    def describe(self) -> dict[str, Any]:
        """`nextRunAt` is the timer that is really set, and not what the schedule would give."""
        alarm = self._jobs.timer.alarms.get(self.mailbox)
        last = self._jobs.last_runs.get(self.spec.id)
        return {
            "nextRunAt": None if alarm is None else rfc3339(alarm),
            "overdue": self.spec.enabled and self.clock.now() > self._ledger.next_due() + OVERDUE_S,
            "running": self.run and self.run.cause[1],
            "lastRun": last
            and {
                "id": last[0],
                "startedAt": rfc3339(last[1]),
                "outcome": shape.OUTCOME_NAMES[last[2]],
                "error": last[3],
            },
        }
