"""What an event sets off: a trigger's own steps or else the workflow's, or for Run now all of them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

from tagwright.actors.condition import TagCondition
from tagwright.actors.triggers.trigger import TriggerSpec
from tagwright.actors.workflow.run import Cancelled, Run, Step
from tagwright.actors.workflow.scope import Scope, sequence
from tagwright.actors.workflow.spec import NO_TRIGGER, WorkflowSpec
from tagwright.actors.workflow.ticket import WhenBusy
from tagwright.runtime.errors import Refusal

_serials = count(1)


@dataclass(frozen=True, slots=True)
class Finally:
    steps: Step
    definition: Any
    """Stored with each run, so that it can be carried out even if the workflow is changed or deleted."""


@dataclass(frozen=True, slots=True)
class Chain:
    kind: str
    steps: Step
    trigger: TriggerSpec | None = None
    when_busy: WhenBusy = "skip"
    queue_limit: int = 0
    cleanup: Finally | None = None
    while_: TagCondition | None = None


class Chains:
    """Compiles a workflow's chains. Those that share the workflow's steps share their closures."""

    __slots__ = ("_scope", "_serial", "_shared", "_spec", "by_key", "cleanup")

    def __init__(self, spec: WorkflowSpec, scope: Scope) -> None:
        self._spec = spec
        self._scope = scope
        self._shared: dict[str, Step] = {}
        self._serial = next(_serials)
        self.by_key: dict[str, Chain] = {}
        self.cleanup = None
        if spec.finally_:
            steps = replace(scope, on_error=spec.on_error).steps(spec.finally_, "finally")
            definition = spec.model_dump(include={"name", "on_error", "finally_"}, exclude_unset=True)
            self.cleanup = Finally(steps, definition)

    def key(self, trigger: int | None, *, by_hand: bool = False) -> str:
        """What an event names its chain by: one trigger's, or all of them. It is compiled when first needed.

        With the serial number, an event from before a change can never start a chain from after it.
        """
        kind = "manual" if trigger is None else self._spec.triggers[trigger].kind
        key = f"{kind}/{self._serial}/{trigger}{'/by hand' * by_hand}"
        if key not in self.by_key:
            self.by_key[key] = self.of_all() if trigger is None else self.of_trigger(trigger, by_hand=by_hand)
        return key

    def of_trigger(self, index: int, *, by_hand: bool = False) -> Chain:
        """For the trigger's own events or, by hand, for what it would report now."""
        trigger = self._spec.triggers[index]
        scope = self._scope_of(index)
        parts = [trigger.by_hand(scope) if by_hand else None, self._steps_of(index), trigger.branches(scope)]
        steps = sequence([part for part in parts if part is not None])
        if trigger.while_ is not None and self._scope.trial is None:
            steps = _only_while(trigger.while_.checker(scope.plant), trigger.while_.lapsed(), steps)
        limit = trigger.queue_limit or self._spec.queue_limit
        return Chain(trigger.kind, steps, trigger, trigger.when_busy, limit, self.cleanup, trigger.while_)

    def of_all(self) -> Chain:
        triggers = self._spec.triggers
        # A trigger with steps of its own is a group. All others are one group, in the first one's place.
        groups: dict[int | None, list[int]] = {}
        for index, trigger in enumerate(triggers):
            if trigger.enabled:
                groups.setdefault(None if trigger.steps is None else index, []).append(index)
        parts: list[Step] = []
        for group in groups.values():
            preludes = (triggers[index].by_hand(self._scope_of(index)) for index in group)
            parts += [
                _entering(triggers[group[0]]),
                *islice(filter(None, preludes), 1),
                self._steps_of(group[0]),
            ]
        steps = sequence(parts) if parts else _without_trigger
        return Chain("manual", steps, None, "skip", self._spec.queue_limit, self.cleanup)

    def _scope_of(self, index: int) -> Scope:
        on_error = self._spec.triggers[index].on_error or self._spec.on_error
        return replace(self._scope, on_error=on_error, address=f"triggers[{index}]")

    def _steps_of(self, index: int) -> Step:
        scope, own = self._scope_of(index), self._spec.triggers[index].steps
        if own is not None:
            return scope.steps(own, "steps")
        if scope.on_error not in self._shared:
            self._shared[scope.on_error] = replace(scope, address="").steps(self._spec.steps, "steps")
        return self._shared[scope.on_error]


def _without_trigger(_run: Run) -> None:
    raise Refusal(NO_TRIGGER)


def _entering(trigger: TriggerSpec) -> Step:
    def enter(run: Run) -> None:
        run.chain = replace(run.chain, trigger=trigger)

    return enter


def _only_while(holds: Callable[[], bool], lapsed: str, steps: Step) -> Step:
    def guarded(run: Run) -> Awaitable[object] | None:
        if not holds():
            raise Cancelled(lapsed)
        return steps(run)

    return guarded
