"""`write`: one value to one tag, or several that are all checked before any is sent."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Self

from pydantic import ValidationInfo, model_validator

from tagwright.actors.expressions import compile_text, compile_value, is_template, lone_variable
from tagwright.actors.outage import Unconfirmed, Withheld
from tagwright.actors.plant.known import known
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import Text, Value, WaitingStepSpec
from tagwright.actors.tag_spec import as_typed
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope, perform
from tagwright.runtime.errors import BadField, Refusal

UNKNOWN = "the outcome is unknown: the run ended before the device had answered"


class WriteSpec(WaitingStepSpec):
    notes_itself: ClassVar[bool] = True

    kind: Literal["write"]
    path: Text | None = None
    value: Value = None
    values: dict[Text, Value] | None = None

    @model_validator(mode="before")
    @classmethod
    def _read_by_type(cls, data: Any, info: ValidationInfo) -> Any:
        def typed(path: Any, value: Any) -> Any:
            spec = known(info).specs["tags"].get(path) if isinstance(path, str) else None
            return as_typed(value, spec and spec.type)

        if isinstance(data, dict) and "value" in data:
            data = data | {"value": typed(data.get("path"), data["value"])}
        if isinstance(data, dict) and isinstance(values := data.get("values"), dict):
            data = data | {"values": {path: typed(path, value) for path, value in values.items()}}
        return data

    @model_validator(mode="after")
    def _check_targets(self, info: ValidationInfo) -> Self:
        if (self.path is None) == (not self.values):
            raise ValueError("give either path and value, or values")
        if self.path is not None:
            if "value" not in self.model_fields_set:
                raise BadField("this is required", "value")
            _check_target(self.path, self.value, info, ("path",), ("value",))
        for path, value in (self.values or {}).items():
            _check_target(path, value, info, ("values", path), ("values", path))
        return self

    def is_safe_to_repeat(self) -> bool:
        return False

    def compile(self, scope: Scope) -> Step:
        if self.path is not None and not is_template(self.path) and scope.trial is None:
            return _write_one(scope, self.path, self.value)
        given = {self.path: self.value} if self.path is not None else self.values or {}
        targets = [(compile_text(path), compile_value(value)) for path, value in given.items()]
        site = f"{scope.address} write"

        def write_all(run: Run) -> Awaitable[None] | None:
            run.trail.append(site)
            try:
                writes = [(path(run), value(run)) for path, value in targets]
            except Refusal as refusal:
                run.note_failure(scope.address, refusal)
                raise
            _check_all(scope, writes, run)
            return perform((partial(write_in_turn, scope, path, value) for path, value in writes), run)

        return write_all


def _check_target(
    path: str, value: Any, info: ValidationInfo, path_at: tuple[str, ...], value_at: tuple[str, ...]
) -> None:
    if is_template(path):
        return
    try:
        spec = known(info).use("tags", path)
    except ValueError as error:
        raise BadField(str(error), *path_at) from None
    try:
        if spec is not None and not (spec.writable and is_template(value)):
            spec.acceptor(bounds=False)(value)
    except Refusal as refusal:
        raise BadField(str(refusal), *(value_at if spec.writable else path_at)) from None


def _check_all(scope: Scope, writes: Sequence[tuple[str, Any]], run: Run) -> None:
    for path, value in writes if len(writes) > 1 else ():
        try:
            tag = scope.plant.tag(path)
            if scope.trial is None:
                tag.check_write(value, run.cause)
            else:
                tag.accept(value)  # A trial needs no device.
        except Withheld:
            pass
        except Refusal as refusal:
            _refused(run, scope.address, f" write {path}", value, refusal)


def _write_one(scope: Scope, path: str, given: Any) -> Step:
    site, mailbox = f"{scope.address} write {path}", scope.plant.tags[path].mailbox
    evaluate, name = compile_value(given), lone_variable(given)

    def write(run: Run) -> Awaitable[None] | None:
        try:
            if name is None or (value := run.variables.get(name)) is None:
                value = evaluate(run)
        except Refusal as refusal:
            run.trail.append(site)
            run.note_failure(scope.address, refusal)
            raise
        # A run that has neither waited nor looped began microseconds ago, and reading the clock is not free.
        at = run.started if run.rare is None else run.world.clock.now()
        try:
            waiting = mailbox.call(("write", value, run.cause, at))
        except Refusal as refusal:
            _refused(run, scope.address, site, value, refusal)
            return None
        if waiting is not None:
            return _confirmed(waiting, scope, run, site, value)
        run.trail.append((site, value))
        return None

    return write


def write_in_turn(scope: Scope, path: str, value: Any, run: Run) -> Awaitable[None] | None:
    """One of the writes of a step that makes several."""
    site = f" write {path}"
    try:
        if scope.trial is not None:
            scope.trial.write(path, value)
            run.trail.append((site, clipped(value), None))
        elif (waiting := scope.plant.write(path, value, run.cause)) is not None:
            return _confirmed(waiting, scope, run, site, value)
        else:
            run.trail.append((site, clipped(value)))
    except Refusal as refusal:
        _refused(run, scope.address, site, value, refusal)
    return None


def _refused(run: Run, address: str, site: str, value: Any, refusal: Refusal) -> None:
    run.trail.append((site, clipped(value), str(refusal)))
    if not isinstance(refusal, Withheld):
        run.note_failure(address, refusal)
        raise refusal


def _confirmed(waiting: Awaitable[None], scope: Scope, run: Run, site: str, value: Any) -> Awaitable[None]:
    # This entry is what a crash or a cancellation leaves behind, so it cannot wait for a task to start.
    run.trail.append(entry := [site, clipped(value), UNKNOWN])
    return _note_answer(waiting, scope, run, entry)


async def _note_answer(waiting: Awaitable[None], scope: Scope, run: Run, entry: list[Any]) -> None:
    try:
        await waiting
    except Refusal as refusal:
        entry[2] = str(refusal)
        run.note_failure(scope.address, refusal)
        raise
    except asyncio.CancelledError:
        if (tag := scope.plant.tags.get(entry[0].split(" ", 2)[2])) is not None and tag.device is not None:
            run.progress.trouble = Unconfirmed(UNKNOWN, tag.device)
        raise
    entry.pop()
