"""`networkEvent`: fires when a URL starts or stops answering."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from tagwright.actors.causes import root
from tagwright.actors.plant.known import known
from tagwright.actors.steps.step import Steps
from tagwright.actors.triggers.trigger import Trigger, TriggerSpec, supply
from tagwright.actors.web_client import WebClient, check_defined_url, check_url
from tagwright.actors.workflow.run import Run, Step
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Period, checked

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope

TIMEOUT_S = 3.0


def _variables(connected: bool) -> dict[str, Any]:
    return {"connected": connected, "state": "connected" if connected else "disconnected"}


class NetworkEventSpec(TriggerSpec):
    kind: Literal["networkEvent"]
    url: str = Field("", validate_default=True)
    interval_ms: Period = 60_000
    fire_on: Literal["any", "connected", "disconnected"] = "any"
    connected: Steps = ()
    disconnected: Steps = ()

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str, info: ValidationInfo) -> str:
        return url if known(info).draft and "@" not in url else checked(check_defined_url, url)

    async def is_connected(self, client: WebClient) -> bool:
        try:
            return bool(
                (await client.request("HEAD", check_url(self.url), {}, None, TIMEOUT_S))["status"] < 500
            )
        except Refusal:
            return False

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "NetworkEvent":
        return NetworkEvent(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step:
        async def check_now(run: Run) -> None:
            connected = scope.trial is not None or await self.is_connected(scope.plant.service(WebClient))
            supply(run, _variables(connected))

        return check_now

    def branches(self, scope: "Scope") -> Step:
        connected, disconnected = (
            scope.steps(self.connected, "connected"),
            scope.steps(self.disconnected, "disconnected"),
        )

        def follow(run: Run) -> Awaitable[object] | None:
            return connected(run) if run.event[0]["connected"] else disconnected(run)

        return follow


class NetworkEvent(Trigger[NetworkEventSpec]):
    def on_start(self) -> None:
        self._connected: bool | None = None
        self.supervisor.spawn(self, self._keep_checking(self.plant.service(WebClient)))

    async def _keep_checking(self, client: WebClient) -> None:
        while True:
            due = self.clock.monotonic() + self.spec.interval_ms / 1000
            self.tell_self(("checked", await self.spec.is_connected(client)))
            await self.clock.sleep(due - self.clock.monotonic())

    def on_receive(self, message: Message) -> None:
        before, self._connected = self._connected, message[1]
        variables = _variables(message[1])
        if (
            before is not None
            and before != self._connected
            and self.spec.fire_on in ("any", variables["state"])
        ):
            self.fire_with(variables, root("network"))

    def describe(self) -> dict[str, Any]:
        return {"connected": self._connected}
