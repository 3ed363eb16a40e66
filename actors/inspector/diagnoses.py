"""What is wrong with the actors, in words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Literal, NamedTuple, TypeVar

from tagwright.actors.device import DeviceActor
from tagwright.actors.inspector.control import EFFECTS, Control
from tagwright.actors.inspector.family import kind_of
from tagwright.actors.inspector.watch import Watch, depth_of, queued_in
from tagwright.actors.plant.plant import Plant
from tagwright.actors.wording import counted, span
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.runtime.actor import Actor
from tagwright.runtime.inspection.stalls import Stall
from tagwright.runtime.supervisor import FIRST_BACKOFF_S

LOOP_BACKOFF_S = 4 * FIRST_BACKOFF_S  # what the third failure in a row gets
LEAST_FILLING, LEAST_READINGS = 10, 3
RECENT_S = 60.0
MAX_OF_A_KIND = 200

T = TypeVar("T")


class Problem(NamedTuple):
    code: str
    title: str
    severity: Literal["bad", "warn"]
    path: str | None
    """None if it is no actor's."""
    text: str


def _few(items: Iterable[T], actor_of: Callable[[T], Actor], only: Actor | None) -> Iterable[T]:
    """One fault may give thousands of actors the same problem, and wording them all would hold up control."""
    return (
        islice(items, MAX_OF_A_KIND) if only is None else [each for each in items if actor_of(each) is only]
    )


def standing_problems(plant: Plant, only: Actor | None = None) -> Iterator[Problem]:
    """Those that need no measuring."""
    now, actors = plant.clock.monotonic(), plant.supervisor.actors
    for actor, suspension in _few(plant.service(Control).suspensions.items(), itemgetter(0), only):
        text = f"Suspended by {suspension.by} {span(plant.clock.now() - suspension.since)} ago. "
        text += f"{EFFECTS[kind_of(actor)]}, until someone resumes it."
        yield Problem("suspended", "Suspended", "warn", actor.path, text)
    failing = ((path, each) for path, each in plant.supervisor.failures.items() if now < each.forgiven_at)
    for path, failures in _few(failing, lambda each: actors[each[0]], only):
        if failures.backoff_s >= LOOP_BACKOFF_S:
            text = f"It keeps failing, has been restarted {failures.count:,} times, and now waits "
            text += f"{failures.backoff_s:g} s before each start. The last error was {failures.last_error}"
            yield Problem("restartLoop", "Restart loop", "bad", path, text)
        else:
            text = f"It was restarted after an internal error: {failures.last_error}"
            yield Problem("restarted", "Restarted", "warn", path, text)
    owing = ((each, run) for each in plant.workflows.values() if (run := each.waiting) and run.owed_because)
    for workflow, run in _few(owing, itemgetter(0), only):
        text = f"It starts no run until the finally steps of run {run.run_id} are done: {run.owed_because}."
        yield Problem("finallyOwed", "Finally owed", "bad", workflow.path, text)


def measured_problems(plant: Plant, watch: Watch, only: Actor | None = None) -> Iterator[Problem]:
    recently = plant.clock.monotonic() - RECENT_S
    deepest = sorted(watch.trends.items(), key=lambda each: -each[1][-1][1])
    for actor, trend in _few(deepest, itemgetter(0), only):
        if (problem := _filling(actor, trend)) is not None:
            yield problem
    for drops, what, why in (
        (watch.mailbox_drops, "message", "its mailbox was full, or their senders had given up"),
        (watch.update_drops, "update", "its triggers could not follow"),
    ):
        recent = ((actor, each.number) for actor, each in drops.items() if each.grew_at > recently)
        for actor, number in _few(recent, itemgetter(0), only):
            if actor.mailbox.state != "stopped":
                cause = (isinstance(actor, DeviceActor) and actor.last_loss) or why
                text = f"It has dropped {counted(number, what)}, some in the last minute: {cause}."
                yield Problem("dropping", "Dropping messages", "bad", actor.path, text)
    yield from (each for each in _blocking(plant, watch, recently) if only is None or each.path == only.path)


def _blocking(plant: Plant, watch: Watch, recently: float) -> Iterator[Problem]:
    stalls: dict[str | None, list[Stall]] = {}
    for at, stall in watch.stalls:
        if at > recently:
            stalls.setdefault(stall.owner if stall.owner in plant.supervisor.actors else None, []).append(
                stall
            )
    for path, held in stalls.items():
        worst = max(held, key=lambda stall: stall.held_s)
        who = "It" if path else "Work outside the actors"
        times = "once" if len(held) == 1 else f"{len(held)} times"
        text = f"{who} held up everything else {times} in the last minute, "
        text += f"for up to {worst.held_s * 1000:,.0f} ms, in {worst.place}."
        yield Problem("blockingLoop", "Blocking the loop", "bad" if len(held) > 1 else "warn", path, text)


def _filling(actor: Actor, trend: Sequence[tuple[float, int]]) -> Problem | None:
    depth, limit, full = depth_of(actor), actor.mailbox_limit, "new ones are dropped"
    if isinstance(actor, WorkflowActor) and actor.spec and queued_in(actor) > actor.mailbox.waiting:
        limit, full = _queue_limit(actor), "new ones are skipped"
    began, first = trend[0]
    growth = (depth - first) / (actor.clock.monotonic() - began) if len(trend) >= LEAST_READINGS else 0
    if not (depth >= limit or (depth >= LEAST_FILLING and (growth > 0 or depth >= limit / 2))):
        return None
    text = f"It has {counted(depth, 'message')} waiting, of at most {limit:,}, because {_why_stuck(actor)}."
    if depth >= limit:
        return Problem("mailboxFilling", "Mailbox full", "bad", actor.path, f"{text} Now {full}.")
    if growth > 0:
        text += f" At this rate it is full in {span((limit - depth) / growth)}, and then {full}."
    return Problem("mailboxFilling", "Mailbox filling", "warn", actor.path, text)


def _queue_limit(workflow: WorkflowActor) -> int:
    assert workflow.spec is not None
    default = workflow.spec.queue_limit
    return max((trigger.queue_limit or default for trigger in workflow.spec.triggers), default=default)


def _why_stuck(actor: Actor) -> str:
    if actor.mailbox.state != "running":
        return f"it is {actor.mailbox.state}"
    if isinstance(actor, WorkflowActor) and (waiting := actor.waiting) is not None:
        if waiting.owed_because is not None:
            return f"it owes the finally steps of run {waiting.run_id}"
        age = span(actor.clock.now() - waiting.run.started)
        return f"it is busy with run {waiting.run_id}, which began {age} ago"
    return "they come faster than it handles them"
