"""The actor behind a `counter` or `timeInState` tag. It feeds that tag as a device feeds its own."""

import logging
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import root
from tagwright.actors.cron.schedule import parse
from tagwright.actors.tag_spec import TagSpec
from tagwright.actors.totals.counting import Counting, Dial
from tagwright.actors.totals.periods import KEPT, Calendar, OpenPeriod, Period
from tagwright.drivers.point import INTEGER_RANGES, Quality
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Timer, rfc3339
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.tag import TagActor

log = logging.getLogger(__name__)

OPEN, ENDED = "totals", "ended periods"
NOTE_EVERY_S = 10.0
"""A crash turns this much watched time into unknown time, and what its row then waited for the disk."""
BLIND_LOOK_EVERY_S = 60.0


class TotalActor(Actor):
    """Takes its source's updates, `("attach",)`, `("tick",)` and `("periods",)`.

    The last is answered with the ended periods, each after its serial number, and the open one so far.
    """

    def __init__(self, plant: "Plant", tag: "TagActor") -> None:
        super().__init__(plant.supervisor, f"total/{tag.spec.path}")
        self.spec = tag.spec
        self._plant, self._tag = plant, tag
        self._open_rows, self._ended_rows = plant.store.tables[OPEN], plant.store.tables[ENDED]
        # Its source may change with every poll. What a crash takes back is counted again, or is unknown time.
        self._open_rows.is_unhurried = True
        self._kind = "counter" if self.spec.counter else "timeInState"
        self._cause = root(self.path)
        self._source: TagActor | None = None
        self._timer: Timer | None = None

    def on_start(self) -> None:
        now, row = self.clock.now(), self._open_rows.get(self.spec.path)
        if row is None or row[0] != self._kind:
            row = (self._kind, (now, now), (), "")
            self._ended_rows.delete(self.spec.path)
        self._period, self._counting = OpenPeriod(*row[1]), Counting(*row[2])
        self._counted: str = row[3]
        self._source_spec: TagSpec | None = None
        self._number: float | None = None
        self._is_doubted = False
        self._reckoned_at = self.clock.monotonic()
        self._pass_time()
        source = self._plant.tags.get(self.spec.totalled or "")
        is_good = (
            source is not None and source.sample[1] == "good" and source.number(source.sample) is not None
        )
        quality, reason = ("good", None) if is_good else self._quality()
        self._tag.restore(self._period.until(now).value, quality, reason)
        # As a message, since its source may be defined after it.
        self.mailbox.post(("attach",), urgent=True)

    def on_stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._source is not None:
            self._source.updates.unsubscribe(self.mailbox)
            self._source = None
            if self.mailbox.state == "stopped":
                self._pass_time()
                self._save()

    def on_receive(self, message: Message) -> Any:
        self._pass_time()
        cause, before = self._cause, (self._is_timing(), self._number is None)
        if message[0] == "attach":
            self._source = self._plant.tag(self.spec.totalled or "")
            self._source.updates.subscribe(self.mailbox)
        if (source := self._source) is not None:
            if (source.spec is not self._source_spec and self._follow(source.spec)) or message[0] == "attach":
                self._take(source.spec, source.number(source.sample), source.sample[1])
            elif message[0] == "update":
                _, number, (variables, cause, _) = message
                self._take(source.spec, number, variables["quality"])
        if message[0] != "update" or before != (self._is_timing(), self._number is None):
            self._set_timer()
        self._save()
        so_far = self._period.until(now := self.clock.now())
        self._tag.mailbox.tell(("reading", (so_far.value, *self._quality()), cause, now))
        if message[0] == "periods":
            return (*(self._ended_rows.get(self.spec.path) or (0, ())), tuple(so_far))
        return None

    def _calendar(self) -> Calendar | None:
        return Calendar(parse(self.spec.reset_on), self._plant.zone) if self.spec.reset_on else None

    def _is_timing(self) -> bool:
        return self.spec.time_in_state is not None and self.spec.time_in_state.holds_for(self._number)

    def _pass_time(self) -> None:
        now, monotonic, is_blind = self.clock.now(), self.clock.monotonic(), self._number is None
        elapsed_s, self._reckoned_at = monotonic - self._reckoned_at, monotonic
        watched_s = 0 if is_blind else elapsed_s
        self._counting.pass_time(watched_s, max(elapsed_s, now - self._period.seen) if is_blind else 0)
        if ended := self._period.advance(
            now, watched_s, self._calendar(), is_timing=self._is_timing(), is_blind=is_blind
        ):
            self._keep(ended)

    def _keep(self, ended: list[Period]) -> None:
        forgotten, kept = self._ended_rows.get(self.spec.path) or (0, ())
        # Serial numbers order them whatever the wall clock did, and are never used again.
        kept = (*kept, *((self._plant.runs.next_id(), *period) for period in ended))
        self._ended_rows.put(
            self.spec.path, (kept[-KEPT - 1][0] if len(kept) > KEPT else forgotten, kept[-KEPT:])
        )
        self._save()

    def _save(self) -> None:
        """The total and the last reading are in one row, so what a crash takes back is counted again."""
        row = (self._kind, (*vars(self._period).values(),), (*vars(self._counting).values(),), self._counted)
        self._open_rows.put(self.spec.path, row)

    def _follow(self, source: TagSpec) -> bool:
        """Whether the source now reads something else, of which the last reading says nothing."""
        self._source_spec, before, self._counted = source, self._counted, _identity_of(source)
        if (counter := self.spec.counter) is not None:
            self._dial = Dial(counter.rolls_over_at or _size_of(source), counter.max_per_minute)
        if self._counted != before:
            self._counting = Counting()
        return self._counted != before

    def _take(self, source: TagSpec, number: float | None, quality: Quality) -> None:
        self._number, self._is_doubted = number, quality != "good"
        if number is None or self.spec.counter is None:
            return
        before = self._counting.last
        counts, event = self._counting.take(number - source.offset if source.offset else number, self._dial)
        self._period.add(counts)
        if event not in (None, "rollOver") and type(number) is not bool:
            said = "%s went from %s to %s (a %s), so %s adds %s"
            log.info(said, source.path, before, number, event, self.spec.path, counts)

    def _set_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        timed = self.spec.time_in_state
        wait_s = BLIND_LOOK_EVERY_S if self._number is None else NOTE_EVERY_S
        if timed is not None and self._is_timing():
            wait_s = timed.update_ms / 1000
        if (calendar := self._calendar()) is not None:
            wait_s = min(wait_s, max(self._period.end(calendar) - self.clock.now(), 0.001))
        self._timer = self.remind(wait_s, ("tick",))

    def _quality(self) -> tuple[Quality, str | None]:
        if self._number is None:
            return "uncertain", f"{self.spec.totalled} is bad or no number, so the total may be too low"
        return ("uncertain", f"{self.spec.totalled} is uncertain") if self._is_doubted else ("good", None)

    def describe(self) -> dict[str, Any]:
        so_far, calendar = self._period.until(self._period.seen), self._calendar()
        return {
            "start": rfc3339(so_far.start),
            "end": calendar and rfc3339(self._period.end(calendar)),
            "unknownS": so_far.unknown_s,
            "carried": so_far.carried,
        }


def _size_of(source: TagSpec) -> float | None:
    if source.type == "int" or source.type not in INTEGER_RANGES:
        return None
    low, high = INTEGER_RANGES[source.type]
    return (high - low + 1) * abs(source.scale) if source.is_scaled else high - low + 1


def _identity_of(source: TagSpec) -> str:
    fields = ("path", "device", "address", "field", "type", "order", "bit", "scale", "offset")
    return source.model_dump_json(include=set(fields), exclude_defaults=True)


def total_of(plant: "Plant", path: str) -> TotalActor | None:
    actor = plant.supervisor.actors.get(f"total/{path}")
    assert actor is None or isinstance(actor, TotalActor)
    return actor


def define_total(plant: "Plant", path: str, tag: "TagActor | None") -> None:
    """Follow a tag's new definition, or its removal. The total goes on while it is of the same kind."""
    if (old := total_of(plant, path)) is not None:
        old.stop()
    if tag is not None and tag.spec.totalled:
        plant.supervisor.start(TotalActor(plant, tag))
    elif old is not None:
        plant.store.tables[OPEN].delete(path)
        plant.store.tables[ENDED].delete(path)
