"""A run that has to wait: cancelling it, its `while`, and how it ends."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from tagwright.actors.outage import DeviceTrouble
from tagwright.actors.records import shape
from tagwright.actors.workflow.ending import error_of, joined, record_of
from tagwright.actors.workflow.obligation import carry_out, run_owed_by, with_obligation
from tagwright.actors.workflow.run import Cancelled, Run, Step
from tagwright.actors.workflow.scope import cancel_soon
from tagwright.runtime.errors import Unavailable
from tagwright.runtime.messages import Message
from tagwright.runtime.store import Record
from tagwright.runtime.topic import Listener, Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor

log = logging.getLogger(__name__)

STORE_WAIT_S = 1.0


class WaitingRun:
    """Its record is open from the start, so a crash leaves word of it.

    If a device keeps `finally` from finishing, the run is concluded as failed, so that people hear of it. The
    record stays open, as the obligation, and the workflow stays busy until an attempt gets through.
    """

    __slots__ = (
        "_began", "_concluded", "_error", "_guard", "_handled", "_over", "_work", "_workflow", "in_finally",
        "owed_because", "run", "run_id",
    )  # fmt: skip

    def __init__(self, workflow: "WorkflowActor", run: Run) -> None:
        self.run = run
        self.run_id: int = run.cause[1]
        self.owed_because: str | None = None
        self._workflow = workflow
        self._began = workflow.clock.monotonic() - max(0, workflow.clock.now() - run.started)
        self._error: str | None = None
        self._handled = True
        self.in_finally = False
        self._concluded: Record | None = None
        self._guard: tuple[Topic, Listener] | None = None
        self._over: asyncio.Future[None] | None = None

    def begin(self, steps: Awaitable[object] | None) -> None:
        """Without `steps`, none has been taken yet, because the obligation must be on disk first."""
        run, workflow = self.run, self._workflow
        run.progress.on_wait = self._on_wait
        if steps is None:
            run.progress.is_pausing = True
        self._await(steps or self._store_first())
        if run.ticket is not None:
            workflow.tickets[run.ticket].on_start(self.run_id)
        if (condition := run.chain.while_) is not None and (tag := workflow.plant.tags.get(condition.path)):
            self._guard = tag.updates, Listener(self._check_while)
            tag.updates.subscribe(self._guard[1])
            self._check_while(("update", tag.number(tag.sample)))  # Its own steps may have changed the tag.
        self._on_wait()

    @classmethod
    def owed(cls, workflow: "WorkflowActor", record: Record) -> "WaitingRun":
        """Take up the `finally` of a run from before a restart."""
        self = cls(workflow, run_owed_by(record, workflow))
        self._concluded, self.run.progress.on_wait = record, self._on_wait
        self._error = self.owed_because = shape.extra_of(record)["error"]
        self._begin_finally(self.run.chain.steps)
        return self

    def is_waiting(self) -> bool:
        """Whether it makes its workflow busy. It does not if only the bookkeeping is left."""
        return not (self._work.done() or self.run.progress.is_pausing)

    def over(self) -> asyncio.Future[None]:
        self._over = self._over or asyncio.get_running_loop().create_future()
        return self._over

    def busy_with(self) -> str:
        what = "the finally steps that are owed for" if self.owed_because else "its"
        return f"the workflow was busy with {what} run {self.run_id}"

    def cancel(self, reason: str, *, handled: bool = True) -> None:
        """Has no effect on `finally`."""
        progress = self.run.progress
        if not self.in_finally and progress.cancelled is None and not self._work.done():
            progress.cancelled, self._handled = reason, handled
            cancel_soon([self._work])

    def cut_off(self, reason: str, *, abandon: bool = False) -> None:
        """End the run now. Its `finally` stays owed, unless someone abandons it."""
        self.run.progress.cancelled, self._handled = reason, False
        cancel_soon([self._work])
        self._stop_guard()
        self._error = joined(self._error, reason)
        if abandon and self._concluded is not None:
            self._concluded = shape.amended(self._concluded, shape.FAILED, error=self._error)
        self._finish(owed=not abandon and (self.in_finally or self.run.chain.cleanup is not None))

    def _await(self, work: Awaitable[object]) -> None:
        # A step that gives a plain future costs no task.
        self._work = asyncio.ensure_future(work)
        self._work.add_done_callback(self._work_ended)

    async def _store_first(self) -> None:
        run = self.run
        try:
            await self._workflow.plant.store.commit(STORE_WAIT_S)
        except Unavailable as error:
            run.progress.fields["note"] = f"It began without being stored: {error}."
        await run.take(run.chain.steps)

    def _check_while(self, update: Message) -> None:
        condition = self.run.chain.while_
        if condition is not None and not condition.holds_for(update[1]):
            self._workflow.tell_self(("cancel", self.run_id, condition.lapsed()))

    def _stop_guard(self) -> None:
        if self._guard is not None:
            self._guard[0].unsubscribe(self._guard[1])
            self._guard = None

    def _work_ended(self, work: asyncio.Future[Any]) -> None:
        run = self.run
        self._stop_guard()
        raised = Cancelled(run.progress.cancelled or "cancelled") if work.cancelled() else work.exception()
        error = error_of(raised, self._workflow.path)
        if self._workflow.waiting is not self:
            return  # It was cut off.
        if not self.in_finally:
            self._error = error
            self._handled |= error is None  # It ended before a cancellation could reach it.
            if run.chain.cleanup is not None:
                return self._begin_finally(run.chain.cleanup.steps)
        elif error is not None:
            self._error = joined(self._error, f"finally: {error}")
            if self._concluded is not None:
                log.error("The finally steps owed for run %d have failed for good: %s", self.run_id, error)
                self._concluded = shape.amended(self._concluded, shape.FAILED, error=self._error)
        self._finish(owed=False)

    def _begin_finally(self, steps: Step) -> None:
        self.in_finally = True
        self.run.progress.cancelled, self.run.progress.is_pausing = None, True
        self.run.assign({"error": self._error})
        self._await(carry_out(self._workflow.plant, self.run, steps, self._held_up))
        self._on_wait()

    def _held_up(self, trouble: DeviceTrouble) -> None:
        self.owed_because = str(trouble)
        if self._concluded is None:
            self._error = joined(self._error, f"finally was held up: {trouble}")
            self._conclude()
        self._workflow.backlog.decide()

    def _record(self) -> Record:
        """As it stands, with the obligation if there is one."""
        run = self.run
        if self._concluded is not None:
            return (*self._concluded[: shape.TRAIL], run.trail, *self._concluded[shape.EXTRA :])
        return with_obligation(record_of(run, None, None), run)

    def _on_wait(self) -> None:
        workflow = self._workflow
        workflow.plant.runs.keep_open(self._record())
        if workflow.backlog.undecided and self.is_waiting():
            workflow.backlog.decide()

    def _conclude(self, *, owed: bool = True) -> None:
        workflow = self._workflow
        record = record_of(self.run, workflow.clock.monotonic() - self._began, self._error)
        self._concluded = with_obligation(record, self.run) if owed else record
        if owed:
            workflow.plant.runs.keep_open(self._record())
        else:
            workflow.plant.runs.close(record)
        workflow.conclude(self.run, self._concluded, handled=self._handled)

    def _finish(self, *, owed: bool) -> None:
        workflow, runs = self._workflow, self._workflow.plant.runs
        self.run.progress.on_wait = None
        if self._concluded is None:
            self._conclude(owed=owed)
        elif not owed:
            record = self._record()
            runs.close(shape.amended(record, record[shape.OUTCOME], **{"finally": None}))
        if owed:
            runs.owed.setdefault(workflow.path, []).append(self._record())
        if self._over is not None:
            self._over.set_result(None)
        workflow.run_is_over()
