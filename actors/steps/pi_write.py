"""`piWrite`: one value to a PI point or attribute. It is sent once, and audited like any device write."""

from collections.abc import Awaitable
from typing import Any, Literal, Self

from pydantic import ValidationInfo, model_validator

from tagwright.actors.expressions import compile_text, compile_value, is_template, shown
from tagwright.actors.outage import Outage, Unconfirmed, Withheld
from tagwright.actors.pi.connection import ConnectionName, check_connection, pi_driver
from tagwright.actors.pi.fields import PiPath, PiTime, pi_time
from tagwright.actors.records.shape import clipped
from tagwright.actors.steps.step import Value, WaitingStepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.drivers.pi.errors import Trouble
from tagwright.drivers.pi.spec import concrete_path
from tagwright.runtime.errors import BadField, OutcomeUnknown, Refusal
from tagwright.runtime.model import checked

UNANSWERED = "the outcome is unknown: the run ended before PI had answered"


def _sendable(value: Any) -> Any:
    """A digital state that was read from PI is written by its name."""
    if isinstance(value, dict) and value.keys() == {"name", "code", "isSystem"}:
        return value["name"]
    if value is None or isinstance(value, dict | tuple):
        raise Refusal(f"PI takes a number, text, true or false, or a digital state, not {shown(value)}")
    return value


class PiWriteSpec(WaitingStepSpec):
    kind: Literal["piWrite"]
    connection: ConnectionName = ""
    pi_path: PiPath
    value: Value
    timestamp: PiTime | None = None
    """By default the moment at which PI gets it."""
    update_option: Literal["Replace", "Insert", "NoReplace", "ReplaceOnly", "InsertNoCompression"] = "Replace"

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if (device := check_connection(self.connection, info)) is not None and not device.writable:
            raise BadField(self._not_writable(), "connection")
        if not is_template(self.value):
            checked(_sendable, self.value)
        return self

    def _not_writable(self) -> str:
        return f"piWrite needs writable: true on the connection {self.connection}"

    def is_safe_to_repeat(self) -> bool:
        return False

    def compile(self, scope: Scope) -> Step:
        plant, path, evaluate = scope.plant, compile_text(self.pi_path), compile_value(self.value)
        timestamp = compile_text(self.timestamp) if self.timestamp else None

        async def send(run: Run, pi_path: str, value: Any, time: str | None) -> None:
            device = plant.devices[self.connection]
            # The entry's third item is its error. This one is what a cancellation or a crash leaves behind.
            entry = [f" write {pi_path}", clipped(value), "the run ended before it was sent"]
            run.trail.append(entry)
            try:
                device.check_write(run.cause)
                driver = await pi_driver(device)
                if not driver.spec.writable:
                    raise Refusal(self._not_writable())
                async with driver.archive.stream(pi_path) as web_id:
                    entry[2] = UNANSWERED
                    await driver.archive.write(web_id, value, time, self.update_option)
                entry.pop()
            except Refusal as refusal:
                entry[2] = str(refusal)
                # As a device's trouble, so that a `finally` stays owed until PI is back.
                if isinstance(refusal, Trouble | OutcomeUnknown):
                    raise (Outage if isinstance(refusal, Trouble) else Unconfirmed)(
                        entry[2], device
                    ) from None
                if not isinstance(refusal, Withheld):
                    raise
            finally:
                error = entry[2] if len(entry) > 2 else None
                plant.audit.note(
                    run.cause, "pi.write", pi_path, value=value, device=self.connection, error=error
                )

        def write(run: Run) -> Awaitable[None] | None:
            pi_path, value = concrete_path(path(run)), _sendable(evaluate(run))
            time = pi_time(timestamp(run), plant.zone) if timestamp else None
            if scope.trial is None:
                return send(run, pi_path, value, time)
            run.trail.append((f" write {pi_path}", clipped(value), None))
            return None

        return write
