"""What is no actor, but can be stuck or drop things all the same."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tagwright.actors.inspector.diagnoses import Problem
from tagwright.actors.inspector.watch import Watch
from tagwright.actors.outbox.outbox import Outbox
from tagwright.actors.plant.plant import Plant
from tagwright.actors.scripting import script_pool
from tagwright.actors.wording import counted
from tagwright.runtime.dispatcher import BACKLOG_LIMIT

SLOW_COMMIT_S = 1.0
LONG_SCRIPT_S = 1.0


class Service(NamedTuple):
    name: str
    title: str
    text: str
    figures: dict[str, Any]
    problem: Problem | None = None


def services(plant: Plant, watch: Watch) -> Iterator[Service]:
    yield from (_dispatcher(plant), _store(plant), _scripts(plant), _outbox(plant), _topics(plant, watch))


def _dispatcher(plant: Plant) -> Service:
    waiting, problem = len(plant.dispatcher.queue), None
    text = f"{waiting:,} waiting"
    if waiting > BACKLOG_LIMIT:
        advice = f"{waiting:,} deliveries wait, so polls are slowed. Sort by rate to find the source."
        problem = Problem("backlog", "Dispatcher behind", "warn", None, advice)
    return Service("dispatcher", "Dispatcher", text, {"waiting": waiting}, problem)


def _store(plant: Plant) -> Service:
    store, problem = plant.store, None
    unwritten, folded = len(store.history.block), store.history.folded.total()
    text = f"{store.lag_s * 1000:,.0f} ms behind, {unwritten / 1024:,.0f} KiB to write"
    if folded:
        text += f", {counted(folded, 'record')} kept only as a count"
    if store.problem is not None:
        advice = f"Nothing reaches the disk: {store.problem}. Control goes on, and changes are refused."
        problem = Problem("storeFailing", "Store failing", "bad", None, advice)
    elif store.is_behind() or store.lag_s > store.pacing.max_lag_s + SLOW_COMMIT_S:
        advice = f"The disk is not keeping up with the records: {text}."
        problem = Problem("storeBehind", "Store behind", "warn", None, advice)
    figures = {"lagMs": round(store.lag_s * 1000, 1), "unwrittenBytes": unwritten, "foldedRecords": folded}
    return Service("store", "Store writer", text, figures, problem)


def _scripts(plant: Plant) -> Service:
    pool, problem = script_pool(plant), None
    workers = [
        {"pid": worker.pid, "scripts": sum(job is not None for job in worker.batch), "slow": worker.is_slow}
        for worker in pool.workers
    ]
    waiting = pool.count_waiting()
    text = f"{len(workers)} running, {counted(waiting, 'script')} waiting"
    if stuck_s := [each.watched_s for each in pool.workers if each.batch and each.watched_s >= LONG_SCRIPT_S]:
        advice = f"{counted(len(stuck_s), 'worker')} of {len(workers)} stayed on one script, for up to "
        advice += (
            f"{max(stuck_s):.1f} s so far. A script that passes its limit is stopped, and its run fails."
        )
        problem = Problem("scriptStuck", "Script stuck", "warn", None, advice)
    figures = {"workers": workers, "waiting": waiting}
    return Service(
        "scripts", "Script workers", text if workers or waiting else "None running", figures, problem
    )


def _outbox(plant: Plant) -> Service:
    outbox, problem = plant.service(Outbox), None
    if held_up := outbox.held_up():
        worst = max(held_up, key=lambda courier: len(courier.items))
        advice = f"It keeps {counted(len(worst.items), 'item')} for {worst.destination}: {worst.problem}."
        if len(held_up) > 1:
            advice += f" In all, {len(held_up):,} destinations are held up."
        problem = Problem("outboxHeldUp", "Outbox held up", "warn", None, advice)
    text = f"{outbox.waiting:,} waiting" + (f", {outbox.given_up:,} given up" if outbox.given_up else "")
    return Service("outbox", "Outbox", text, {"waiting": outbox.waiting, "givenUp": outbox.given_up}, problem)


def _topics(plant: Plant, watch: Watch) -> Service:
    dropped = {actor.path: drops.number for actor, drops in watch.update_drops.items()}
    dropped |= {device.path: device.changes.dropped for device in plant.devices.values()}
    dropped |= {"failed runs": plant.runs.failures.dropped}
    worst = sorted((name for name in dropped if dropped[name]), key=dropped.__getitem__, reverse=True)[:5]
    total = sum(dropped.values())
    text = f"{total:,} dropped, most by {worst[0]}" if total else "Nothing dropped"
    return Service(
        "topics", "Topics", text, {"dropped": total, "worst": {name: dropped[name] for name in worst}}
    )
