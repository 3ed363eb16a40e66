"""Suspending, resuming and restarting one actor for a person. What that means depends on its kind."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal, NamedTuple

from tagwright.actors.causes import Cause, name_in, root
from tagwright.actors.cron.job import JobActor
from tagwright.actors.device import DeviceActor
from tagwright.actors.inspector.family import children_of, find_actor, kind_of
from tagwright.actors.plant.plant import Plant
from tagwright.actors.triggers.trigger import Trigger
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.runtime.actor import Actor
from tagwright.runtime.errors import Conflict, Refusal
from tagwright.runtime.messages import Message
from tagwright.runtime.supervisor import Receive, Wrapper

log = logging.getLogger(__name__)

Waiting = Literal["handle", "skip"]
# For a cancelled run or a closed connection to unwind before the new start.
RESTART_PAUSE_S = 0.1

EFFECTS = {
    "device": "Its connection is closed, its tags are bad, and writes to it are refused",
    "workflow": "It starts no run, and its events wait",
    "handler": "It starts no run, and its messages wait",
    "trigger": "It does not fire, and its messages wait",
    "cron": "It does not run on its schedule",
}


class Suspension(NamedTuple):
    by: str
    since: float
    wrapper: Wrapper | None


def why_not_suspendable(actor: Actor) -> str | None:
    kind = kind_of(actor)
    if kind == "tag":
        return (
            "a tag cannot be suspended, because its readers would take a frozen value for a live one: "
            "suspend its device, or the triggers that watch it"
        )
    if kind == "pi" or _follows_pi(actor):
        return "PI events cannot be held back here: suspend the workflow or the connection"
    if kind == "device" and actor.mailbox.state == "restarting":
        return "the device is restarting, and offline until it has"
    return (
        None if kind in EFFECTS else "only devices, triggers, workflows, handlers and jobs can be suspended"
    )


def _follows_pi(actor: Actor) -> bool:
    return isinstance(actor, Trigger) and actor.spec.kind == "piWebApi"


def needs_choice(actor: Actor) -> bool:
    """Whether resuming would start runs for events that are old by now."""
    return isinstance(actor, Trigger | WorkflowActor) and actor.mailbox.waiting > 0


class Control:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._supervisor = plant.supervisor
        self._suspensions: dict[Actor, Suspension] = {}
        plant.on_stopping.append(self._resume_all)

    @property
    def suspensions(self) -> dict[Actor, Suspension]:
        for stopped in self._suspensions.keys() - self._supervisor.suspended.keys():
            self._end(stopped)
        return self._suspensions

    def suspend(self, path: str, cause: Cause) -> None:
        with self._audited(path, "suspend", cause) as actor:
            if actor in self.suspensions:
                return
            if (why_not := why_not_suspendable(actor)) is not None:
                raise Conflict(why_not)
            reason = f"it was suspended by {name_in(cause)}"
            passes, wrapper = _rules_for(actor, f"the workflow was suspended by {name_in(cause)}")
            self._suspensions[actor] = Suspension(name_in(cause), actor.clock.now(), wrapper)
            self._supervisor.suspended[actor] = passes
            if wrapper is not None:
                self._supervisor.wrap(actor, wrapper)
            if isinstance(actor, DeviceActor):
                self._supervisor.cancel_tasks(actor)
                actor.tell_self(("offline", reason))
            if actor.mailbox.state == "running":
                actor.mailbox.set_state("suspended")
            log.warning("%s does nothing until it is resumed: %s", path, reason)

    def resume(self, path: str, cause: Cause, waiting: Waiting | None = None) -> None:
        """Old events may move a machine, so if any wait, `waiting` has to say what becomes of them."""
        with self._audited(path, "resume", cause, **({"waiting": waiting} if waiting else {})) as actor:
            if actor not in self.suspensions:
                return
            if waiting is None and needs_choice(actor):
                raise Conflict(
                    f"{path} has mail from while it was suspended ({actor.mailbox.waiting:,}): "
                    'set waiting to "skip" to record those events as skipped, or to "handle" to run them now'
                )
            if waiting == "skip" and actor.mailbox.state == "restarting":
                raise Conflict(f"{path} is restarting: try again when it has")
            if waiting == "skip" and any(map(_follows_pi, children_of(actor))):
                raise Conflict(
                    "a PI event that is skipped comes again, so it would run all the same: "
                    "to be rid of the old ones, pause the workflow first"
                )
            self._resume(actor, skip=waiting == "skip")

    def restart(self, path: str, cause: Cause) -> None:
        with self._audited(path, "restart", cause) as actor:
            if actor in self.suspensions:
                raise Conflict(f"{path} is suspended: resume it first")
            pause_s = RESTART_PAUSE_S if isinstance(actor, DeviceActor | WorkflowActor) else 0
            reason = f"it was restarted by {name_in(cause)}"
            if isinstance(actor, DeviceActor):
                actor.tell_self(("offline", reason))
            self._supervisor.reboot(actor, pause_s, partial(_end_run, actor, reason))

    @contextmanager
    def _audited(self, path: str, verb: str, cause: Cause, **details: Any) -> Iterator[Actor]:
        """Not stored before it takes effect: a failing disk must not keep anyone from acting."""
        plant = self._plant
        plant.check_running()
        actor = find_actor(plant, path)
        try:
            yield actor
        except Refusal as refusal:
            plant.audit.note(cause, f"actor.{verb}", path, error=str(refusal), **details)
            raise
        plant.audit.note(cause, f"actor.{verb}", path, **details)

    def _resume(self, actor: Actor, *, skip: bool) -> None:
        reason = f"{actor.path} was suspended by {self._suspensions[actor].by}"
        self._end(actor)
        del self._supervisor.suspended[actor]
        if actor.mailbox.state == "suspended":
            actor.mailbox.set_state("running")
            if isinstance(actor, DeviceActor):
                self._supervisor.cancel_tasks(actor)
                actor.on_start()
        if skip and isinstance(actor, Trigger | WorkflowActor):
            # Its mail is in the dispatcher's queue now, so this comes after the last of it.
            stop_skipping = _skip_events(actor, reason)
            self._plant.dispatcher.queue.append((lambda _message, _extra: stop_skipping(), (), None))
            self._plant.dispatcher.wake()
        log.info("%s was resumed", actor.path)

    def _end(self, actor: Actor) -> None:
        if (wrapper := self._suspensions.pop(actor).wrapper) is not None:
            self._supervisor.unwrap(actor, wrapper)

    def _resume_all(self) -> None:
        """`finally` steps and shutdown chains need their workflows and devices."""
        for actor in list(self.suspensions):
            self._resume(actor, skip=True)
            self._plant.audit.note(root("shutdown"), "actor.resume", actor.path, waiting="skip")


def _rules_for(actor: Actor, reason: str) -> tuple[Callable[[Message], bool], Wrapper | None]:
    """Which messages do not wait while it is suspended, and what stands between them and its handler."""
    if isinstance(actor, DeviceActor):
        return bool, _ignore_connection
    if isinstance(actor, WorkflowActor):
        return partial(_passes_workflow, actor), partial(_skip_event, actor, reason)
    if isinstance(actor, JobActor):
        return lambda message: message[0] != "wake", None
    return lambda _: False, None


def _ignore_connection(receive: Receive, message: Message) -> Any:
    """What a closing connection still reports would make the device look live."""
    return None if message[0] in ("online", "readings") else receive(message)


def _passes_workflow(workflow: WorkflowActor, message: Message) -> bool:
    """A run that has begun can still be cancelled, and what is owed is still done."""
    match message:
        case ("event", _, _, number):
            # Run now, which is skipped on a busy workflow too.
            return number in workflow.tickets and workflow.tickets[number].when_busy == "skip"
        case ("next",):
            return not workflow.backlog or bool(workflow.plant.runs.owed.get(workflow.path))
        case ("withdraw", number, _):
            workflow.mailbox.take_back(
                lambda parked: parked[0] == "event" and parked[3] == number,
                "was suspended until its caller no longer waited",
            )
    return True


def _skip_event(workflow: WorkflowActor, reason: str, receive: Receive, message: Message) -> Any:
    return workflow.skip(message, reason) if message[0] == "event" else receive(message)


class _Skipper:
    """Stands in for a workflow's mailbox, so that a trigger catches up with its mail and starts no run."""

    def __init__(self, workflow: WorkflowActor, reason: str) -> None:
        self.tell = partial(workflow.skip, reason=reason)


def _skip_events(actor: Trigger[Any] | WorkflowActor, reason: str) -> Callable[[], None]:
    """Gives the function that ends this."""
    if isinstance(actor, Trigger):
        actor.target = _Skipper(actor.workflow, reason)  # type: ignore[assignment]
        return partial(setattr, actor, "target", actor.workflow.mailbox)
    actor.backlog.drop(reason)
    actor.supervisor.wrap(actor, wrapper := partial(_skip_event, actor, reason))
    return partial(actor.supervisor.unwrap, actor, wrapper)


def _end_run(actor: Actor, reason: str) -> None:
    """Otherwise its record would blame an internal error. A `finally` is carried out after the restart."""
    if isinstance(actor, WorkflowActor):
        actor.backlog.drop(reason)
        actor.cut_off(f"cancelled: {reason}")
    elif isinstance(actor, JobActor):
        actor.cancel(f"cancelled: {reason}")
