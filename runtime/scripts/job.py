"""One run of a script, as the service follows it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from tagwright.runtime.clock import Clock, Timer
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import pack
from tagwright.runtime.scripts.script import Caller, Limits, Outcome, Script

if TYPE_CHECKING:
    from tagwright.runtime.scripts.process import WorkerProcess

log = logging.getLogger(__name__)

TOO_LONG = "The script did not end within its limit of {:g} s"


class Job:
    """Only `cancel` is for the pool's users."""

    # Few jobs ever change these, so the class holds them.
    conversation: "Conversation | None" = None
    packed_trigger: bytes | None = None
    has_turn = False
    false_starts = 0

    def __init__(
        self,
        script: Script,
        variables: Mapping[str, Any] | None,
        trigger: Callable[[], Any] | None,
        caller: Caller | None,
        done: Callable[[Outcome], object],
        turn: Hashable,
    ) -> None:
        self.script = script
        self.variables = variables
        self.trigger = trigger
        self.caller = caller
        self.done: Callable[[Outcome], object] | None = done  # None once the job has ended
        self.turn = turn

    def cancel(self) -> None:
        """End the job without calling `done`."""
        self.done = None
        if self.conversation is not None:
            self.conversation.close()

    def end(self, outcome: Outcome) -> None:
        if (done := self.done) is not None:
            self.cancel()
            try:
                done(outcome)
            except Exception:
                log.exception("Internal error after a script ended")

    def fail(self, error: str, new_logs: tuple[str, ...] = ()) -> None:
        earlier_logs = self.conversation.logs if self.conversation else ()
        self.end(Outcome(error, logs=earlier_logs + new_logs))

    def passed_limit(self, limits: Limits, processed_s: float = 0.0, elapsed_s: float = 0.0) -> str | None:
        """The error for a time limit, given the time since the script last waited."""
        if self.conversation is not None:
            processed_s += self.conversation.processed_s
            elapsed_s += self.conversation.elapsed_s
        if processed_s >= limits.processing_s:
            return f"The script used more than its limit of {limits.processing_s:g} s of processing"
        return TOO_LONG.format(limits.total_s) if elapsed_s >= limits.total_s else None

    def can_move(self) -> bool:
        return self.conversation is None or self.conversation.observed is not None


class Conversation:
    """The calls of a script, their answers, and what another worker would need to take the script over."""

    def __init__(self, job: Job, clock: Clock, wake: Callable[[Job], None], all_open: set[Job]) -> None:
        self._job = job
        self._clock = clock
        self._wake = wake
        self._all_open = all_open
        all_open.add(job)
        self.home: WorkerProcess | None = None
        self.logs: tuple[str, ...] = ()
        self.processed_s = 0.0
        self.elapsed_s = 0.0
        self.observed: list[Any] | None = []  # None once there was too much to keep
        self._calls: list[asyncio.Future[Any]] = []
        self._handled: list[bytes] = []
        self._answers: list[bytes] = []
        self._sent_count = 0
        self._wait: tuple[Timer, float] | None = None

    def call(self, kind: str, *args: Any) -> None:
        call = asyncio.ensure_future(self._make_call(kind, args))
        call.add_done_callback(partial(self._answered, len(self._calls)))
        self._calls.append(call)

    def paused(self, home: "WorkerProcess", logs: tuple[str, ...], observed: tuple[Any, ...] | None) -> None:
        """The worker has used the answers that it was sent, and holds the script until there are more."""
        self.home, self.logs = home, logs
        home.residents.add(self._job)
        if observed is None or self.observed is None:
            self.observed, self._handled = None, []
        else:
            self.observed += observed
            self._handled += self._answers[: self._sent_count]
        del self._answers[: self._sent_count]

    def wait(self, limits: Limits) -> None:
        if self._answers:
            self._wake(self._job)
        else:
            left_s = limits.total_s - self.elapsed_s
            timer = self._clock.call_later(left_s, self._job.fail, TOO_LONG.format(limits.total_s))
            self._wait = timer, self._clock.monotonic()

    def past(self) -> tuple[Any, ...]:
        """What a worker needs to carry on: the new answers, and everything before them if it is a new one."""
        self._sent_count = len(self._answers)
        return self._answers, None if self.home else (self.observed, self._handled, len(self._calls))

    def leave_home(self) -> None:
        if self.home is not None:
            self.home.forget(self._job)
            self.home = None
            # The next worker spends that time over again.
            self.processed_s = 0.0

    def close(self) -> None:
        self._all_open.discard(self._job)
        self._stop_waiting()
        self.leave_home()
        for call in self._calls:
            if not call.done():
                # Not at once, so that a call made in the script's last moment still begins.
                call.get_loop().call_soon(call.cancel)

    async def _make_call(self, kind: str, args: tuple[Any, ...]) -> Any:
        caller = self._job.caller
        assert caller is not None
        method: Callable[..., Awaitable[Any]]
        method = caller.send_request if kind == "request" else caller.run_workflow
        return await method(*args)

    def _answered(self, number: int, call: asyncio.Future[Any]) -> None:
        try:
            answer = pack((number, None, call.result()))
        except Refusal as refusal:
            answer = pack((number, str(refusal), None))
        except asyncio.CancelledError:
            answer = pack((number, "The call was cancelled", None))
        except Exception:
            log.exception("Internal error in a script's call")
            answer = pack((number, "The call failed with an internal error", None))
        self._answers.append(answer)
        if self._wait is not None:
            self._stop_waiting()
            self._wake(self._job)

    def _stop_waiting(self) -> None:
        if self._wait is not None:
            timer, since = self._wait
            timer.cancel()
            self.elapsed_s += self._clock.monotonic() - since
            self._wait = None
