"""`forEach`: the same steps for each item of a list, in order."""

import asyncio
from collections.abc import Awaitable, Iterator
from typing import Any, Literal

from pydantic import Field

from tagwright.actors.expressions import compile_value, shown
from tagwright.actors.records.shape import MAX_TRAIL
from tagwright.actors.steps.step import Steps, StepSpec, Value, VariableName
from tagwright.actors.workflow.run import Aborted, Run, Step
from tagwright.actors.workflow.scope import Scope, forgiven, perform
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import FrozenMap

MAX_ITERATIONS = 1_000_000
YIELD_EVERY = 500
_CUT = (" log", f"(a record keeps {MAX_TRAIL:,} entries, so some rounds of a forEach are left out here)")


def _pause(run: Run) -> Awaitable[None]:
    """Or a long list would hold up the whole plant."""
    run.progress.is_pausing = True
    return asyncio.sleep(0)


class ForEachSpec(StepSpec):
    kind: Literal["forEach"]
    items: Value
    as_: VariableName = Field("item", alias="as")
    steps: Steps = ()

    def compile(self, scope: Scope) -> Step:
        evaluate, body, name = compile_value(self.items), scope.steps(self.steps, "steps"), self.as_
        if self.on_error == "continue":
            body = forgiven(body)  # with the next item

        def rounds(items: tuple[Any, ...], run: Run) -> Iterator[Step]:
            progress = run.progress
            outer = {key: run.variables[key] for key in (name, "index") if key in run.variables}
            for index, item in enumerate(items):
                progress.iterations += 1
                if progress.iterations > MAX_ITERATIONS:
                    raise Aborted(f"a run may go through {MAX_ITERATIONS:,} items")
                if progress.iterations % YIELD_EVERY == 0:
                    yield _pause
                if len(run.trail) > MAX_TRAIL:
                    run.trail[MAX_TRAIL:] = [_CUT]
                run.assign({"index": index, name: item})
                yield body
            rest = {key: value for key, value in run.variables.items() if key not in (name, "index")}
            run.variables = FrozenMap(rest | outer)

        def for_each(run: Run) -> Awaitable[None] | None:
            if not isinstance(items := evaluate(run), tuple):
                raise Refusal(f"forEach needs a list, not {shown(items)}")
            return perform(rounds(items, run), run)

        return for_each
