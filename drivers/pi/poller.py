"""Keeping one stream subscribed: resolving its path, registering, and polling the marker on every tick."""

import logging
import math

from tagwright.drivers.pi.archive import Archive
from tagwright.drivers.pi.errors import NOT_FOUND, Rejected, Trouble
from tagwright.drivers.pi.spec import StreamSpec
from tagwright.drivers.pi.subscription import Subscription
from tagwright.drivers.pi.tags import StreamTags
from tagwright.drivers.pi.updates import Updates
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import Refusal

log = logging.getLogger(__name__)

MAX_PAUSE_S = 30.0
# Failures in a row after which a stream leaves its group, is reported, and gives up its marker.
ALONE_AFTER, REPORT_AFTER, REGISTER_AFTER = 2, 3, 6


class Poller:
    def __init__(
        self,
        stream: StreamSpec,
        subscription: Subscription,
        tags: StreamTags,
        updates: Updates,
        archive: Archive,
        clock: Clock,
    ) -> None:
        self.subscription = subscription
        self.tags = tags
        self._stream = stream
        self._updates = updates
        self._archive = archive
        self._clock = clock
        self._failures = 0
        self._alone = False

    @property
    def is_needed(self) -> bool:
        return self.subscription.listener is not None or bool(self.tags.points)

    async def keep_up(self, phase_s: float) -> None:
        """Ticks are counted from the clock's zero, so that streams of one phase fall due together."""
        subscription, clock, period_s = self.subscription, self._clock, self._stream.poll_seconds
        while self.is_needed:
            pause_s = min(2 ** min(self._failures - 1, 10), MAX_PAUSE_S) if self._failures > 1 else 0
            now = clock.monotonic()
            due = (math.floor((now + pause_s - phase_s) / period_s) + 1) * period_s + phase_s
            if self._failures or (subscription.marker and subscription.asked == subscription.answered):
                subscription.wanted.clear()
                timer = clock.call_later(due - now, subscription.wanted.set)
                try:
                    await subscription.wanted.wait()
                finally:
                    timer.cancel()
            if self.is_needed:
                await self._take_turn()
        subscription.marker = subscription.problem = None

    async def read_tags(self) -> None:
        if self.tags.points:
            try:
                web_id = await self._updates.resolve(self._stream.pi_path, alone=False)
                await self.tags.refresh(self._archive, web_id)
            except Refusal as refusal:
                self._fail(refusal)

    async def _take_turn(self) -> None:
        subscription = self.subscription
        try:
            await self._advance()
            if subscription.marker is not None:
                await self.tags.refresh(self._archive, subscription.marker.web_id)
        except Refusal as refusal:
            self._fail(refusal)
        else:
            if subscription.problem is not None:
                log.info("The PI stream %s works again", self._stream.name)
            self._failures, self._alone, subscription.problem = 0, False, None

    async def _advance(self) -> None:
        subscription, updates, path = self.subscription, self._updates, self._stream.pi_path
        request, needs_end = subscription.asked, subscription.end_asked > subscription.answered
        marker, end = subscription.marker, None
        if marker is not None:
            if needs_end:
                end = await self._archive.end_of(marker.web_id)
            try:
                marker, events = await updates.poll(marker, alone=self._alone)
            except Rejected:
                marker = subscription.marker = None
            else:
                subscription.marker = marker
                if events:
                    subscription.events += len(events)
                    subscription.tell(("events", events))
                    self.tags.take(events)
        is_new = marker is None
        if marker is None:
            # Resolved again, since a marker also dies when its attribute is deleted and made anew.
            web_id = await updates.resolve(path, alone=self._alone)
            # Before registering, so that the position is never ahead of an event that is still to come.
            end = await self._archive.end_of(web_id) if needs_end else None
            marker = subscription.marker = await updates.register(web_id, alone=self._alone)
            subscription.registrations += 1
            self.tags.doubt()
        if is_new or request > subscription.answered:
            subscription.answered = request
            subscription.tell(("begun", path, marker.web_id, is_new, request, end))

    def _fail(self, refusal: Refusal) -> None:
        subscription = self.subscription
        self._failures += 1
        if isinstance(refusal, Trouble):
            self._alone = refusal.may_be_one_stream and self._failures >= ALONE_AFTER
            if refusal.may_be_one_stream and self._failures >= REGISTER_AFTER:
                subscription.marker = None
            if self._failures < REPORT_AFTER:
                return
        else:
            self._alone = True
        is_unknown = isinstance(refusal, Rejected) and refusal.status == NOT_FOUND
        problem = (
            f"{self._stream.pi_path} {'was not found' if is_unknown else 'cannot be followed'}: {refusal}"
        )
        if subscription.problem is None:
            log.warning("The PI stream %s has no updates: %s", self._stream.name, problem)
        subscription.problem = problem
        self.tags.spoil(problem)
