"""The order of starting and of stopping."""

import asyncio
import contextlib

from tagwright.actors.alarm.section import forget_removed_alarms
from tagwright.actors.causes import root
from tagwright.actors.cron.jobs import forget_removed_jobs
from tagwright.actors.mesh.actor import Mesh
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.pi.bookmarks import forget_idle_positions
from tagwright.actors.plant.definitions import Definitions
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import ID, OWNER
from tagwright.actors.restored import forget_word, note_restore
from tagwright.actors.workflow.backlog import record_lost_queues
from tagwright.actors.workflow.section import define
from tagwright.runtime.errors import Unavailable

GRACE_S = 2.0
STOPPING = "the service was stopping"


async def prepare(plant: Plant) -> None:
    """Once the store says on disk that it is open, no crash can bring a run's id round again."""
    record_lost_queues(plant)
    was_restored = note_restore(plant)
    with contextlib.suppress(Unavailable):  # A failing disk does not stop control.
        await plant.store.commit(GRACE_S)
        if was_restored:
            forget_word(plant)


def start(plant: Plant, definitions: Definitions) -> None:
    """With all definitions running, deal with what the last life left behind."""
    for path in plant.runs.owed.keys() - plant.workflows.keys():
        define(plant, path, None)
    for record in plant.runs.crashed:
        if (workflow := plant.workflows.get(record[OWNER])) is not None:
            workflow.report(record, (record[OWNER], record[ID], 1, root("restart")))
    plant.service(Outbox)
    forget_idle_positions(plant)
    forget_removed_jobs(plant)
    forget_removed_alarms(plant, definitions.entries["alarms"])
    plant.service(Mesh)
    plant.lifecycle.publish(("started",))


async def stop(plant: Plant) -> None:
    # What was applied before the stop still starts its runs, unless it keeps the plant busy for ever.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(plant.dispatcher.drain(), GRACE_S / 4)
    plant.stopping = True
    for take_no_more in plant.on_stopping:
        take_no_more()
    for workflow in plant.workflows.values():
        workflow.stop_triggers(keep_kind="shutdown")
    await plant.dispatcher.drain()

    for workflow in list(plant.workflows.values()):
        workflow.interrupt(STOPPING)
    await _give_time(plant, f"cut off: {STOPPING}, and the finally steps took more than {GRACE_S:g} s")
    plant.lifecycle.publish(("shutdown",))
    await _give_time(plant, f"cut off: a shutdown chain has {GRACE_S:g} s")

    await plant.service(Outbox).close(GRACE_S)
    await plant.on_close.aclose()
    await plant.supervisor.stop_all(GRACE_S)
    await plant.dispatcher.drain()
    plant.runs.end_all_skips()


async def _give_time(plant: Plant, too_late: str) -> None:
    idle = asyncio.ensure_future(_until_idle(plant))
    await plant.clock.wait_out(idle, GRACE_S)
    idle.cancel()
    for workflow in list(plant.workflows.values()):
        workflow.backlog.drop(STOPPING)
        workflow.cut_off(too_late)
    await plant.dispatcher.drain()


async def _until_idle(plant: Plant) -> None:
    while True:
        await plant.dispatcher.drain()
        waiting = [over for workflow in plant.workflows.values() if (over := workflow.over()) is not None]
        if not waiting:
            return
        await asyncio.wait(waiting)
