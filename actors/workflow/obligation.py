"""`finally` as an obligation: its stored form, and trying it until its devices let it through."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from tagwright.actors.causes import root
from tagwright.actors.outage import DeviceTrouble
from tagwright.actors.plant.known import Known
from tagwright.actors.records import shape
from tagwright.actors.workflow.chain import Chain, Chains
from tagwright.actors.workflow.run import Run, Step, Stopped
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import EMPTY, thaw
from tagwright.runtime.store import Record

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.workflow.actor import WorkflowActor

FIRST_RETRY_S, MAX_RETRY_S = 0.5, 30.0


def with_obligation(record: Record, run: Run) -> Record:
    if run.chain.cleanup is None:
        return record
    variables = {name: shape.clipped(value) for name, value in run.variables.items()}
    obligation = {"definition": run.chain.cleanup.definition, "variables": variables}
    return shape.amended(record, record[shape.OUTCOME], **{"finally": obligation})


def run_owed_by(record: Record, workflow: "WorkflowActor") -> Run:
    """The run of a record from before a restart. Its chain is its `finally`, as that was defined then."""
    run, given, owed = Run(workflow.plant), shape.input_of(record), shape.extra_of(record)["finally"]
    parent, variables = given.get("cause") or root("restart"), given.get("input")
    run.variables = owed["variables"]
    run.event = (variables if isinstance(variables, dict) else EMPTY, parent, record[shape.INPUT])
    run.cause = (workflow.path, record[shape.ID], parent[2] + 1, parent)
    run.started, run.trail, run.ticket = record[shape.STARTED], list(record[shape.TRAIL]), None
    run.chain = Chain(record[shape.TRIGGER], partial(_stored_steps, workflow, owed["definition"]))
    return run


def _stored_steps(workflow: "WorkflowActor", definition: Any, run: Run) -> Awaitable[object] | None:
    draft = thaw(definition) | {"enabled": False, "id": "owed"}
    try:
        spec = WorkflowSpec.model_validate(draft, context=Known(workflow.plant.specs))
    except ValidationError as error:
        raise Refusal(f"its steps no longer fit the plant: {error.errors()[0]['msg']}") from None
    cleanup = Chains(spec, Scope(workflow.plant, workflow)).cleanup
    return cleanup.steps(run) if cleanup else None


async def carry_out(plant: "Plant", run: Run, steps: Step, held_up: Callable[[DeviceTrouble], None]) -> None:
    """Returns or raises with the first attempt that no device has kept from finishing."""
    progress, first_entry, retry_s = run.progress, len(run.trail), FIRST_RETRY_S
    earlier_trouble = progress.trouble
    while True:
        progress.trouble, progress.troubled = None, ()
        progress.away = tuple(device for device in plant.devices.values() if not device.online)
        try:
            await run.take(steps)
        except (Refusal, Stopped):
            if progress.trouble is None:
                raise
        if (trouble := progress.trouble) is None:
            progress.trouble = earlier_trouble
            return
        held_up(trouble)
        devices = {trouble.device, *progress.troubled}
        if any(device.online for device in devices):
            await plant.clock.sleep(retry_s)
            retry_s = min(retry_s * 2, MAX_RETRY_S)
        await _until_one_is_online(devices)
        del run.trail[first_entry:]  # Only the last attempt is kept, however long the outage.


async def _until_one_is_online(devices: Iterable["DeviceActor"]) -> None:
    returns = [asyncio.ensure_future(device.until_online()) for device in devices]
    try:
        await asyncio.wait(returns, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in returns:
            each.cancel()
