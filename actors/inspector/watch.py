"""What is measured while an inspector is open: rates, handler times, mailboxes' trends, drops and stalls."""

import math
from collections import deque
from typing import NamedTuple

from tagwright.actors.plant.plant import Plant
from tagwright.actors.tag import TagActor
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.runtime.actor import Actor
from tagwright.runtime.inspection.meters import Meters
from tagwright.runtime.inspection.stalls import Stall, StallWatch

TREND_READINGS = 30
STALLS_KEPT = 100


def queued_in(actor: Actor) -> int:
    """Events that a busy workflow has taken out of its mailbox, and not yet run."""
    return len(actor.backlog) if type(actor) is WorkflowActor else 0


def depth_of(actor: Actor) -> int:
    return actor.mailbox.waiting + queued_in(actor)


class Drops(NamedTuple):
    number: int
    grew_at: float
    """Minus infinity if all are from before anyone looked."""


class Watch:
    def __init__(self, plant: Plant) -> None:
        self.meters = Meters(plant.supervisor, self._look_at)
        self.trends: dict[Actor, deque[tuple[float, int]]] = {}
        """Times and depths, since the mailbox was last seen empty."""
        self.mailbox_drops: dict[Actor, Drops] = {}
        self.update_drops: dict[Actor, Drops] = {}
        self.stalls: deque[tuple[float, Stall]] = deque(maxlen=STALLS_KEPT)
        self._clock = plant.clock
        self._stall_watch = StallWatch(self._note_stall)

    def close(self) -> None:
        self.meters.close()
        self._stall_watch.close()

    def _note_stall(self, stall: Stall) -> None:
        self.stalls.append((self._clock.monotonic(), stall))

    def _look_at(self, actor: Actor) -> None:
        if depth := depth_of(actor):
            self.trends.setdefault(actor, deque(maxlen=TREND_READINGS)).append(
                (self._clock.monotonic(), depth)
            )
        elif self.trends:
            self.trends.pop(actor, None)
        if actor.mailbox.dropped:
            self._count(self.mailbox_drops, actor, actor.mailbox.dropped)
        if type(actor) is TagActor and actor.updates.dropped:
            self._count(self.update_drops, actor, actor.updates.dropped)

    def _count(self, drops: dict[Actor, Drops], actor: Actor, count: int) -> None:
        if actor not in drops or drops[actor].number != count:
            drops[actor] = Drops(count, self._clock.monotonic() if self.meters.rounds else -math.inf)
