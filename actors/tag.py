"""The tag actor: one value, its quality and its time, and who wants to hear of updates."""

import math
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause, described
from tagwright.actors.condition import as_number
from tagwright.actors.outage import Outage
from tagwright.actors.plant.section import Section
from tagwright.actors.records.shape import pack_sample, sample_variables
from tagwright.actors.tag_spec import TagSpec
from tagwright.actors.totals.actor import define_total, total_of
from tagwright.drivers.point import Quality
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.messages import Message
from tagwright.runtime.topic import Topic

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant

# Value, quality, wall time, cause, and why the quality is not good. A bad tag keeps its last value.
Sample = tuple[Any, Quality, float, Cause | None, str | None]

UNKNOWN_TO_DEVICES = {"unit", "description", "min", "max"}


class TagActor(Actor):
    """Takes `("write", value, cause, time)`, and from its device `("reading", reading, cause, time)`.

    Publishes `("update", number, event)`: the value for conditions (None if it is bad or no number), and
    the event for the runs that it starts. Anyone may read `sample`, which is replaced whole.
    """

    __slots__ = ("_name", "_ready_type", "_saved", "sample", "updates")

    def __init__(self, plant: "Plant", spec: TagSpec) -> None:
        super().__init__(plant.supervisor, f"tag/{spec.path}")
        self.plant = plant
        self.updates = Topic(plant.dispatcher)
        self.device: DeviceActor | None = None
        self.heard_at = self.clock.monotonic()
        """When it last had a good reading, changed or not, if its device does not vouch for steady values."""
        self._saved = plant.store.tables["tags"].changes
        self._name = spec.path
        self.define(spec)

    def define(self, spec: TagSpec) -> None:
        """Take a new definition. The actor stays, so that all who hold it go on working."""
        plant, old_device = self.plant, self.device
        reads_the_same = old_device is not None and self.spec.source() == spec.source()
        is_news_to_device = old_device is None or not spec.differs_only_in(self.spec, UNKNOWN_TO_DEVICES)
        self.spec: TagSpec = spec
        self.accept = spec.acceptor()
        self._ready_type = spec.ready_type()
        self._deadband = spec.deadband
        self.device = plant.devices[spec.device] if spec.device else None
        self._notes_readings = self.device is not None and not self.device.spec.confirms_steady_values
        if not is_news_to_device:
            return
        if old_device is not None:
            old_device.remove_tag(self)
        if self.device is None:
            self.sample: Sample = self._restored()
        else:
            if not reads_the_same:
                self.sample = self._without_value("it has not been read yet")
            self.device.add_tag(self)

    def restore(self, value: Any, quality: Quality, reason: str | None) -> None:
        """Take a total's stored value, which is no update."""
        self.sample = (value, quality, self.clock.now(), None, reason)

    def _without_value(self, reason: str) -> Sample:
        return (None, "bad", self.clock.now(), None, reason)

    def _restored(self) -> Sample:
        if (saved := self.plant.store.tables["tags"].get(self._name)) is not None:
            try:
                return (self.spec.converter()(saved[0]), "good", saved[2], saved[3], None)
            except TypeError:
                pass  # The tag has another type now.
        if self.spec.initial is None:
            return self._without_value("it has no initial value and has not been written yet")
        return (self.spec.initial, "good", self.clock.now(), None, None)

    def on_receive(self, message: Message) -> Any:
        verb, value, cause, at = message
        if verb != "write":
            return self._take_reading(value, cause, at, is_confirmation=verb == "written")
        if type(value) is not self._ready_type:
            if self.device is not None:
                return self._write_to_device(value, cause)
            value = self.accept(value)
        sample: Sample = (value, "good", at, cause, None)
        if self.updates.receivers:
            if self.updates.is_full():
                raise Unavailable(f"{self._name} is written faster than its triggers can follow")
            self._publish(sample, cause)
        self._saved[self._name] = self.sample = sample
        return None

    def _write_to_device(self, value: Any, cause: Cause) -> Any:
        assert self.device is not None
        try:
            accepted = self.check_write(value, cause)
        except Refusal as refusal:
            self.plant.audit.note(cause, "tag.write", self._name, value=value, error=str(refusal))
            raise
        return self.device.mailbox.call(("write", self._name, accepted, cause))

    def check_write(self, value: Any, cause: Cause) -> Any:
        """The value as it would be written, if nothing that can be known beforehand speaks against it."""
        value = self.accept(value)
        if self.device is not None:
            self.device.check_write(cause)
        return value

    def _take_reading(self, reading: Message, cause: Cause, at: float, *, is_confirmation: bool) -> None:
        value, quality, reason = reading
        last, last_quality, timestamp, last_cause, _ = self.sample
        if quality == "bad":
            value = last
        elif self._notes_readings and quality == "good":
            self.heard_at = self.clock.monotonic()
        if quality == last_quality and (
            (value == last and (type(value) is bool) == (type(last) is bool))
            or (self._deadband and not is_confirmation and self._is_within_deadband(value, last))
        ):
            self.sample = (last, quality, timestamp, last_cause, reason)
            return
        sample = (value, quality, at, cause, reason)
        if self.updates.receivers:
            self._publish(sample, cause)
        self.sample = sample

    def _is_within_deadband(self, value: Any, last: Any) -> bool:
        if type(value) not in (int, float) or type(last) not in (int, float):
            return False
        change: float = abs(value - last)
        if type(change) is float:
            # Allowing for binary fractions, or 0.3 - 0.1 would be less than a deadband of 0.2.
            change += 4 * math.ulp(abs(value) + abs(last))
        return change < self._deadband

    def _publish(self, sample: Sample, cause: Cause) -> None:
        previous, last_quality, _, _, _ = self.sample
        initial = previous is None and last_quality == "bad"
        event = self.event(sample, previous, initial, cause)
        self.updates.publish(("update", self.number(sample), event))

    def event(self, sample: Sample, previous: Any, initial: bool, cause: Cause) -> tuple[Any, ...]:
        value, quality, timestamp, _, _ = sample
        fields = (value, previous, quality, timestamp, self._name, self.spec.device, initial)
        return (sample_variables(*fields), cause, pack_sample(fields, cause))

    @staticmethod
    def number(sample: Sample) -> float | None:
        return None if sample[1] == "bad" else as_number(sample[0])

    def usable_value(self) -> Any:
        value, quality, _, _, reason = self.sample
        if quality == "bad":
            message = f"the quality of {self._name} is bad: {reason}"
            raise Outage(message, self.device) if self.device and not self.device.online else Refusal(message)
        return value

    def describe(self) -> dict[str, Any]:
        value, quality, timestamp, cause, reason = self.sample
        status = {"value": value, "quality": quality, "reason": reason, "timestamp": rfc3339(timestamp)}
        if (total := total_of(self.plant, self._name)) is not None:
            status["period"] = total.describe()
        return status | {"cause": described(cause), "droppedUpdates": self.updates.dropped}


def _apply(plant: "Plant", path: str, spec: TagSpec | None) -> None:
    if spec is None:
        tag = plant.tags.pop(path)
        if tag.device is not None:
            tag.device.remove_tag(tag)
        plant.store.tables["tags"].delete(path)
        tag.stop()
    elif path in plant.tags:
        plant.tags[path].define(spec)
    else:
        plant.tags[path] = plant.supervisor.start(TagActor(plant, spec))
    define_total(plant, path, plant.tags.get(path))


TAGS = Section(
    "tags",
    TagSpec,
    "path",
    _apply,
    lambda plant, path: plant.tags[path].describe(),
    frozenset({"value", "quality", "reason", "timestamp", "cause", "droppedUpdates", "period"}),
)
