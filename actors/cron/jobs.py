"""What all the jobs of a plant share."""

from typing import TYPE_CHECKING

from tagwright.actors.cron.claims import Claims
from tagwright.actors.records.shape import OWNER
from tagwright.runtime.wall_timer import WallTimer

if TYPE_CHECKING:
    from tagwright.actors.cron.job import JobActor
    from tagwright.actors.plant.plant import Plant

LEDGERS, LAST_RUNS = "job ledgers", "job last runs"
STOPPING = "cancelled: the service was stopping"


def wall_timer(plant: "Plant") -> WallTimer:
    """For `plant.service`."""
    return WallTimer(plant.clock)


def forget_removed_jobs(plant: "Plant") -> None:
    """One that comes back into the plant file must not count the time that it was away as missed."""
    for table in (plant.store.tables[LEDGERS], plant.store.tables[LAST_RUNS]):
        for key, _ in table.items():
            if key not in plant.specs["jobs"]:
                table.delete(key)


class Jobs:
    def __init__(self, plant: "Plant") -> None:
        self.actors: dict[str, JobActor] = {}
        self.timer = plant.service(wall_timer)
        self.claims = Claims(plant)
        self.ledgers = plant.store.tables[LEDGERS]
        self.last_runs = plant.store.tables[LAST_RUNS]
        """Id, start time, outcome, error, and whether the failure tag has yet to hear of it."""
        self.crashed = {record[OWNER]: record for record in plant.runs.crashed}
        self.started_at = plant.clock.monotonic()
        plant.on_stopping.append(self._stop)

    def forget(self, key: str) -> None:
        self.ledgers.delete(key)
        self.last_runs.delete(key)

    def _stop(self) -> None:
        for job in self.actors.values():
            self.timer.cancel(job.mailbox)
            job.cancel(STOPPING)
