"""The workflow actor: it admits events, and sees to it that two of its runs never overlap."""

import asyncio
from collections.abc import Awaitable
from itertools import count
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import MAX_DEPTH, Cause, links, loop_in, root
from tagwright.actors.failure_tag import FailureTag
from tagwright.actors.records import shape
from tagwright.actors.records.shape import FAILED, SUCCEEDED
from tagwright.actors.workflow.backlog import CHANGED, Backlog
from tagwright.actors.workflow.chain import Chain, Chains
from tagwright.actors.workflow.ending import error_of, record_of
from tagwright.actors.workflow.run import Event, Run
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.actors.workflow.ticket import Ticket
from tagwright.actors.workflow.waiting import WaitingRun
from tagwright.runtime.actor import Actor
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import Message
from tagwright.runtime.store import Record

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.triggers.trigger import Trigger

LOOP_GUARD = "loopGuard"
_serials = count(1)


class _Workbench:
    """What every run needs, shared by all workflows so that it stays in the processor's cache."""

    __slots__ = ("spare_run", "tools")

    def __init__(self, plant: "Plant") -> None:
        self.spare_run: Run | None = None
        self.tools = plant.clock.now, plant.store.ids, plant.runs.add


class WorkflowActor(Actor):
    """Takes `("event", chain key, event, ticket number or None)`.

    A run that never waits begins and ends inside that one message. One that does becomes a `WaitingRun`.
    """

    __slots__ = ("_bench", "_busy", "_failure_tag", "chains")

    mailbox_limit = 100_000

    def __init__(self, plant: "Plant", path: str) -> None:
        super().__init__(plant.supervisor, path)
        self.plant = plant
        self.spec: WorkflowSpec | None = None
        """None once it is deleted. The actor stays for as long as a `finally` is owed."""
        self.triggers: dict[int, Trigger[Any]] = {}
        self.waiting: WaitingRun | None = None
        self.backlog = Backlog(self)
        self.tickets: dict[int, Ticket] = {}
        self.chains: dict[str, Chain] = {}
        self._compiler: Chains | None = None
        self._failure_tag: FailureTag | None = None
        self._busy = False
        self._bench = plant.service(_Workbench)

    def on_start(self) -> None:
        if self.plant.runs.owed.get(self.path):
            self._busy = True
            self.mailbox.post(("next",), urgent=True)

    def on_stop(self) -> None:
        self.cut_off("the workflow had an internal error")
        self.backlog.drop("the workflow was stopped")

    def define(self, spec: WorkflowSpec | None) -> None:
        """Pausing leaves a waiting run alone, and saving the same again the queue too. A change ends both."""
        old, self.spec = self.spec, spec
        self.stop_triggers()
        if old is None:
            self._compile()
        elif spec is None or not old.has_same_work_as(spec):
            self.interrupt(CHANGED if spec else "the workflow was deleted")
            self._compile()
        elif old.enabled != spec.enabled:
            self.backlog.drop("the workflow was paused")
            self._compile()
        if old is not None or spec is None:
            self.mailbox.post(("next",), urgent=True)
        if spec is not None and spec.enabled and self._compiler is not None and not self.plant.stopping:
            for index, trigger in enumerate(spec.triggers):
                if trigger.enabled:
                    self.triggers[index] = trigger.actor(self, index, self._compiler.key(index))
            for actor in self.triggers.values():
                self.supervisor.start(actor)

    def _compile(self) -> None:
        spec = self.spec
        self._compiler = Chains(spec, Scope(self.plant, self)) if spec else None
        self.chains = self._compiler.by_key if self._compiler else {}
        # The same tag keeps its follower, which may still have to bring a device up to date.
        if self._failure_tag is not None and self._failure_tag.path != (spec and spec.failure_tag):
            self._failure_tag = None
        if self._failure_tag is None and spec is not None and spec.failure_tag is not None:
            self._failure_tag = FailureTag(self, self.plant, spec.failure_tag)

    def key_by_hand(self, trigger: int | None) -> str:
        """The chain for firing one trigger, or for Run now."""
        assert self._compiler is not None
        return self._compiler.key(trigger, by_hand=True)

    def stop_triggers(self, keep_kind: str | None = None) -> None:
        for index, trigger in list(self.triggers.items()):
            if trigger.spec.kind != keep_kind:
                self.triggers.pop(index).stop()

    def issue(self, ticket: Ticket) -> int:
        number = next(_serials)
        self.tickets[number] = ticket
        return number

    def admits(self, key: str) -> bool:
        """Whether an event for this chain would run, now or after a wait in the queue."""
        return self.mailbox.state != "stopped" and self.backlog.refusal(key) is None

    def on_receive(self, message: Message) -> Any:
        if self._busy or message[0] != "event":
            return self._receive_otherwise(message)
        _, key, event, ticket = message
        try:
            chain = self.chains[key]
        except KeyError:
            return self.skip(message, CHANGED)
        bench, steps = self._bench, chain.steps
        now, ids, record = bench.tools
        run, bench.spare_run = bench.spare_run or Run(self.plant), None
        run.variables, parent, packed_input = run.event = event
        run_id, depth = next(ids), parent[2] + 1
        run.cause = (self.path, run_id, depth, parent)
        run.chain, run.ticket = chain, ticket
        trail: list[Any] = []
        run.trail = trail
        run.started = started = now()
        try:
            if depth > MAX_DEPTH:
                raise Refusal(loop_in(run.cause))
            if chain.cleanup is not None:
                return self._wait(run, None)
            if (waiting := steps(run)) is not None:
                return self._wait(run, waiting)
        except Exception as error:
            return self._end_at_once(run, error_of(error, self.path))
        if ticket is not None or run.rare is not None or self._failure_tag is not None:
            return self._end_at_once(run, None)
        # What `_end_at_once` comes to when nobody waits for the outcome.
        record((self.path, run_id, started, SUCCEEDED, now() - started, chain.kind, packed_input, trail))
        bench.spare_run = run
        return None

    def _end_at_once(self, run: Run, error: str | None) -> None:
        record = record_of(run, self.clock.now() - run.started, error)
        self.plant.runs.add(record)
        self.conclude(run, record, handled=True)

    def _wait(self, run: Run, steps: Awaitable[object] | None) -> None:
        self._busy = True
        self.waiting = WaitingRun(self, run)
        self.waiting.begin(steps)

    def _receive_otherwise(self, message: Message) -> None:
        match message:
            case ("event", *_):
                self.backlog.hold(message)
            case ("next",):
                self._go_on()
            case ("cancel", run_id, reason):
                if self.waiting is not None and self.waiting.run_id == run_id:
                    self.waiting.cancel(reason)
            case ("withdraw", number, reason):
                if self.waiting is not None and self.waiting.run.ticket == number:
                    self.waiting.cancel(reason)
                self.backlog.drop(reason, lambda event: event[3] == number)

    def _go_on(self) -> None:
        """After a waiting run: what is owed comes first, then what has queued up."""
        if self.waiting is not None:
            return
        self._busy = False
        if not self.plant.stopping and (owed := self.plant.runs.owed.get(self.path)):
            self._busy = True
            self.waiting = WaitingRun.owed(self, owed.pop(0))
        elif self.backlog:
            self.on_receive(self.backlog.take())
            if self.waiting is None:
                self._busy = True
                self.mailbox.post(("next",), urgent=True)
        else:
            self.plant.runs.end_skips(self.path)
            if self.spec is None:
                del self.plant.workflows[self.path]
                self.stop()

    def run_is_over(self) -> None:
        self.waiting = None
        self.plant.runs.end_skips(self.path)
        self.tell_self(("next",))

    def on_dropped(self, message: Message, reason: str) -> None:
        if message[0] == "event":
            self.skip(message, reason)

    def skip(self, message: Message, reason: str) -> None:
        _, key, event, number = message
        record = self.plant.runs.skip(self.path, key.partition("/")[0], event[2], reason)
        if (ticket := self.tickets.pop(number, None)) is not None:
            ticket.on_end(record, False)

    def conclude(self, run: Run, record: Record, *, handled: bool) -> None:
        """Tell all who care how a run ended."""
        self.report(record, run.cause)
        if run.ticket is not None:
            ticket = self.tickets.pop(run.ticket)
            ticket.trouble = run.rare.trouble if run.rare else None
            ticket.on_end(record, handled)

    def report(self, record: Record, cause: Cause) -> None:
        if cause[2] > MAX_DEPTH:
            # What reacts to a stopped loop gets a fresh count, but only once, or that would be a loop too.
            if any(link[0] == LOOP_GUARD for link in links(cause)):
                return
            cause = (self.path, cause[1], 1, root(LOOP_GUARD))
        failed = record[shape.OUTCOME] == FAILED
        if self._failure_tag is not None:
            self._failure_tag.follow(failed, cause)
        if failed:
            self.plant.runs.announce_failure(record, cause)

    def offer(self, key: str, event: Event, ticket: Ticket) -> int:
        """Queued and never handed over, so that calls between workflows do not deepen the stack."""
        number = self.issue(ticket)
        self.mailbox.post(("event", key, event, number))
        return number

    def interrupt(self, reason: str) -> None:
        """Skip what is queued and cancel the waiting run. Its `finally` goes ahead."""
        self.backlog.drop(reason)
        if self.waiting is not None:
            self.waiting.cancel(f"cancelled: {reason}", handled=False)

    def cut_off(self, reason: str) -> None:
        """End the waiting run now. A `finally` that is not done stays owed."""
        if self.waiting is not None:
            self.waiting.cut_off(reason)

    def over(self) -> asyncio.Future[None] | None:
        return self.waiting.over() if self.waiting else None

    def describe(self) -> dict[str, Any]:
        waiting = self.waiting
        return {
            "running": waiting and waiting.run_id,
            "queued": len(self.backlog),
            "owed": waiting and waiting.owed_because,
        }
