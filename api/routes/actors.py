"""Looking into the actors."""

from typing import Any

from tagwright.api.web import Call, NamedPage, Routes
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import NotFound
from tagwright.runtime.inspection.tap import Taps

routes = Routes()


def _taps(plant: Any) -> Taps:
    return Taps(plant.supervisor)


def _counters(actor: Actor) -> dict[str, Any]:
    mailbox, failures = actor.mailbox, actor.supervisor.failures.get(actor.path)
    return {
        "path": actor.path,
        "kind": actor.path.partition("/")[0],
        "state": mailbox.state,
        "mailbox": mailbox.waiting,
        "handled": mailbox.handled,
        "dropped": mailbox.dropped,
        "restarts": failures.count if failures else 0,
        "lastError": failures and failures.last_error,
    }


def _readable(part: Any) -> Any:
    if isinstance(part, bytes):
        return f"({len(part)} packed bytes)"
    return [_readable(item) for item in part] if isinstance(part, tuple) else part


@routes.add("GET", "/actors", "viewer")
async def list_actors(call: Call) -> Any:
    actors = call.plant.supervisor.actors
    return call.query(NamedPage).of("actors", actors, lambda path: _counters(actors[path]))


@routes.add("GET", "/actors/{path:.+}", "engineer")
async def read_actor(call: Call) -> Any:
    supervisor = call.plant.supervisor
    if (actor := supervisor.actors.get(call["path"])) is None:
        raise NotFound(f'there is no actor "{call["path"]}"')
    tapped = call.plant.service(_taps).look(actor)
    messages = [{"at": rfc3339(at), "message": _readable(message)} for at, message, _ in tapped]
    return _counters(actor) | {"detail": actor.describe(), "messages": messages}
