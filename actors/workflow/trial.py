"""Trying a workflow, saved or not, without doing anything outside."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause
from tagwright.actors.records import shape
from tagwright.actors.workflow.chain import Chains
from tagwright.actors.workflow.ending import error_of, joined, record_of
from tagwright.actors.workflow.run import Run, Step, as_variables
from tagwright.actors.workflow.scope import Scope
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import EMPTY

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant

NOTE = "A trial: nothing was written."


class Trial:
    """The plant as a trial sees it: live, except for what the trial itself would have written."""

    def __init__(self, plant: "Plant", answers: Mapping[str, Any] = EMPTY) -> None:
        self.clock, self.zone = plant.clock, plant.zone
        self.written: dict[str, Any] = {}
        self._plant = plant
        self._answers = answers

    def value_of(self, path: str) -> Any:
        return self.written[path] if path in self.written else self._plant.value_of(path)

    def quality_of(self, path: str) -> str:
        return "good" if path in self.written else self._plant.quality_of(path)

    def write(self, path: str, value: Any) -> None:
        self.written[path] = self._plant.tag(path).accept(value)

    def answer(self, *names: str | None, needed: bool = True) -> Any:
        """The answer under the first name that has one: a step's `as`, what it calls, or its address."""
        for name in names:
            if name is not None and name in self._answers:
                return self._answers[name]
        if not needed:
            return None
        raise Refusal(
            f'a trial sends nothing, so it needs an answer: give answers["{next(filter(None, names))}"]'
        )


async def try_workflow(
    plant: "Plant",
    spec: WorkflowSpec,
    cause: Cause,
    parameters: Mapping[str, Any] = EMPTY,
    answers: Mapping[str, Any] = EMPTY,
    trigger: int | None = None,
) -> dict[str, Any]:
    """As Run now would go or, given a trigger's number, as firing that one would."""
    trial, owner = Trial(plant, answers), f"workflow/{spec.id}"
    chains = Chains(spec, Scope(plant, None, trial))
    run = Run(trial)
    run.chain = chains.of_all() if trigger is None else chains.of_trigger(trigger, by_hand=True)
    run.variables, asker = as_variables(parameters), cause[0].partition("/")[2]
    run.event = (run.variables, cause, shape.pack_input(run.variables, cause, requestedBy=asker))
    run.cause, run.started, run.trail, run.ticket = (owner, None, 1, cause), plant.clock.now(), [], None

    async def attempt(steps: Step) -> str | None:
        try:
            await run.take(steps)
        except Exception as raised:
            return error_of(raised, owner)
        return None

    error = await attempt(run.chain.steps)
    if chains.cleanup is not None:
        run.assign({"error": error})
        if (late := await attempt(chains.cleanup.steps)) is not None:
            error = joined(error, f"finally: {late}")
    record = record_of(run, plant.clock.now() - run.started, error)
    shown = shape.shown_record(record, detail=True)
    return shown | {"detail": {"messages": [], "requests": []} | shown["detail"], "trial": True, "note": NOTE}
