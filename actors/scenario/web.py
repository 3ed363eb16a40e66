"""A stand-in for the plant's HTTP client. It gives the answers that the scenario has set."""

from collections.abc import Callable, Mapping
from typing import Any

from tagwright.actors.scenario.format import HttpAnswer
from tagwright.actors.web_client import SAFE_TO_REPEAT, public_url
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import OutcomeUnknown, Refusal
from tagwright.runtime.messages import FrozenMap


class StandInWeb:
    def __init__(self, clock: Clock, on_request: Callable[[dict[str, Any]], None]) -> None:
        self._answers: dict[tuple[str, str | None], HttpAnswer] = {}
        self._clock = clock
        self._on_request = on_request

    def answer_with(self, answer: HttpAnswer) -> None:
        key = answer.url, answer.method and answer.method.upper()
        self._answers.pop(key, None)
        self._answers[key] = answer

    async def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: str | None,
        timeout_s: float,
        whole: bool = True,
    ) -> FrozenMap:
        failed = f"{method} {public_url(url)} failed"
        matching = (
            key for key in reversed(self._answers) if url.startswith(key[0]) and key[1] in (None, method)
        )
        if (key := next(matching, None)) is None:
            raise Refusal(f"{failed}: no http step of the scenario gives an answer for it")
        if (answer := self._answers[key]).down:
            raise Refusal(f"{failed}: the scenario has taken it down")
        if method != "HEAD":  # or a `networkEvent` would fill the list
            self._on_request({"method": method, "url": public_url(url), "body": body})
        if answer.after:
            await self._clock.sleep(min(answer.after, timeout_s))
        if answer.after >= timeout_s:
            raise (Refusal if method in SAFE_TO_REPEAT else OutcomeUnknown)(
                f"{failed}: timed out after {timeout_s:g} s"
            )
        headers = FrozenMap({name.lower(): value for name, value in answer.headers.items()})
        return FrozenMap(
            status=answer.status, headers=headers, body=answer.body if answer.json_ is None else answer.json_
        )
