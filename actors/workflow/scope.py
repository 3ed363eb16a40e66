"""Compiling steps to closures: their order, and what every step has (`onError`, `timeoutMs`, `retry`)."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tagwright.actors.workflow.run import Aborted, Run, Step
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import OutcomeUnknown, Refusal

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.steps.step import Retry, StepSpec
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.trial import Trial


@dataclass(frozen=True, slots=True)
class Scope:
    """Where a step stands. In a trial there is no `workflow`, and the step must do nothing outside."""

    plant: "Plant"
    workflow: "WorkflowActor | None"
    trial: "Trial | None" = None
    on_error: str = "stop"
    address: str = ""

    def steps(self, specs: "Sequence[StepSpec]", field: str) -> Step:
        """Compile the list that is in `field` of this step or workflow."""
        base = f"{self.address}.{field}" if self.address else field
        return sequence([replace(self, address=f"{base}[{at}]")._step(spec) for at, spec in enumerate(specs)])

    def _step(self, spec: "StepSpec") -> Step:
        step = spec.compile(self)
        if not spec.notes_itself:
            step = _noted(step, self.address, f"{self.address} {spec.kind}")
        if (timeout_ms := spec.deadline_ms()) is not None:
            step = _timed(step, self.address, self.plant.clock, timeout_ms, spec.is_safe_to_repeat())
        if (retry := spec.retries()) is not None and self.trial is None:
            step = _retried(step, self.plant.clock, retry)
        if spec.on_error == "stop":
            return _on_failure(step, _abort)  # or a step around this one might forgive it
        return forgiven(step) if (spec.on_error or self.on_error) == "continue" else step


def _nothing(_run: Run) -> None:
    return None


def sequence(steps: Sequence[Step]) -> Step:
    if len(steps) <= 1:
        return steps[0] if steps else _nothing
    return lambda run: perform(iter(steps), run)


def perform(steps: Iterator[Step], run: Run) -> Awaitable[None] | None:
    """Take steps until one has to wait. Only then does the rest become a coroutine."""
    for step in steps:
        if (waiting := step(run)) is not None:
            return _resume(waiting, steps, run)
    return None


async def _resume(waiting: Awaitable[object], steps: Iterator[Step], run: Run) -> None:
    await waiting
    for step in steps:
        await run.take(step)


def _noted(step: Step, address: str, site: str) -> Step:
    async def watched(waiting: Awaitable[object], run: Run) -> None:
        try:
            await waiting
        except Refusal as refusal:
            run.note_failure(address, refusal)
            raise

    def noted(run: Run) -> Awaitable[None] | None:
        run.trail.append(site)
        try:
            waiting = step(run)
        except Refusal as refusal:
            run.note_failure(address, refusal)
            raise
        return None if waiting is None else watched(waiting, run)

    return noted


def _timed(step: Step, address: str, clock: Clock, timeout_ms: int, safe_to_repeat: bool) -> Step:
    async def within(waiting: Awaitable[object], run: Run) -> None:
        try:
            async with clock.timeout(timeout_ms / 1000):
                await waiting
        except TimeoutError:
            message = f"the step timed out after {timeout_ms} ms"
            error = (
                Refusal(message) if safe_to_repeat else OutcomeUnknown(f"{message}: its outcome is unknown")
            )
            run.note_failure(address, error)
            raise error from None

    return lambda run: None if (waiting := step(run)) is None else within(waiting, run)


def _retried(step: Step, clock: Clock, retry: "Retry") -> Step:
    async def again(first: Awaitable[object] | Refusal, run: Run, trouble: Any) -> None:
        for tries_left in range(retry.times, -1, -1):
            try:
                if tries_left == retry.times:
                    if isinstance(first, Refusal):
                        raise first
                    await first
                elif (waiting := step(run)) is not None:
                    await waiting
            except Refusal as refusal:
                if not tries_left or isinstance(refusal, OutcomeUnknown | Aborted):
                    raise
                await clock.sleep(retry.delay_ms / 1000)
                run.progress.between_steps()
            else:
                run.progress.trouble = trouble
                return

    def retried(run: Run) -> Awaitable[None] | None:
        trouble = run.rare and run.rare.trouble
        try:
            waiting = step(run)
        except Refusal as refusal:
            return again(refusal, run, trouble)
        return None if waiting is None else again(waiting, run, trouble)

    return retried


def forgiven(step: Step) -> Step:
    """The run goes on if the step fails. Its trail has the failure."""
    return _on_failure(step, lambda _: None)


def _abort(refusal: Refusal) -> None:
    raise Aborted(str(refusal))


def _on_failure(step: Step, handle: Callable[[Refusal], None]) -> Step:
    async def watched(waiting: Awaitable[object]) -> None:
        try:
            await waiting
        except Aborted:
            raise
        except Refusal as refusal:
            handle(refusal)

    def handled(run: Run) -> Awaitable[None] | None:
        try:
            waiting = step(run)
        except Aborted:
            raise
        except Refusal as refusal:
            handle(refusal)
            return None
        return None if waiting is None else watched(waiting)

    return handled


def cancel_soon(works: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel tasks once they have begun. One that never begins could not clean up what its step started."""
    for work in works:
        work.get_loop().call_soon(work.cancel)
