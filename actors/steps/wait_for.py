"""`waitFor`: wait until a tag's condition holds."""

import asyncio
from collections.abc import Awaitable
from typing import Any, Literal

from tagwright.actors.condition import TagCondition
from tagwright.actors.plant.known import TagPath
from tagwright.actors.steps.step import As, StepSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import Message
from tagwright.runtime.model import MAX_WAIT_MS, Period
from tagwright.runtime.topic import Listener


class WaitForSpec(TagCondition, StepSpec):
    kind: Literal["waitFor"]
    path: TagPath
    timeout_ms: Period | None = None
    as_: As = None
    """The value that ended the wait."""

    def compile(self, scope: Scope) -> Step:
        tag, holds, clock = scope.plant.tags[self.path], self.checker(scope.plant), scope.plant.clock
        timeout_ms = self.timeout_ms or MAX_WAIT_MS

        async def wait(run: Run, found: asyncio.Future[Any], listener: Listener) -> None:
            try:
                async with clock.timeout(timeout_ms / 1000):
                    run.keep(scope.address, self.as_, await found)
            except TimeoutError:
                raise Refusal(f"timed out after {timeout_ms} ms of waiting for {self.in_words()}") from None
            finally:
                tag.updates.unsubscribe(listener)

        def listen(run: Run) -> Awaitable[None]:
            """At once, and not when the run's task begins, or a short pulse could slip by."""
            found: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

            def look_at(update: Message) -> None:
                if not found.done() and self.holds_for(update[1]):
                    found.set_result(update[2][0]["value"])

            tag.updates.subscribe(listener := Listener(look_at))
            return wait(run, found, listener)

        def wait_for(run: Run) -> Awaitable[None] | None:
            if scope.trial is not None:
                run.keep(scope.address, self.as_, scope.trial.written.get(self.path, tag.sample[0]))
            elif holds():
                run.keep(scope.address, self.as_, tag.sample[0])
            else:
                return listen(run)
            return None

        return wait_for
