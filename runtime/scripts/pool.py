"""Runs scripts in worker processes, and keeps a bad one from harming the others.

One worker normally does everything. When it stays on one script, it is left to that script, and all its
other work moves to another. That is safe because a script has no effect until its worker reports on it.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from tagwright.runtime.scripts.batch import Batch, read_tag
from tagwright.runtime.scripts.board import NOTHING
from tagwright.runtime.scripts.job import Conversation, Job
from tagwright.runtime.scripts.process import WorkerProcess
from tagwright.runtime.scripts.script import Caller, Limits, Outcome, Plant, Script
from tagwright.runtime.scripts.turns import Turns
from tagwright.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)

MAX_WORKERS = 4
WATCH_EVERY_S = 0.01
SLOW_AFTER_S = 0.04
START_TIMEOUT_S = 20.0
MAX_FALSE_STARTS = 3
SPARE_KEPT_S = 30.0

STOPPING = "The script was stopped because the service is stopping"


class ScriptPool:
    def __init__(
        self,
        supervisor: Supervisor,
        plant: Plant,
        limits: Limits = Limits(),  # noqa: B008  (it is frozen)
        time_zone: str | None = None,
    ) -> None:
        self.time_zone = time_zone  # of `Date`; once it is set, it may be changed to another
        self.workers: list[WorkerProcess] = []
        self._clock = supervisor.clock
        self._plant = plant
        self._limits = limits
        self._too_long = f"The script did not end within its limit of {limits.total_s:g} s"
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Job] = deque()
        self._set_apart: deque[Job] = deque()  # each needs a new worker to itself
        self._turns = Turns(self._enqueue)
        self._conversing: set[Job] = set()
        self._exits: set[asyncio.Future[None]] = set()
        self._work: asyncio.Future[None] | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._spare_timer: asyncio.TimerHandle | None = None
        self._dispatch_booked = False
        self._closed = False

    def submit(
        self,
        script: Script,
        variables: Mapping[str, Any],
        trigger: Callable[[], Any],
        caller: Caller,
        done: Callable[[Outcome], object],
        turn: Hashable = None,
    ) -> Job:
        """`done` is called once, and never before this returns."""
        job = Job(script, variables, trigger, caller, done, turn)
        if turn is None and self._dispatch_booked:
            self._queue.append(job)
        else:
            self._turns.request(job)
        return job

    async def check(self, script: Script) -> str | None:
        """The script's syntax error, if it has one. The script does not run."""
        checked: asyncio.Queue[Outcome] = asyncio.Queue()
        self._enqueue(Job(script, None, None, None, checked.put_nowait, None))
        return (await checked.get()).error

    async def close(self) -> None:
        """End the workers. Scripts that have not ended fail."""
        self._closed = True
        for worker in list(self.workers):
            self._dismiss(worker)
        for job in list(self._conversing):
            job.fail(STOPPING)
        self._dispatch()
        for timer in (self._watchdog, self._spare_timer):
            if timer is not None:
                timer.cancel()
        if self._exits:
            await asyncio.wait(self._exits, timeout=START_TIMEOUT_S)

    # Handing out work

    def _enqueue(self, job: Job, *, first: bool = False) -> None:
        queue = self._queue
        if job.conversation is not None and (home := job.conversation.home) is not None:
            if home.is_slow and job.can_move():
                job.conversation.leave_home()
            else:
                queue = home.answered
        if first:
            queue.appendleft(job)
        else:
            queue.append(job)
        self._book_dispatch()

    def _put_back(self, jobs: Iterable[Job | None]) -> None:
        for job in reversed(list(jobs)):
            if job is not None:
                self._enqueue(job, first=True)

    def _book_dispatch(self) -> None:
        if not self._dispatch_booked:
            self._dispatch_booked = True
            self._loop.call_soon(self._dispatch_and_rest)
        if self._work is None:
            self._work = self._loop.create_future()
            self._clock.hold(self._work)

    def _dispatch_and_rest(self) -> None:
        self._dispatch_booked = False
        self._dispatch()
        if self._work is not None and not self._dispatch_booked and not self._is_busy():
            self._work.set_result(None)
            self._work = None

    def _is_busy(self) -> bool:
        return any(worker.batch for worker in self.workers)

    def _dispatch(self) -> None:
        if self._closed:
            return self._fail_queued(STOPPING)
        try:
            if self._set_apart:
                self._dispatch_set_apart()
            main = self._main_worker() if self._queue else None
        except OSError as error:
            log.error("A script worker could not be started: %s", error)
            return self._fail_queued(f"No worker could be started for the script: {error}")
        for worker in self.workers:
            if not worker.batch and (worker is main or worker.answered):
                self._send(worker, worker.answered, self._queue if worker is main else deque())

    def _main_worker(self) -> WorkerProcess | None:
        for worker in self.workers:
            if not worker.is_slow:
                return worker
        if len(self.workers) == MAX_WORKERS:
            # Slow scripts may not have them all. The one that began last starts again later.
            worker = min(self.workers, key=lambda worker: worker.watched_s)
            job = worker.current()
            if job is not None and not job.can_move():
                return None
            self._dismiss(worker, set_apart=job)
        return self._start_worker()

    def _dispatch_set_apart(self) -> None:
        # Other runs of the same scripts would most likely cost the main worker again, one after another.
        slow_scripts = {job.script for job in self._set_apart}
        self._set_apart.extend(job for job in self._queue if job.script in slow_scripts)
        self._queue = deque(job for job in self._queue if job.script not in slow_scripts)
        while self._set_apart and sum(worker.is_slow for worker in self.workers) < MAX_WORKERS - 1:
            if self._set_apart[0].done is None:
                self._leave_out(self._set_apart.popleft(), None)
                continue
            if len(self.workers) == MAX_WORKERS:
                self._dismiss(next(worker for worker in reversed(self.workers) if not worker.is_slow))
            worker = self._start_worker()
            worker.only_job = self._set_apart.popleft()
            self._send(worker, deque([worker.only_job]))
            worker.is_slow = bool(worker.batch)

    def _send(self, worker: WorkerProcess, *queues: deque[Job]) -> None:
        batch = Batch(worker, self._limits)
        for queue in queues:
            batch.fill(queue, self._leave_out)
        if not batch.jobs:
            return
        if batch.jobs != [worker.only_job]:
            worker.only_job = None
        worker.batch, worker.sent_at = batch.jobs, self._clock.monotonic()
        worker.watched, worker.watched_s = NOTHING, 0.0
        worker.board.clear()
        # A worker can read the system's clock for itself.
        now = None if self._clock.now is time.time else self._clock.now()
        worker.send(batch.message(self._plant, now, self.time_zone))
        if self._watchdog is None:
            self._watchdog = self._loop.call_later(WATCH_EVERY_S, self._watch, self._loop.time())

    def _leave_out(self, job: Job, error: str | None) -> None:
        if error is not None:
            self._loop.call_soon(job.fail, error)
        self._turns.release(job)
        self._book_dispatch()

    def _fail_queued(self, error: str) -> None:
        for queue in (self._set_apart, self._queue):
            while queue:
                job = queue.popleft()
                job.fail(error)
                self._turns.release(job)

    # Taking reports

    def _on_message(self, worker: WorkerProcess, message: tuple[Any, ...]) -> None:
        if worker not in self.workers:
            return
        if message[0] == "read":
            worker.send(read_tag(self._plant, message[1]))
        else:
            self._on_report(worker, *message[1:])

    def _on_report(self, worker: WorkerProcess, outcomes: tuple[Any, ...], details: tuple[Any, ...]) -> None:
        if outcomes[-1] is None:
            return self._on_out_of_memory(worker)
        jobs, worker.batch, worker.is_slow = worker.batch, [], False
        self._put_back(jobs[len(outcomes) :])
        for index, paths, calls, pause in details:
            if (job := jobs[index]) is None:
                continue
            if paths:
                job.script.last_read = paths
            if job.done is None:
                worker.forget(job)
            elif calls or pause:
                self._converse(worker, job, Outcome(*outcomes[index]).logs, calls, pause)
                if pause:
                    jobs[index] = None
        self._dispatch()
        for job, fields in zip(jobs, outcomes, strict=False):
            if job is not None:
                job.end(tuple.__new__(Outcome, fields))
                if job.has_turn:
                    self._turns.release(job)
        self._book_dispatch()

    def _converse(
        self, worker: WorkerProcess, job: Job, logs: tuple[str, ...], calls: Any, pause: Any
    ) -> None:
        if job.conversation is None:
            job.conversation = Conversation(job, self._clock, self._turns.request, self._conversing)
        conversation = job.conversation
        for call in calls:
            conversation.call(*call)
        if pause is None:
            return
        used_s, observed = pause
        conversation.paused(worker, logs, observed)
        conversation.processed_s += used_s
        conversation.elapsed_s += min(used_s, self._clock.monotonic() - worker.sent_at)
        self._turns.release(job)
        if error := self._passed_limit(job, 0.0, 0.0):
            self._loop.call_soon(job.fail, error)
        else:
            conversation.wait(self._limits.total_s, self._too_long)

    def _on_out_of_memory(self, worker: WorkerProcess) -> None:
        job = worker.current()
        if job is not worker.only_job and job is not None and job.can_move():
            # The memory may be held by other scripts, so this one gets a try by itself.
            self._dismiss(worker, set_apart=job)
        else:
            megabytes = self._limits.memory_bytes / (1 << 20)
            self._dismiss(worker, error=f"The script used more than its limit of {megabytes:g} MiB of memory")

    # Supervising

    def _start_worker(self) -> WorkerProcess:
        worker = WorkerProcess(self._limits, self._on_message, self._on_exit)
        self.workers.append(worker)
        self._exits.add(worker.exited)
        worker.exited.add_done_callback(self._exits.discard)
        if len(self.workers) > 1 and self._spare_timer is None:
            self._spare_timer = self._loop.call_later(SPARE_KEPT_S, self._dismiss_spares)
        return worker

    def _dismiss_spares(self) -> None:
        for worker in [worker for worker in self.workers if not worker.is_slow][1:]:
            if not worker.batch and not worker.residents:
                self._dismiss(worker)
        any_left = len(self.workers) > 1
        self._spare_timer = self._loop.call_later(SPARE_KEPT_S, self._dismiss_spares) if any_left else None

    def _watch(self, last_look: float) -> None:
        now = self._loop.time()
        self._watchdog = self._loop.call_later(WATCH_EVERY_S, self._watch, now) if self._is_busy() else None
        for worker in [worker for worker in self.workers if worker.batch]:
            if (entry := worker.board.entry()) != worker.watched:
                worker.watched, worker.watched_s = entry, 0.0
                continue
            # While the service itself stood still, the script may have been waiting for a tag.
            worker.watched_s += min(now - last_look, SLOW_AFTER_S / 2)
            if entry == NOTHING:
                if worker.watched_s > START_TIMEOUT_S:
                    worker.kill()
            elif worker.watched_s >= SLOW_AFTER_S:
                self._on_slow(worker, entry)

    def _on_slow(self, worker: WorkerProcess, entry: int) -> None:
        job = worker.batch[entry]
        if job is None or job.done is None:
            return self._dismiss(worker)
        elapsed_s = min(worker.watched_s, self._clock.monotonic() - worker.sent_at)
        if error := self._passed_limit(job, worker.watched_s, elapsed_s):
            return self._dismiss(worker, error=error)
        if not worker.is_slow:
            worker.is_slow = True
            others = []
            for index, other in enumerate(worker.batch):
                if other is not None and other is not job and other.can_move():
                    worker.batch[index] = None
                    worker.forget(other)
                    others.append(other)
            answered, worker.answered = worker.answered, deque()
            self._put_back([*others, *answered])
            self._book_dispatch()

    def _passed_limit(self, job: Job, processed_s: float, elapsed_s: float) -> str | None:
        if job.conversation is not None:
            processed_s += job.conversation.processed_s
            elapsed_s += job.conversation.elapsed_s
        if processed_s >= self._limits.processing_s:
            return f"The script used more than its limit of {self._limits.processing_s:g} s of processing"
        return self._too_long if elapsed_s >= self._limits.total_s else None

    def _on_exit(self, worker: WorkerProcess, status: int) -> None:
        if worker not in self.workers:
            return
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        log.warning("A script worker %s", how)
        if worker.board.entry() == NOTHING:
            for job in filter(None, worker.batch):
                job.false_starts += 1
                if job.false_starts == MAX_FALSE_STARTS:
                    job.fail(f"No worker could be started for the script: the last one {how}")
        self._dismiss(worker, error=f"The script's worker {how}")

    def _dismiss(
        self, worker: WorkerProcess, *, error: str | None = None, set_apart: Job | None = None
    ) -> None:
        """End a worker. `error` fails the script that it was processing, and the others go on elsewhere."""
        self.workers.remove(worker)
        worker.kill()
        failed = worker.current() if error else None
        for job in list(worker.residents):
            assert job.conversation is not None
            job.conversation.leave_home()
            if job is not failed and not job.can_move():
                job.fail("The script lost its worker while it waited, and had read too much to be restored")
        if set_apart is not None:
            self._set_apart.append(set_apart)
        self._put_back(job for job in [*worker.batch, *worker.answered] if job is not set_apart)
        if failed is not None and error is not None:
            failed.fail(error, worker.board.logs(worker.batch.index(failed)))
        self._book_dispatch()
