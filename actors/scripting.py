"""Scripts inside runs: what they can see of the plant, and carrying out what they noted."""

import asyncio
from collections.abc import Awaitable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tagwright.actors.exchanges import request_in_run, run_workflow_in_run, send_in_run, send_to_peer_in_run
from tagwright.actors.outage import DeviceTrouble
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.write import write_in_turn
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope, cancel_soon, perform
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Refusal
from tagwright.runtime.scripts.job import Job
from tagwright.runtime.scripts.pool import ScriptPool
from tagwright.runtime.scripts.script import Outcome, Script


class _Tags:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant

    def tag_info(self, path: str) -> tuple[Any, str, str, str | None]:
        value, quality, timestamp, _, reason = self._plant.tag(path).sample
        return value, quality, rfc3339(timestamp), reason


def _make_pool(plant: Plant) -> ScriptPool:
    pool = ScriptPool(plant.supervisor, _Tags(plant), time_zone=plant.zone.key)
    plant.on_close.push_async_callback(pool.close)
    plant.settings_changed.append(lambda: setattr(pool, "time_zone", plant.zone.key))
    return pool


def script_pool(plant: Plant) -> ScriptPool:
    return plant.service(_make_pool)


def script_step(scope: Scope, source: str, name: str | None = None, turn: Hashable = None) -> Step:
    """Scripts that share a `turn` are processed one at a time. The result goes into the variable `name`."""
    script, submit, site = Script(source), script_pool(scope.plant).submit, f"{scope.address} script"

    def run_script(run: Run) -> "_ScriptRun":
        run.trail.append(site)
        running = _ScriptRun()
        running.scope, running.run, running.name, running.notes = scope, run, name, None
        running.job = submit(script, run.variables, run.trigger, running, running.take, turn)
        return running

    return run_script


class _ScriptRun(asyncio.Future[None]):
    """A future and not a coroutine, so that a run whose last step is a script needs no task."""

    __slots__ = ("job", "name", "notes", "run", "scope")
    scope: Scope
    run: Run
    name: str | None
    job: Job | None
    notes: asyncio.Future[None] | None

    def cancel(self, msg: Any = None) -> bool:
        if self.notes is not None:
            cancel_soon([self.notes])  # This ends when they have, with their last write in the trail.
            return True
        if self.job is not None:
            self.job.cancel()
        return super().cancel(msg)

    def take(self, outcome: Outcome) -> None:
        run, job, self.job = self.run, self.job, None
        error, value, logs, notes = outcome
        if logs:
            run.trail += [(" log", line) for line in logs]
        try:
            run.progress.check_cancelled()
            if error is not None:
                run.note_failure(self.scope.address, refusal := self._refusal(error, job))
                raise refusal
            if value is not None and not run.progress.replied:
                run.progress.fields["value"] = clipped(value)
            if value is not None or self.name is not None:
                run.keep(self.scope.address, self.name, value)
            waiting = self._carry_out(iter(notes))
        except Exception as failure:
            return self.set_exception(failure)
        if waiting is None:
            return self.set_result(None)
        self.notes = asyncio.ensure_future(waiting)
        self.notes.add_done_callback(self._end_with)

    def _refusal(self, error: str, job: Job | None) -> Refusal:
        """If it read a tag of a device that was away, a `finally` must try again when that returns."""
        for path in job.script.last_read if job else ():
            device = tag.device if (tag := self.scope.plant.tags.get(path)) else None
            if device is not None and (not device.online or device in self.run.progress.away):
                return DeviceTrouble(error, device)
        return Refusal(error)

    def _end_with(self, notes: asyncio.Future[None]) -> None:
        if notes.cancelled():
            super().cancel()
        elif (error := notes.exception()) is not None:
            self.set_exception(error)
        else:
            self.set_result(None)

    def _carry_out(self, notes: Iterator[Any]) -> Awaitable[None] | None:
        try:
            waiting = perform(map(self._step_for, notes), self.run)
        except Refusal:
            self._abandon(notes)
            raise
        return None if waiting is None else self._carry_on(waiting, notes)

    async def _carry_on(self, waiting: Awaitable[None], notes: Iterator[Any]) -> None:
        try:
            await waiting
        finally:
            self._abandon(notes)

    def _abandon(self, notes: Iterator[Any]) -> None:
        why = "not tried, because an earlier write or message had failed"
        self.run.trail += [
            (f" write {note[1]}", clipped(note[2]), why) for note in notes if note[0] == "write"
        ]

    def _step_for(self, note: Any) -> Step:
        if note[0] == "write":
            return partial(write_in_turn, self.scope, note[1], note[2])
        return partial(self._send, *note[1:])

    def _send(self, name: str, payload: Any, options: Any, run: Run) -> Awaitable[None] | None:
        if options:
            return self._send_with_options(name, payload, options, run)
        with self._noting_failure():
            send_in_run(self.scope, run, name, payload)
        return None

    async def _send_with_options(self, name: str, payload: Any, options: Any, run: Run) -> None:
        with self._noting_failure():
            to, timeout_ms = _read_options(options)
            if to is None:
                raise Refusal('there is no option "timeoutMs" for a message that stays on this appliance')
            await send_to_peer_in_run(self.scope, run, to, name, payload, timeout_ms, wait=False)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.run.note_failure(self.scope.address, refusal)
            raise

    async def send_request(self, name: str, payload: Any, options: Any) -> Any:
        to, timeout_ms = _read_options(options)
        if to is not None:
            return await send_to_peer_in_run(self.scope, self.run, to, name, payload, timeout_ms, wait=True)
        return await request_in_run(self.scope, self.run, name, payload, timeout_ms)

    async def run_workflow(self, name: str, parameters: Any) -> Any:
        waiting = run_workflow_in_run(self.scope, self.run, name, parameters)
        return waiting and await waiting


def _read_options(options: Any) -> tuple[str | None, float | None]:
    for name in options.keys() - {"to", "timeoutMs"}:
        raise Refusal(f'there is no option "{name}" for this message')
    to, timeout_ms = options.get("to"), options.get("timeoutMs")
    if "to" in options and not isinstance(to, str):
        raise Refusal("to must be the name of a paired appliance")
    if timeout_ms is not None and (type(timeout_ms) not in (int, float) or timeout_ms <= 0):
        raise Refusal("timeoutMs must be a number above 0")
    return to, timeout_ms
