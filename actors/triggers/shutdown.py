"""`shutdown`: fires on a graceful stop, while devices and the store are still open."""

from typing import TYPE_CHECKING, Literal

from tagwright.actors.causes import root
from tagwright.actors.triggers.trigger import Subscribed, TriggerSpec
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


class ShutdownSpec(TriggerSpec):
    kind: Literal["shutdown"]

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "Shutdown":
        return Shutdown(self, workflow, index, key)


class Shutdown(Subscribed[ShutdownSpec]):
    def topic(self) -> Topic:
        return self.plant.lifecycle

    def on_receive(self, message: Message) -> None:
        if message[0] == "shutdown":
            self.fire_with({}, root("shutdown"))
