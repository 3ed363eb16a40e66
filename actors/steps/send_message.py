"""`sendMessage`: a message to every listener of a name or, with `wait`, a request."""

from collections.abc import Awaitable
from typing import Literal

from pydantic import Field

from tagwright.actors.exchanges import request_in_run, send_in_run, send_to_peer_in_run
from tagwright.actors.expressions import compile_text, compile_value
from tagwright.actors.steps.step import As, Text, Value, WaitingStepSpec, keeping
from tagwright.actors.workflow.run import Run, Step
from tagwright.actors.workflow.scope import Scope
from tagwright.runtime.model import Flag


class SendMessageSpec(WaitingStepSpec):
    kind: Literal["sendMessage"]
    name: Text = Field(min_length=1)
    payload: Value = None
    wait: Flag = False
    to: Text | None = Field(None, min_length=1)
    """A paired appliance, whose listeners get it instead of those here."""
    as_: As = None
    """The answer to a request, or else the number of recipients."""

    def deadline_ms(self) -> None:
        """A request, and a message to another appliance, has its own."""

    def compile(self, scope: Scope) -> Step:
        name, payload = compile_text(self.name), compile_value(self.payload)

        def send(run: Run) -> None:
            run.keep(scope.address, self.as_, send_in_run(scope, run, name(run), payload(run)))

        def request(run: Run) -> Awaitable[None]:
            answer = request_in_run(scope, run, name(run), payload(run), self.timeout_ms, self.as_)
            return keeping(answer, run, scope.address, self.as_)

        if self.to is None:
            return request if self.wait else send
        to = compile_text(self.to)

        def to_peer(run: Run) -> Awaitable[None]:
            result = send_to_peer_in_run(
                scope, run, to(run), name(run), payload(run), self.timeout_ms, self.as_, wait=self.wait
            )
            return keeping(result, run, scope.address, self.as_)

        return to_peer
