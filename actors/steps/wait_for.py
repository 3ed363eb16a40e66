"""`waitFor`: wait until a tag's condition holds."""

from collections.abc import Awaitable
from typing import Literal

from tagwright.actors.condition import TagCondition
from tagwright.actors.plant.known import TagPath
from tagwright.actors.steps.step import As, StepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import MAX_WAIT_MS, Period


class WaitForSpec(TagCondition, StepSpec):
    kind: Literal["waitFor"]
    path: TagPath
    timeout_ms: Period | None = None
    as_: As = None
    """The value that ended the wait."""

    def compile(self, scope: Scope) -> Step:
        tag, holds, clock = scope.plant.tags[self.path], self.checker(scope.plant), scope.plant.clock
        timeout_ms = self.timeout_ms or MAX_WAIT_MS

        async def wait(run: Run) -> None:
            value = tag.sample[0]
            try:
                if not holds():
                    async with clock.timeout(timeout_ms / 1000):
                        update = await tag.updates.next(lambda update: self.holds_for(update[1]))
                    value = update[2][0]["value"]
            except TimeoutError:
                raise Refusal(f"timed out after {timeout_ms} ms of waiting for {self.in_words()}") from None
            run.keep(scope.address, self.as_, value)

        def wait_for(run: Run) -> Awaitable[None] | None:
            if scope.trial is not None:
                run.keep(scope.address, self.as_, scope.trial.written.get(self.path, tag.sample[0]))
            elif holds():
                run.keep(scope.address, self.as_, tag.sample[0])
            else:
                return wait(run)
            return None

        return wait_for
