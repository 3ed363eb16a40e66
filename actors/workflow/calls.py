"""Starting a workflow from outside it: Run now, firing one trigger, and calls from other runs."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterable, Mapping
from functools import partial
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records import shape
from tagwright.actors.suggestions import nearest
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.actors.workflow.run import as_variables
from tagwright.actors.workflow.ticket import Ticket, WhenBusy
from tagwright.runtime.errors import NotFound, Refusal, Unavailable
from tagwright.runtime.store import Record

ANSWER_WITHIN_S = 60.0


class Waits:
    """Who waits for whom. Since runs of one workflow never overlap, a circle here would never end."""

    def __init__(self, _plant: Plant) -> None:
        self._callees: dict[str, dict[asyncio.Future[Any], str]] = {}

    def route(self, start: str, end: str) -> list[str] | None:
        """The workflows through which `start` waits for `end`, both included."""
        routes, seen = [[start]], {start}
        for route in routes:
            if route[-1] == end:
                return route
            # An answer that has been given counts at once, and not only when its callback has run.
            waits = self._callees.get(route[-1], {})
            further = {callee for until, callee in waits.items() if not until.done()} - seen
            routes += [[*route, callee] for callee in further]
            seen |= further
        return None

    def refuse_circle(self, caller: str, callee: str) -> None:
        if (route := self.route(callee, caller)) is not None:
            raise _loop([*route, callee])

    def add(self, caller: str, callee: str, until: asyncio.Future[Any]) -> None:
        self.refuse_circle(caller, callee)
        self._callees.setdefault(caller, {})[until] = callee
        until.add_done_callback(partial(self._remove, caller))

    def _remove(self, caller: str, until: asyncio.Future[Any]) -> None:
        del self._callees[caller][until]
        if not self._callees[caller]:
            del self._callees[caller]


def _loop(paths: Iterable[str]) -> Refusal:
    circle = " -> ".join(path.partition("/")[2] for path in paths)
    return Refusal(f"this would be a loop in the call chain: {circle}")


class Call(Ticket):
    """One start of a workflow. `ended` gives its record, which may be that of a skip."""

    def __init__(self, workflow: WorkflowActor, when_busy: WhenBusy) -> None:
        self.when_busy = when_busy
        self.workflow = workflow
        self.ended: asyncio.Future[Record] = asyncio.get_running_loop().create_future()
        self.run_id: int | None = None
        self.reply: Any = None
        self._number = 0

    def start(
        self, parameters: Mapping[str, Any], cause: Cause, trigger: int | None = None, **fields: Any
    ) -> None:
        """`fields`, such as `requestedBy`, go to the top level of the record."""
        variables = as_variables(parameters)
        event = (variables, cause, shape.pack_input(variables, cause, **fields))
        self._number = self.workflow.offer(self.workflow.key_by_hand(trigger), event, self)

    def withdraw(self, reason: str) -> None:
        """Cancel the run, or take it out of the queue."""
        self.workflow.mailbox.post(("withdraw", self._number, reason), urgent=True)

    def on_start(self, run_id: int) -> None:
        self.run_id = run_id

    def on_reply(self, value: Any) -> None:
        self.reply = value

    def on_end(self, record: Record, handled: bool) -> None:
        if not self.ended.done():
            self.ended.set_result(record)


def find_workflow(plant: Plant, name: str) -> WorkflowActor:
    """By id, or by the name that the id was made from."""
    for key in (name, id_from(name)):
        if (workflow := plant.workflows.get(f"workflow/{key}")) is not None and workflow.spec is not None:
            return workflow
    raise NotFound(f'there is no workflow "{name}"{nearest(name, plant.specs["workflows"])}')


async def run_now(
    plant: Plant, name: str, parameters: Mapping[str, Any], cause: Cause, trigger: int | None = None
) -> dict[str, Any]:
    """For a person. Gives the record once it is on disk, or as it stands after a minute."""
    plant.check_running()
    call = Call(find_workflow(plant, name), "skip")
    assert call.workflow.spec is not None
    if trigger is not None and trigger >= len(call.workflow.spec.triggers):
        raise NotFound(f'the workflow "{name}" has no trigger {trigger}: they are counted from 0')
    call.start(parameters, cause, trigger, requestedBy=cause[0].partition("/")[2])
    with contextlib.suppress(TimeoutError):
        async with plant.clock.timeout(ANSWER_WITHIN_S):
            await asyncio.shield(call.ended)
    record = call.ended.result() if call.ended.done() else plant.runs.find_open(call.run_id or 0)
    if record is None:
        call.withdraw("it had not begun after a minute")
        raise Unavailable(f'the workflow "{name}" did not begin the run within a minute')
    await plant.store.try_commit()
    return shape.shown_record(record, detail=True)


def call_workflow(
    plant: Plant,
    name: str,
    parameters: Mapping[str, Any],
    cause: Cause,
    *,
    wait: bool = True,
    callers: tuple[str, ...] = (),
    **fields: Any,
) -> Awaitable[Any] | None:
    """For another run. With `wait`, the awaitable gives the callee's reply, and fails if the callee does.

    `callers` are those of the calling run, as its ticket has them.
    """
    call = Call(find_workflow(plant, name), "queue")
    callee, call.callers = call.workflow, (*callers, cause[0])
    assert callee.spec is not None
    if not callee.spec.enabled:
        raise Refusal(f'the workflow "{name}" is paused')
    if callee.path in call.callers:
        raise _loop([*call.callers[call.callers.index(callee.path) :], callee.path])
    if wait:
        plant.service(Waits).add(cause[0], callee.path, call.ended)
    elif len(callee.backlog) >= callee.spec.queue_limit:
        raise Refusal(f'the queue of the workflow "{name}" is full')
    call.start(parameters, cause, **fields)
    return _result_of(call, name) if wait else None


async def _result_of(call: Call, name: str) -> Any:
    try:
        record = await call.ended
    except asyncio.CancelledError:
        call.withdraw("cancelled: its caller no longer waits for it")
        raise
    if record[shape.OUTCOME] != shape.SUCCEEDED:
        verb = "failed" if record[shape.OUTCOME] == shape.FAILED else "was skipped"
        raise call.failure(f'the workflow "{name}" {verb}: {shape.extra_of(record)["error"]}')
    return call.reply
