"""The inspector's answers. Asking opens it, and it closes by itself a while after the last question."""

from collections.abc import Callable, Iterable
from itertools import islice
from operator import attrgetter
from typing import Any

from tagwright.actors.inspector import family, listing
from tagwright.actors.inspector.control import EFFECTS, Control, needs_choice, why_not_suspendable
from tagwright.actors.inspector.diagnoses import Problem, measured_problems, standing_problems
from tagwright.actors.inspector.listing import Column, Pacer, Selection
from tagwright.actors.inspector.services import services
from tagwright.actors.inspector.shown import Censor
from tagwright.actors.inspector.watch import Watch, depth_of, queued_in
from tagwright.actors.inspector.wiring import Wiring
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Timer, rfc3339
from tagwright.runtime.inspection.meters import TICK_S
from tagwright.runtime.inspection.tap import Taps

OPEN_FOR_S = 20.0
MAX_PROBLEMS = 50
MAX_NEIGHBOURS = 50
MAX_WAITING_SHOWN = 10


class Inspector:
    """Get it with `plant.service(Inspector)`."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._taps = Taps(plant.supervisor)
        self._wiring = Wiring(plant)
        self._watch: Watch | None = None
        self._timer: Timer | None = None
        self._closes_at = 0.0
        plant.on_close.callback(self.close)

    @property
    def is_open(self) -> bool:
        return self._watch is not None

    def problems(self) -> list[dict[str, Any]]:
        """The worst first. This does not open the inspector, so it is for any page that shows health."""
        return self._shown(self._problems(self._watch))

    def overview(self) -> dict[str, Any]:
        plant, watch = self._plant, self._open()
        others = list(services(plant, watch))
        problems = self._problems(watch) + [each.problem for each in others if each.problem is not None]
        return {
            "actors": len(plant.supervisor.actors),
            "rate": round(sum(watch.meters.rates.values()), 2) if watch.meters.rounds > 1 else None,
            "problems": self._shown(problems),
            "problemCount": len(problems),
            "services": [
                {"name": name, "title": title, "state": problem.severity if problem else "good", "text": text}
                | figures
                for name, title, text, figures, problem in others
            ],
            "tree": family.tree(plant),
        }

    async def actors(self, wanted: Selection) -> dict[str, Any]:
        watch, pacer, next_after = self._open(), Pacer(self._plant), None
        actors = await listing.matching(self._plant, wanted, pacer)
        if wanted.sort == "path":
            page = await listing.first_by_path(actors, wanted.after, wanted.limit + 1, pacer)
            if len(page) > wanted.limit:
                del page[-1]
                next_after = page[-1].path
        else:
            page = await listing.largest(actors, self._figure(wanted.sort, watch), wanted.limit, pacer)
        watch.meters.prefer(page)
        censor, rows = Censor(self._plant), []
        async for piece in pacer.pieces(page, 200):
            rows += [self._row(actor, watch, censor) for actor in piece]
        return {"actors": rows, "total": len(actors), "nextAfter": next_after}

    def summary(self, path: str) -> dict[str, Any]:
        return self._row(family.find_actor(self._plant, path), self._open(), Censor(self._plant))

    async def actor(self, path: str) -> dict[str, Any]:
        """With its state and its messages, which are noted from now on."""
        plant, watch, censor = self._plant, self._open(), Censor(self._plant)
        actor = family.find_actor(plant, path)
        tapped = self._taps.look(actor)
        watch.meters.prefer([actor])
        receivers, senders = await self._wiring.receivers(actor), await self._wiring.senders(actor)
        why_not = why_not_suspendable(actor)
        return self._row(actor, watch, censor) | {
            "mailboxLimit": actor.mailbox_limit,
            "detail": censor.data(_state_of(actor)),
            "problems": self._shown(self._problems(watch, actor)),
            "senders": _some(senders) | {"complete": self._wiring.is_complete},
            "receivers": _some(receivers),
            "messages": [
                {"at": rfc3339(at, self._plant.zone), "tookMs": round(took_s * 1000, 4)}
                | censor.message(message)
                for at, message, took_s in tapped
            ],
            "waitingMessages": list(map(censor.message, actor.mailbox.parked()[:MAX_WAITING_SHOWN])),
            "suspension": {
                "active": actor in plant.service(Control).suspensions,
                "effect": None if why_not else EFFECTS[family.kind_of(actor)],
                "whyNot": why_not,
                "needsChoice": needs_choice(actor),
            },
        }

    def close(self) -> None:
        self._taps.close()
        if self._watch is not None and self._timer is not None:
            self._timer.cancel()
            self._watch.close()
            self._watch = None

    def _open(self) -> Watch:
        self._plant.check_running()
        self._closes_at = self._plant.clock.monotonic() + OPEN_FOR_S
        if self._watch is None:
            self._watch = Watch(self._plant)
            self._tick(self._watch)
        return self._watch

    def _tick(self, watch: Watch) -> None:
        self._timer = self._plant.clock.call_later(TICK_S, self._tick, watch)
        if self._plant.clock.monotonic() < self._closes_at:
            watch.meters.tick()
        else:
            self.close()

    def _problems(self, watch: Watch | None, only: Actor | None = None) -> list[Problem]:
        measured = measured_problems(self._plant, watch, only) if watch else ()
        return [*standing_problems(self._plant, only), *measured]

    def _shown(self, problems: Iterable[Problem]) -> list[dict[str, Any]]:
        # Suspensions come first, so that the problems that follow from one cannot push it off the list.
        in_order = sorted(
            problems, key=lambda each: (each.code != "suspended", each.severity, each.path or "")
        )
        censor = Censor(self._plant)
        return [each._asdict() | {"text": censor.text(each.text)} for each in islice(in_order, MAX_PROBLEMS)]

    def _figure(self, column: Column, watch: Watch) -> Callable[[Actor], float | None]:
        supervisor = self._plant.supervisor
        restarts = {supervisor.actors[path]: each.count for path, each in supervisor.failures.items()}
        figures: dict[str, Callable[[Actor], float | None]] = {
            "mailbox": depth_of,
            "rate": watch.meters.rates.get,
            "handlerMs": watch.meters.handler_s.get,
            "handled": attrgetter("mailbox.handled"),
            "dropped": attrgetter("mailbox.dropped"),
            "restarts": restarts.get,
        }
        return figures[column]

    def _row(self, actor: Actor, watch: Watch, censor: Censor) -> dict[str, Any]:
        mailbox, failures = actor.mailbox, actor.supervisor.failures.get(actor.path)
        rate, handler_s = watch.meters.rate(actor), watch.meters.handler_s.get(actor)
        return {
            "path": actor.path,
            "kind": family.kind_of(actor),
            "parent": family.parent_of(actor),
            "state": mailbox.state,
            "mailbox": mailbox.waiting,
            "queued": queued_in(actor),
            "rate": rate and round(rate, 2),
            "handlerMs": handler_s and round(handler_s * 1000, 4),
            "handled": mailbox.handled,
            "dropped": mailbox.dropped,
            "restarts": failures.count if failures else 0,
            "lastError": censor.text(failures.last_error) if failures and failures.last_error else None,
        }


def _state_of(actor: Actor) -> dict[str, Any]:
    try:
        return actor.describe()
    except Exception as error:
        # One that failed while it started has no state yet, and is just the one that people look into.
        if actor.mailbox.state != "restarting":
            raise
        return {"unknown": f"it failed before it had built its state ({type(error).__name__})"}


def _some(paths: list[str]) -> dict[str, Any]:
    return {"count": len(paths), "paths": paths[:MAX_NEIGHBOURS]}
