"""`startup`: fires once when the service has started."""

from typing import TYPE_CHECKING, Literal

from tagwright.actors.causes import root
from tagwright.actors.triggers.trigger import Subscribed, TriggerSpec
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Milliseconds
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor

PAUSE_S = 0.1


class StartupSpec(TriggerSpec):
    kind: Literal["startup"]
    wait_for_devices_ms: Milliseconds = 0

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "Startup":
        return Startup(self, workflow, index, key)


class Startup(Subscribed[StartupSpec]):
    """One that is made later, by a save or a resume, has missed the only `started` there will be."""

    def topic(self) -> Topic:
        return self.plant.lifecycle

    def on_receive(self, message: Message) -> None:
        if message[0] == "started":
            self.supervisor.spawn(self, self._wait())
        elif message[0] == "ready":
            self.fire_with({}, root("startup"))

    async def _wait(self) -> None:
        deadline = self.clock.monotonic() + self.spec.wait_for_devices_ms / 1000
        await self.clock.sleep(PAUSE_S)
        devices = self.plant.devices.values()
        while (left_s := deadline - self.clock.monotonic()) > 1e-5:
            if all(device.has_reported for device in devices):
                break
            await self.clock.sleep(min(left_s, PAUSE_S))
        self.tell_self(("ready",))
