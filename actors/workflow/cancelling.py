"""Cancelling a run for a person."""

import asyncio
import re

from tagwright.actors.causes import Cause
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import OUTCOME, OWNER, RUNNING
from tagwright.runtime.errors import Conflict

END_WITHIN_S = 2.0


async def cancel_run(plant: Plant, run_id: int, cause: Cause, *, abandon_finally: bool = False) -> None:
    """The run's actor gets `("cancel", run id, reason)`. Returns when the run has ended, or after 2 s."""
    record, who = plant.runs.find_open(run_id), cause[0].partition("/")[2]
    workflow = plant.workflows.get(record[OWNER]) if record else None
    waiting = workflow.waiting if workflow else None
    if waiting is not None and waiting.run_id == run_id and waiting.in_finally:
        if not abandon_finally:
            raise Conflict(f"run {run_id} has only its finally steps left: abandonFinally gives those up")
        plant.audit.note(cause, "run.abandonFinally", str(run_id))
        return waiting.cut_off(f"its finally steps were given up by {who}", abandon=True)
    if record is None or record[OUTCOME] != RUNNING:
        await plant.runs.one(run_id)
        raise Conflict(f"run {run_id} has already ended")
    plant.audit.note(cause, "run.cancel", str(run_id))
    actor_path = re.sub("^job/", "cron/", record[OWNER])
    plant.supervisor.actors[actor_path].mailbox.post(("cancel", run_id, f"cancelled by {who}"), urgent=True)
    for _ in range(round(END_WITHIN_S / 0.01)):
        await asyncio.sleep(0.01)
        if (record := plant.runs.find_open(run_id)) is None or record[OUTCOME] != RUNNING:
            return
