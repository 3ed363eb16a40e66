"""`tagChange`: fires on every update of a tag, a change of quality alone included."""

from typing import TYPE_CHECKING, Literal

from tagwright.actors.triggers.watching import Watching, WatchingSpec
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


class TagChangeSpec(WatchingSpec):
    kind: Literal["tagChange"]

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "TagChange":
        return TagChange(self, workflow, index, key)


class TagChange(Watching[TagChangeSpec]):
    def on_receive(self, message: Message) -> None:
        self.fire(message[2])
