"""`tagValue`: fires on every update of a tag while a condition holds."""

from typing import TYPE_CHECKING, Literal

from tagwright.actors.condition import OPERATORS, TagCondition
from tagwright.actors.triggers.watching import Watching, WatchingSpec
from tagwright.actors.workflow.ticket import WhenBusy
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor


class TagValueSpec(TagCondition, WatchingSpec):
    kind: Literal["tagValue"]
    when_busy: WhenBusy = "skip"

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "TagValue":
        return TagValue(self, workflow, index, key)


class TagValue(Watching[TagValueSpec]):
    __slots__ = ("_compare", "_threshold", "key", "target")

    def on_start(self) -> None:
        super().on_start()
        self._compare, self._threshold = OPERATORS[self.spec.operator], self.spec.threshold

    def on_receive(self, message: Message) -> None:
        _, number, event = message
        compare = self._compare
        if number is not None and compare(number, self._threshold):
            self.target.tell(("event", self.key, event, None))
