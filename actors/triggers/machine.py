"""`machineOnline` and `machineOffline`: fire each time a device becomes connected, or disconnected."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from tagwright.actors.causes import root
from tagwright.actors.plant.known import reference
from tagwright.actors.triggers.trigger import Subscribed, TriggerSpec, supply
from tagwright.actors.workflow.run import Run, Step
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope


class MachineSpec(TriggerSpec):
    device: Annotated[str, reference("devices", draftable=True)] = Field("", validate_default=True)

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "Machine":
        return Machine(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step:
        def current_state(run: Run) -> None:
            device = scope.plant.devices.get(self.device)
            supply(run, {"device": self.device, "reason": device and device.reason})

        return current_state


class MachineOnlineSpec(MachineSpec):
    kind: Literal["machineOnline"]


class MachineOfflineSpec(MachineSpec):
    kind: Literal["machineOffline"]


class Machine(Subscribed[MachineSpec]):
    def topic(self) -> Topic:
        return self.plant.devices[self.spec.device].changes

    def on_receive(self, message: Message) -> None:
        state, reason = message
        if (state == "online") == isinstance(self.spec, MachineOnlineSpec):
            self.fire_with({"device": self.spec.device, "reason": reason}, root(f"device/{self.spec.device}"))
