"""`tagStale`: fires once when a tag has had no good reading for a while."""

from typing import TYPE_CHECKING, Any, Literal

from tagwright.actors.triggers.trigger import supply
from tagwright.actors.triggers.watching import Watching, WatchingSpec
from tagwright.actors.workflow.run import Run, Step
from tagwright.runtime.messages import Message
from tagwright.runtime.model import Period

if TYPE_CHECKING:
    from tagwright.actors.workflow.actor import WorkflowActor
    from tagwright.actors.workflow.scope import Scope


class TagStaleSpec(WatchingSpec):
    kind: Literal["tagStale"]
    for_ms: Period

    def actor(self, workflow: "WorkflowActor", index: int, key: str) -> "TagStale":
        return TagStale(self, workflow, index, key)

    def by_hand(self, scope: "Scope") -> Step:
        sample = super().by_hand(scope)

        def with_reason(run: Run) -> None:
            supply(run, {"reason": scope.plant.tag(self.path).sample[4]})
            sample(run)

        return with_reason


class TagStale(Watching[TagStaleSpec]):
    """A polled or subscribed tag is fresh while it is good. Others are as fresh as their last value."""

    def on_start(self) -> None:
        super().on_start()
        self._good_at = self.clock.monotonic()
        self._is_good = self.tag.sample[1] == "good"
        self._reported: float | None = None
        self._timer = self.remind(self.spec.for_ms / 1000, ("check",))

    def on_stop(self) -> None:
        super().on_stop()
        self._timer.cancel()

    def on_receive(self, message: Message) -> None:
        now, device = self.clock.monotonic(), self.tag.device
        if device is not None and device.spec.confirms_steady_values:
            self._good_at = now if self._is_good else self._good_at
        else:
            self._good_at = self._last_good_at()
        if message[0] == "check":
            self._check(now)
        else:
            self._is_good = message[2][0]["quality"] == "good"
            self._good_at = now if self._is_good else self._good_at

    def _check(self, now: float) -> None:
        for_s = self.spec.for_ms / 1000
        left_s = self._good_at + for_s - now
        is_stale = left_s < 1e-5
        self._timer = self.remind(for_s if is_stale else left_s, ("check",))
        if is_stale and self._reported != self._good_at:
            self._reported = self._good_at
            reason = self.tag.sample[4] or f"no new value for {self.spec.for_ms} ms"
            self.fire_with({"path": self.spec.path, "reason": reason})

    def _last_good_at(self) -> float:
        device = self.tag.device
        is_heard = device is not None and not device.spec.confirms_steady_values
        return max(self._good_at, self.tag.heard_at) if is_heard else self._good_at

    def left_s(self) -> float | None:
        """Until the tag is stale. None while its device vouches for it."""
        device = self.tag.device
        if device is not None and device.spec.confirms_steady_values and self._is_good:
            return None
        return max(0, self._last_good_at() + self.spec.for_ms / 1000 - self.clock.monotonic())

    def describe(self) -> dict[str, Any]:
        return {"armed": self.left_s() is None or self._reported != self._last_good_at()}
