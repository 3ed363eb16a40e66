"""Who sends to whom, as far as the definitions say. A name that is computed is not known."""

from collections.abc import Callable, Iterable, Iterator
from time import thread_time
from typing import Any, TypeVar

from tagwright.actors.alarm.actor import AlarmActor
from tagwright.actors.device import DeviceActor
from tagwright.actors.inspector.family import children_of, kind_of, parent_of
from tagwright.actors.inspector.listing import Pacer
from tagwright.actors.plant.effects import effects_of
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.parts import parts_of
from tagwright.actors.plant.plant import Plant
from tagwright.actors.tag import TagActor
from tagwright.actors.triggers.trigger import Trigger
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.runtime.actor import Actor
from tagwright.runtime.mailbox import Mailbox
from tagwright.runtime.topic import Topic

# A listener and a sender meet at this name, which is no actor's.
MESSAGE = "message/"
SEARCH_S = 0.04

A = TypeVar("A", bound=Actor)


class Wiring:
    def __init__(self, plant: Plant) -> None:
        self.is_complete = True
        """Whether the last search got through. In a large plant that takes a few, each going further."""
        self._plant = plant
        self._targets: dict[str, tuple[Any, frozenset[str]]] = {}
        """By path: the definition that was searched, and what its steps name."""

    async def senders(self, actor: Actor) -> list[str]:
        self.is_complete = True
        if isinstance(actor, DeviceActor):
            return await self._paths(actor.tags.values(), lambda tag: tag.spec.writable)
        if isinstance(actor, TagActor):
            last_writer = actor.sample[3] and actor.sample[3][0].replace("job/", "cron/", 1)
            return self._running([parent_of(actor), last_writer, *await self._naming(actor.path)])
        if isinstance(actor, AlarmActor):
            return [f"tag/{actor.alarm.path}"]
        if isinstance(actor, WorkflowActor):
            return self._running(
                [*(each.path for each in children_of(actor)), *await self._naming(actor.path)]
            )
        if isinstance(actor, Trigger) and actor.spec.kind == "messageReceived":
            return await self._naming(MESSAGE + actor.spec.name)
        return self._running([_source_of(actor.spec) if isinstance(actor, Trigger) else parent_of(actor)])

    async def all_senders(self, actor: Actor) -> list[str]:
        """However many searches that takes."""
        while True:
            searched, found = len(self._targets), await self.senders(actor)
            if self.is_complete or len(self._targets) == searched:
                return found

    async def receivers(self, actor: Actor) -> list[str]:
        if isinstance(actor, DeviceActor):
            return [*_subscribers(actor.changes), *await self._paths(children_of(actor), bool)]
        if isinstance(actor, TagActor):
            device = [actor.device.path] if actor.device and actor.spec.writable else []
            return [*device, *_subscribers(actor.updates)]
        if isinstance(actor, Trigger):
            return [actor.workflow.path]
        targets = (
            self._targets_of(actor)
            if kind_of(actor) in ("workflow", "handler", "cron", "alarm")
            else {actor.path}
        )
        listeners = []
        if any(target.startswith((MESSAGE, "pi/")) for target in targets):
            triggers = (each for owner in self._plant.workflows.values() for each in owner.triggers.values())
            listeners = await self._paths(triggers, lambda trigger: _source_of(trigger.spec) in targets)
        return self._running([*sorted(targets - {actor.path}), *listeners])

    async def _paths(self, actors: Iterable[A], wanted: Callable[[A], bool]) -> list[str]:
        pieces = Pacer(self._plant).pieces(list(actors))
        return [actor.path async for piece in pieces for actor in filter(wanted, piece)]

    async def _naming(self, target: str) -> list[str]:
        """The workflows, handlers, alarms and jobs whose steps name `target`."""
        plant = self._plant
        jobs = filter(
            None, (plant.supervisor.actors.get(f"cron/{key}") for key in plant.specs.get("jobs", ()))
        )
        runners: list[Actor] = [*plant.workflows.values(), *jobs]
        if len(self._targets) > 2 * len(runners):  # Most are of definitions that were deleted.
            self._targets.clear()
        found, worked_s = list[str](), 0.0
        async for piece in Pacer(plant).pieces(runners, 200):
            if worked_s > SEARCH_S:
                self.is_complete = False
                return found
            began = thread_time()
            found += [runner.path for runner in piece if target in self._targets_of(runner)]
            worked_s += thread_time() - began
        self.is_complete = True
        return found

    def _targets_of(self, runner: Any) -> frozenset[str]:
        known = self._targets.get(runner.path)
        if known is None or known[0] is not runner.spec:
            known = self._targets[runner.path] = runner.spec, frozenset(_named_in(runner.spec))
        return known[1]

    def _running(self, paths: Iterable[str | None]) -> list[str]:
        return [path for path in dict.fromkeys(paths) if path and path in self._plant.supervisor.actors]


def _subscribers(topic: Topic) -> list[str]:
    return [receiver._actor.path for receiver in topic.receivers if type(receiver) is Mailbox]


def _source_of(trigger: Any) -> str | None:
    fields = trigger.__dict__
    if trigger.kind == "messageReceived":
        return f"{MESSAGE}{fields['name']}"
    if "stream" in fields:
        return f"pi/{fields['connection']}/{fields['stream']}"
    if "path" in fields:
        return f"tag/{fields['path']}"
    return f"device/{fields['device']}" if "device" in fields else None


def _named_in(spec: Any) -> Iterator[str]:
    for part in parts_of(spec):
        fields = part.__dict__
        if failure_tag := fields.get("failure_tag"):
            yield f"tag/{failure_tag}"
        for verb, name, *_ in effects_of(part):
            if name is not None and verb == "call":
                yield from (f"workflow/{name}", f"workflow/{id_from(name)}")
            elif name is not None and verb != "read":
                yield f"tag/{name}" if verb == "write" else MESSAGE + name
        match fields.get("kind"):
            case "mqttPublish":
                yield f"device/{part.device}"
            case "piRead" | "piWrite":
                yield f"device/{part.connection}"
