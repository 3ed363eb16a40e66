"""One run of a job."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause, root
from tagwright.actors.cron.spec import JobSpec
from tagwright.actors.records.shape import pack_input
from tagwright.actors.workflow.chain import Chain
from tagwright.actors.workflow.run import Run
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.messages import EMPTY, FrozenMap

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

SCHEDULE, MANUAL, CATCH_UP = "schedule", "manual", "catch-up"


def by_the_clock(spec: JobSpec) -> Cause:
    return root(f"cron/{spec.name}")


def occasion(parent: Cause, due: int | None, **fields: Any) -> bytes:
    """What every record of a job says about why there is one. Without a due time, a person asked."""
    if due is None:
        return pack_input(EMPTY, parent, requestedBy=parent[0].partition("/")[2], **fields)
    return pack_input(EMPTY, parent, scheduledFor=rfc3339(due), **fields)


class JobRun(Run):
    __slots__ = ("action", "began", "over", "work")

    def __init__(
        self, plant: "Plant", spec: JobSpec, run_id: int | None, chain: Chain, parent: Cause, due: int | None
    ) -> None:
        super().__init__(plant)
        self.variables = FrozenMap(
            job=spec.name,
            trigger=chain.kind,
            jobId=spec.id,
            runId=run_id,
            scheduledFor=None if due is None else rfc3339(due),
        )
        self.event = (self.variables, parent, occasion(parent, due))
        self.cause = (f"job/{spec.id}", run_id, 1, parent)
        self.chain, self.trail, self.ticket, self.action = chain, [], None, spec.action
        self.started, self.began = plant.clock.now(), plant.clock.monotonic()
        self.work: asyncio.Future[Any] | None = None
        """None until it waits for something other than its claim."""
        self.over: asyncio.Event | None = None

    def trigger(self) -> Mapping[str, Any]:
        return FrozenMap(self.variables, kind=self.chain.kind)
