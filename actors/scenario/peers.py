"""A stand-in for the paired appliances. Each has one listener for every message."""

from collections.abc import Callable, Iterable
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.messaging import next_hop
from tagwright.actors.scenario.format import PeerAnswer
from tagwright.actors.suggestions import nearest
from tagwright.runtime.errors import NotFound, Refusal, Unavailable


class StandInPeers:
    def __init__(self, names: Iterable[str]) -> None:
        self.answers = {name: PeerAnswer(name=name) for name in names}

    async def send(
        self,
        to: str,
        name: str,
        payload: Any,
        cause: Cause,
        _timeout_ms: float | None,
        on_count: Callable[[int], object],
        *,
        wait: bool,
    ) -> Any:
        next_hop(name, payload, cause)
        if (answer := self.answers.get(to)) is None:
            raise NotFound(f'there is no paired appliance "{to}"{nearest(to, self.answers)}')
        if answer.down:
            raise Unavailable(f'Message "{name}" was not sent to "{to}": the scenario has taken it down')
        on_count(1)
        if wait and answer.error is not None:
            raise Refusal(f'Message "{name}" handler failed: {answer.error}')
        return answer.reply if wait else 1
