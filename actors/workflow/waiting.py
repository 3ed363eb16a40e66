"""A run that has to wait: cancelling it, its `while`, and its `finally` as a stored obligation."""

import asyncio
import logging
from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from tagwright.actors.causes import root
from tagwright.actors.plant.known import Known
from tagwright.actors.records import shape
from tagwright.actors.workflow.chain import Chain, Chains
from tagwright.actors.workflow.ending import error_of, record_of
from tagwright.actors.workflow.run import Cancelled, Run, Step
from tagwright.actors.workflow.scope import Scope, cancel_soon
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.messages import EMPTY, Message, thaw
from tagwright.runtime.store import Record
from tagwright.runtime.topic import Listener, Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor

log = logging.getLogger(__name__)

STORE_WAIT_S = 1.0
FIRST_RETRY_S, MAX_RETRY_S = 0.5, 30.0


class WaitingRun:
    """Its record is open from the start, so a crash leaves word of it.

    If a device keeps `finally` from finishing, the run is concluded as failed, so that people hear of it. The
    record stays open, as the obligation, and the workflow stays busy until an attempt gets through.
    """

    __slots__ = (
        "_began", "_concluded", "_error", "_guard", "_handled", "_in_finally", "_over", "_work", "_workflow",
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
        self._in_finally = False
        self._concluded: Record | None = None
        self._guard: tuple[Topic, Listener] | None = None
        self._over: asyncio.Future[None] | None = None

    def begin(self, steps: Awaitable[object] | None) -> None:
        """Without `steps`, none has been taken yet, because the obligation must be on disk first."""
        run, workflow = self.run, self._workflow
        run.progress.on_wait = self._store
        self._store()
        if run.ticket is not None:
            workflow.tickets[run.ticket].on_start(self.run_id)
        if (condition := run.chain.while_) is not None:
            self._guard = workflow.plant.tags[condition.path].updates, Listener(self._check_while)
            self._guard[0].subscribe(self._guard[1])
        self._await(steps or self._store_first())

    @classmethod
    def owed(cls, workflow: "WorkflowActor", record: Record) -> "WaitingRun":
        """Take up the `finally` of a run from before a restart."""
        run, extra = Run(workflow.plant), shape.extra_of(record)
        run.variables = extra["finally"]["variables"]
        parent = shape.input_of(record).get("cause") or root("restart")
        run.event = (shape.input_of(record).get("input") or EMPTY, parent, record[shape.INPUT])
        run.cause = (workflow.path, record[shape.ID], parent[2] + 1, parent)
        run.started, run.trail, run.ticket = record[shape.STARTED], list(record[shape.TRAIL]), None
        steps = partial(_stored_steps, workflow, extra["finally"]["definition"])
        run.chain = Chain(record[shape.TRIGGER], steps)
        self = cls(workflow, run)
        self._concluded, self._error, self.owed_because = record, extra["error"], extra["error"]
        self._begin_finally(steps)
        return self

    def is_over(self) -> bool:
        """True already when its last step is done and only the bookkeeping is left."""
        return self._work.done() and (self._in_finally or self.run.chain.cleanup is None)

    def over(self) -> asyncio.Future[None]:
        self._over = self._over or asyncio.get_running_loop().create_future()
        return self._over

    def busy_with(self) -> str:
        what = "the finally steps that are owed for" if self.owed_because else "its"
        return f"the workflow was busy with {what} run {self.run_id}"

    def cancel(self, reason: str, *, handled: bool = True) -> None:
        """Has no effect on `finally`."""
        progress = self.run.progress
        if not self._in_finally and progress.cancelled is None and not self._work.done():
            progress.cancelled, self._handled = reason, handled
            cancel_soon([self._work])

    def cut_off(self, reason: str, *, abandon: bool = False) -> None:
        """End the run now. Its `finally` stays owed, unless someone abandons it."""
        self.run.progress.cancelled, self._handled = reason, False
        self._work.remove_done_callback(self._work_ended)
        self._work.add_done_callback(lambda work: work.cancelled() or work.exception())
        cancel_soon([self._work])
        self._stop_guard()
        self._error = f"{self._error}; {reason}" if self._error else reason
        if abandon and self._concluded is not None:
            self._concluded = shape.amended(self._concluded, shape.FAILED, error=self._error)
        self._finish(owed=not abandon and (self._in_finally or self.run.chain.cleanup is not None))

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
        run.progress.between_steps()
        if (waiting := run.chain.steps(run)) is not None:
            await waiting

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
        if not self._in_finally:
            self._error = error
            if run.chain.cleanup is not None:
                return self._begin_finally(run.chain.cleanup.steps)
        elif error is not None:
            self._error = f"{self._error}; finally: {error}" if self._error else f"finally: {error}"
            if self._concluded is not None:
                log.error("The finally steps owed for run %d have failed for good: %s", self.run_id, error)
                self._concluded = shape.amended(self._concluded, shape.FAILED, error=self._error)
        self._finish(owed=False)

    def _begin_finally(self, steps: Step) -> None:
        self._in_finally = True
        self.run.progress.cancelled = None
        self.run.assign({"error": self._error})
        self._await(self._carry_out(steps))

    async def _carry_out(self, steps: Step) -> None:
        run, clock = self.run, self._workflow.clock
        first_entry, retry_s = len(run.trail), FIRST_RETRY_S
        while True:
            run.progress.between_steps()
            run.progress.trouble = None
            try:
                if (waiting := steps(run)) is not None:
                    await waiting
            except Refusal:
                if run.progress.trouble is None:
                    raise
            if (trouble := run.progress.trouble) is None:
                return
            self.owed_because = str(trouble)
            if self._concluded is None:
                owed = f"finally is owed: {trouble}"
                self._error = f"{self._error}; {owed}" if self._error else owed
                self._conclude()
            if trouble.device.online:
                await clock.sleep(retry_s)
                retry_s = min(retry_s * 2, MAX_RETRY_S)
            await trouble.device.until_online()
            del run.trail[first_entry:]  # Only the last attempt is kept, however long the outage.

    def _record(self) -> Record:
        """As it stands, with the obligation if there is one."""
        run = self.run
        if self._concluded is not None:
            return (*self._concluded[: shape.TRAIL], run.trail, *self._concluded[shape.EXTRA :])
        return self._with_obligation(record_of(run, None, None))

    def _with_obligation(self, record: Record) -> Record:
        run = self.run
        if run.chain.cleanup is None:
            return record
        variables = {name: shape.clipped(value) for name, value in run.variables.items()}
        obligation = {"definition": run.chain.cleanup.definition, "variables": variables}
        return shape.amended(record, record[shape.OUTCOME], **{"finally": obligation})

    def _store(self) -> None:
        self._workflow.plant.runs.keep_open(self._record())

    def _conclude(self, *, owed: bool = True) -> None:
        workflow = self._workflow
        record = record_of(self.run, workflow.clock.monotonic() - self._began, self._error)
        self._concluded = self._with_obligation(record) if owed else record
        if owed:
            self._store()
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


def _stored_steps(workflow: "WorkflowActor", definition: Any, run: Run) -> Awaitable[object] | None:
    draft = thaw(definition) | {"enabled": False, "id": "owed"}
    try:
        spec = WorkflowSpec.model_validate(draft, context=Known(workflow.plant.specs))
    except ValidationError as error:
        raise Refusal(f"its steps no longer fit the plant: {error.errors()[0]['msg']}") from None
    cleanup = Chains(spec, Scope(workflow.plant, workflow)).cleanup
    return cleanup.steps(run) if cleanup else None
