"""The supervision tree: which actor belongs to which. The groups at its top are no actors."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from tagwright.actors.device import DeviceActor
from tagwright.actors.plant.plant import Plant
from tagwright.actors.suggestions import nearest
from tagwright.actors.tag import TagActor
from tagwright.actors.triggers.trigger import Trigger
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.runtime.actor import Actor
from tagwright.runtime.errors import NotFound

GROUPS = {
    "devices": "Devices",
    "tags": "Memory tags",
    "workflows": "Workflows",
    "handlers": "Message handlers",
    "jobs": "Cron jobs",
    "alarms": "Alarms",
    "others": "Others",
}
_GROUP_OF_KIND = {
    "device": "devices",
    "tag": "tags",
    "workflow": "workflows",
    "handler": "handlers",
    "cron": "jobs",
    "alarm": "alarms",
}
MEMBERS_SHOWN, CHILDREN_SHOWN = 12, 8


def kind_of(actor: Actor) -> str:
    return actor.path.partition("/")[0]


def find_actor(plant: Plant, path: str) -> Actor:
    actors = plant.supervisor.actors
    if path not in actors:
        raise NotFound(f'there is no actor "{path}"{nearest(path, actors)}')
    return actors[path]


def parent_of(actor: Actor) -> str:
    """An actor's path, or the name of a group."""
    kind, _, name = actor.path.partition("/")
    if isinstance(actor, TagActor) and actor.device is not None:
        return actor.device.path
    if isinstance(actor, Trigger):
        return actor.workflow.path
    return f"device/{name.partition('/')[0]}" if kind == "pi" else _GROUP_OF_KIND.get(kind, "others")


def children_of(actor: Actor) -> Collection[Actor]:
    if isinstance(actor, WorkflowActor):
        return actor.triggers.values()
    if not isinstance(actor, DeviceActor):
        return ()
    streams = [f"pi/{actor.spec.name}/{stream.name}" for stream in getattr(actor.spec, "streams", ())]
    running = list(filter(None, map(actor.supervisor.actors.get, streams)))
    return [*running, *actor.tags.values()] if running else actor.tags.values()


def in_group(actors: Iterable[Actor], group: str) -> list[Actor]:
    if group == "tags":
        return [actor for actor in actors if type(actor) is TagActor and actor.device is None]
    if group == "others":
        known = tuple(f"{kind}/" for kind in (*_GROUP_OF_KIND, "trigger", "pi"))
        return [actor for actor in actors if not actor.path.startswith(known)]
    [prefix] = [f"{kind}/" for kind, name in _GROUP_OF_KIND.items() if name == group]
    return [actor for actor in actors if actor.path.startswith(prefix)]


def tree(plant: Plant) -> list[dict[str, Any]]:
    """The groups with the first of their members, and the first of those members' children."""
    nodes = []
    for group, count, members in _groups(plant):
        if count > 0:
            shown = [_node(actor) for actor in islice(members, min(count, MEMBERS_SHOWN))]
            nodes.append({"group": group, "title": GROUPS[group], "count": count, "children": shown})
    return nodes


def _groups(plant: Plant) -> Iterator[tuple[str, int, Iterable[Actor]]]:
    """Counted without going through all the actors."""
    actors, devices = plant.supervisor.actors, plant.devices.values()
    yield "devices", len(devices), devices
    memory_tags = len(plant.tags) - sum(len(device.tags) for device in devices)
    yield "tags", memory_tags, (tag for tag in plant.tags.values() if tag.device is None)
    counted = len(devices) + memory_tags + sum(len(children_of(device)) for device in devices)
    counted += sum([len(workflow.triggers) for workflow in plant.workflows.values()])
    for kind in ("workflow", "handler", "cron", "alarm"):
        keys = plant.specs.get(_GROUP_OF_KIND[kind], {})
        counted += len(keys)
        yield _GROUP_OF_KIND[kind], len(keys), filter(None, map(actors.get, map(f"{kind}/".__add__, keys)))
    yield "others", len(actors) - counted, ()


def _node(actor: Actor) -> dict[str, Any]:
    children = children_of(actor)
    shown = [_node(child) for child in islice(children, CHILDREN_SHOWN)]
    return {"path": actor.path, "state": actor.mailbox.state, "count": len(children), "children": shown}
