"""`parallel`: several lists of steps side by side. The first to fail cancels the others."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tagwright.actors.steps.step import Steps, StepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope, cancel_soon
from tagwright.runtime.model import Period


def _steps_of(branch: Any) -> Any:
    """A branch is a list of steps, `{steps: [...]}` as a case of `switch` is, or a single step."""
    if isinstance(branch, dict):
        return branch["steps"] if branch.keys() == {"steps"} else [branch]
    return branch


class ParallelSpec(StepSpec):
    kind: Literal["parallel"]
    branches: tuple[Annotated[Steps, BeforeValidator(_steps_of)], ...] = Field(max_length=1000)
    timeout_ms: Period | None = None

    def deadline_ms(self) -> int | None:
        return self.timeout_ms

    def compile(self, scope: Scope) -> Step:
        branches = [scope.steps(steps, f"branches[{index}]") for index, steps in enumerate(self.branches)]

        def parallel(run: Run) -> Awaitable[None] | None:
            before, runs = run.variables, [run.branch() for _ in branches]
            tasks: list[asyncio.Future[Any]] = []
            try:
                for steps, branch in zip(branches, runs, strict=True):
                    if (waiting := steps(branch)) is not None:
                        tasks.append(asyncio.ensure_future(waiting))
            except Exception as error:
                if not tasks:
                    raise
                tasks.insert(0, asyncio.Future())
                tasks[0].set_exception(error)
            finally:
                _merge(run, before, runs)
            return _join(tasks, run, before, runs) if tasks else None

        return parallel


def _merge(run: Run, before: Mapping[str, Any], branches: Sequence[Run]) -> None:
    """What the branches set, the later branch winning."""
    for branch in branches:
        variables = branch.variables
        run.assign(
            {name: value for name, value in variables.items() if before.get(name, branch) is not value}
        )


async def _join(
    tasks: list[asyncio.Future[Any]], run: Run, before: Mapping[str, Any], runs: list[Run]
) -> None:
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        # No branch may go on into the next step, or into `finally`.
        cancel_soon(tasks)
        results = await asyncio.gather(*tasks, return_exceptions=True)
        _merge(run, before, runs)
    for result in results:
        if isinstance(result, Exception):
            raise result
