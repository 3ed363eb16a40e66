"""What the triggers that watch a tag share."""

from typing import TYPE_CHECKING, TypeVar

from tagwright.actors.condition import WatchedTag
from tagwright.actors.triggers.trigger import Subscribed, TriggerSpec, supply
from tagwright.actors.workflow.run import Run, Step
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.workflow.scope import Scope


class WatchingSpec(TriggerSpec):
    path: WatchedTag = ""

    def by_hand(self, scope: "Scope") -> Step:
        def current_sample(run: Run) -> None:
            tag = scope.plant.tag(self.path)
            supply(run, tag.event(tag.sample, tag.sample[0], False, run.cause)[0])

        return current_sample


S = TypeVar("S", bound=WatchingSpec)


class Watching(Subscribed[S]):
    """Gets the tag's `("update", number, event)`."""

    def topic(self) -> Topic:
        self.tag = self.plant.tags[self.spec.path]
        return self.tag.updates
