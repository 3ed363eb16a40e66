"""Starts, watches and ends worker processes, so that a bad script harms no other.

One worker normally does everything. When it stays on one script, it is left to that script, and all its
other work moves to another. That is safe because a script has no effect until its worker reports on it.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from tagwright.runtime.clock import Clock
from tagwright.runtime.scripts.board import NOTHING
from tagwright.runtime.scripts.job import Job
from tagwright.runtime.scripts.process import WorkerProcess
from tagwright.runtime.scripts.script import Limits

log = logging.getLogger(__name__)

MAX_WORKERS = 4
WATCH_EVERY_S = 0.01
SLOW_AFTER_S = 0.04
START_TIMEOUT_S = 10.0
EXIT_TIMEOUT_S = 5.0
MAX_FALSE_STARTS = 3
SPARE_KEPT_S = 30.0


class Crew:
    """`put_back` gets the jobs that need another worker, whenever one turns slow or is gone."""

    def __init__(
        self,
        clock: Clock,
        limits: Limits,
        on_message: Callable[[WorkerProcess, tuple[Any, ...]], None],
        put_back: Callable[[Iterable[Job | None]], None],
    ) -> None:
        self.workers: list[WorkerProcess] = []
        self.set_apart: deque[Job] = deque()  # each needs a new worker to itself
        self._clock = clock
        self._limits = limits
        self._on_message = on_message
        self._put_back = put_back
        self._loop = asyncio.get_running_loop()
        self._exits: set[asyncio.Future[None]] = set()
        self._watchdog: asyncio.TimerHandle | None = None
        self._spare_timer: asyncio.TimerHandle | None = None

    def main_worker(self) -> WorkerProcess | None:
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

    def start_apart(self, job: Job) -> WorkerProcess:
        """A new worker for this job alone. There must be room for one more slow script."""
        if len(self.workers) == MAX_WORKERS:
            self._dismiss(next(worker for worker in reversed(self.workers) if not worker.is_slow))
        worker = self._start_worker()
        worker.only_job = job
        return worker

    def has_room_for_slow(self) -> bool:
        return sum(worker.is_slow for worker in self.workers) < MAX_WORKERS - 1

    def is_busy(self) -> bool:
        return any(worker.batch for worker in self.workers)

    def keep_watch(self) -> None:
        if self._watchdog is None:
            self._watchdog = self._loop.call_later(WATCH_EVERY_S, self._watch, self._loop.time())

    def dismiss_all(self) -> None:
        for worker in list(self.workers):
            self._dismiss(worker)
        for timer in (self._watchdog, self._spare_timer):
            if timer is not None:
                timer.cancel()

    async def wait_for_exits(self) -> None:
        if self._exits:
            await asyncio.wait(self._exits, timeout=EXIT_TIMEOUT_S)

    def on_out_of_memory(self, worker: WorkerProcess) -> None:
        job = worker.current()
        if job is not worker.only_job and job is not None and job.can_move():
            # The memory may be held by other scripts, so this one gets a try by itself.
            self._dismiss(worker, set_apart=job)
        else:
            megabytes = self._limits.memory_bytes / (1 << 20)
            self._dismiss(worker, error=f"The script used more than its limit of {megabytes:g} MiB of memory")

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
        self._watchdog = self._loop.call_later(WATCH_EVERY_S, self._watch, now) if self.is_busy() else None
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
        if error := job.passed_limit(self._limits, worker.watched_s, elapsed_s):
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
            self.set_apart.append(set_apart)
        self._put_back(job for job in [*worker.batch, *worker.answered] if job is not set_apart)
        if failed is not None and error is not None:
            failed.fail(error, worker.board.logs(worker.batch.index(failed)))
