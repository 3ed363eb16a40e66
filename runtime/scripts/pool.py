"""Runs scripts in worker processes: queues them, hands them out in batches and takes the reports."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from tagwright.runtime.scripts.batch import MAX_JOBS, Batch, read_tag
from tagwright.runtime.scripts.crew import Crew
from tagwright.runtime.scripts.job import Conversation, Job
from tagwright.runtime.scripts.process import WorkerProcess
from tagwright.runtime.scripts.script import Caller, Limits, Outcome, Plant, Script
from tagwright.runtime.scripts.turns import Turns, too_early
from tagwright.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)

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
        self._crew = Crew(supervisor.clock, limits, self._on_message, self._put_back)
        self.workers = self._crew.workers
        self._clock = supervisor.clock
        self._plant = plant
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Job] = deque()
        self._held_back: deque[Job] = deque()
        self._turns = Turns(self._enqueue)
        self._conversing: set[Job] = set()
        self._work: asyncio.Future[None] | None = None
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

    def count_waiting(self) -> int:
        """The scripts that no worker has been given yet."""
        return (
            len(self._queue) + len(self._held_back) + len(self._crew.set_apart) + self._turns.count_waiting()
        )

    async def close(self) -> None:
        """End the workers. Scripts that have not ended fail."""
        self._closed = True
        self._crew.dismiss_all()
        for job in list(self._conversing):
            job.fail(STOPPING)
        self._dispatch()
        await self._crew.wait_for_exits()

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
            if job is not None and not self._turns.give_back(job):
                self._enqueue(job, first=True)
        self._book_dispatch()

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
        if self._work is not None and not self._dispatch_booked and not self._crew.is_busy():
            self._work.set_result(None)
            self._work = None

    def _dispatch(self) -> None:
        if self._closed:
            return self._fail_queued(STOPPING)
        try:
            if self._crew.set_apart:
                self._dispatch_set_apart()
            main = self._crew.main_worker() if self._queue else None
        except OSError as error:
            log.error("A script worker could not be started: %s", error)
            return self._fail_queued(f"No worker could be started for the script: {error}")
        for worker in self.workers:
            if not worker.batch and (worker is main or worker.answered):
                self._send(worker, worker.answered, self._queue if worker is main else deque())

    def _dispatch_set_apart(self) -> None:
        while self._crew.set_apart and self._crew.has_room_for_slow():
            if self._crew.set_apart[0].done is None:
                self._leave_out(self._crew.set_apart.popleft(), None)
                continue
            worker = self._crew.start_apart(self._crew.set_apart[0])
            self._send(worker, deque([self._crew.set_apart.popleft()]))
            worker.is_slow = bool(worker.batch)
        # Other runs of the scripts that are left would most likely cost the main worker again, one by one.
        if slow_scripts := {job.script for job in self._crew.set_apart}:
            self._held_back.extend(job for job in self._queue if job.script in slow_scripts)
            self._queue = deque(job for job in self._queue if job.script not in slow_scripts)
        else:
            self._queue += self._held_back
            self._held_back.clear()

    def _send(self, worker: WorkerProcess, *queues: deque[Job]) -> None:
        batch = Batch(worker, self._limits)
        for queue in queues:
            batch.fill(queue, self._leave_out)
        if self._turns and worker.only_job not in batch.jobs:
            for job in [job for job in batch.jobs if job is not None and job.has_turn]:
                companions = deque(self._turns.companions(job, MAX_JOBS))
                batch.fill(companions, self._leave_out)
                self._put_back(companions)
        if batch.jobs:
            # A worker can read the system's clock for itself.
            now = None if self._clock.now is time.time else self._clock.now()
            worker.give(batch.jobs, batch.message(self._plant, now, self.time_zone), self._clock.monotonic())
            self._crew.keep_watch()

    def _leave_out(self, job: Job, error: str | None) -> None:
        if error is not None:
            self._loop.call_soon(job.fail, error)
        self._turns.release(job)
        self._book_dispatch()

    def _fail_queued(self, error: str) -> None:
        for queue in (self._crew.set_apart, self._held_back, self._queue):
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
            return self._crew.on_out_of_memory(worker)
        jobs, worker.batch, worker.is_slow = worker.batch, [], False
        self._put_back(jobs[len(outcomes) :])
        for index in reversed(too_early(jobs, outcomes, details) if self._turns else ()):
            job, jobs[index] = jobs[index], None
            assert job is not None
            worker.forget(job)
            self._turns.give_back(job)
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
        if error := job.passed_limit(self._limits):
            self._loop.call_soon(job.fail, error)
        else:
            conversation.wait(self._limits)
