"""A run's messages, requests and calls, for steps and scripts alike. A trial only lists them."""

from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any

from tagwright.actors.mesh.actor import way_to_peers
from tagwright.actors.messaging import Messages, next_hop
from tagwright.actors.records.shape import clipped
from tagwright.actors.workflow.calls import call_workflow, find_workflow
from tagwright.actors.workflow.run import Run
from tagwright.actors.workflow.scope import Scope


def send_in_run(scope: Scope, run: Run, name: str, payload: Any) -> int:
    """Gives the number of recipients, which is 0 in a trial."""
    if scope.trial is None:
        recipients = scope.plant.service(Messages).send(name, payload, run.cause)
    else:
        next_hop(name, payload, run.cause)
        recipients = 0
    run.trail.append((" message", {"name": name, "payload": clipped(payload), "recipients": recipients}))
    return recipients


def request_in_run(
    scope: Scope, run: Run, name: str, payload: Any, timeout_ms: float | None, kept_as: str | None = ""
) -> Awaitable[Any]:
    """`kept_as` is None if nothing will look at the answer, so that a trial needs none."""
    entry = {"name": name, "payload": clipped(payload), "recipients": 0}
    run.trail.append((" request", entry))
    if scope.trial is not None:
        next_hop(name, payload, run.cause)
        return _at_once(scope.trial.answer(kept_as, name, scope.address, needed=kept_as is not None))
    entry["recipients"], answer = scope.plant.service(Messages).request(name, payload, run.cause, timeout_ms)
    return answer


def send_to_peer_in_run(
    scope: Scope,
    run: Run,
    to: str,
    name: str,
    payload: Any,
    timeout_ms: float | None = None,
    kept_as: str | None = "",
    *,
    wait: bool,
) -> Awaitable[Any]:
    """Gives the answer to a request, or else the number of recipients."""
    outgoing = scope.plant.service(way_to_peers)
    entry = {"name": name, "to": to, "payload": clipped(payload), "recipients": 0}
    run.trail.append((" request" if wait else " message", entry))
    if scope.trial is None:
        on_count = partial(entry.__setitem__, "recipients")
        return outgoing.send(to, name, payload, run.cause, timeout_ms, on_count, wait=wait)
    outgoing.check(to, name, payload, run.cause)
    return _at_once(
        scope.trial.answer(kept_as, name, scope.address, needed=kept_as is not None) if wait else 0
    )


def run_workflow_in_run(
    scope: Scope,
    run: Run,
    name: str,
    parameters: Mapping[str, Any],
    kept_as: str | None = "",
    *,
    wait: bool = True,
) -> Awaitable[Any] | None:
    run.trail.append((" request", {"workflow": name, "parameters": clipped(parameters)}))
    if scope.trial is None:
        ticket = scope.workflow.tickets.get(run.ticket or 0) if scope.workflow else None
        callers = ticket.callers if ticket else ()
        return call_workflow(scope.plant, name, parameters, run.cause, wait=wait, callers=callers)
    find_workflow(scope.plant, name)
    return _at_once(scope.trial.answer(kept_as, name, scope.address, needed=bool(kept_as))) if wait else None


async def _at_once(answer: Any) -> Any:
    return answer
