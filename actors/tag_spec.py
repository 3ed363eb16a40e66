"""A tag's definition, and the rules for what may be written to it."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic.alias_generators import to_camel

from tagwright.actors.cron.schedule import CronText
from tagwright.actors.expressions import shown
from tagwright.actors.plant.known import DeviceName, known
from tagwright.actors.totals.spec import CounterSpec, TimeInStateSpec
from tagwright.drivers.point import INTEGER_RANGES, PROTOCOL_FIELDS, Point
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.messages import freeze
from tagwright.runtime.model import Json, Plain, as_flag, checked, untyped

FLOATS = ("float", "float32", "float64")
_DEVICE_ONLY = (*PROTOCOL_FIELDS, "scale", "offset", "deadband")
TOTAL_FIELDS = ("counter", "time_in_state", "reset_on")


def as_typed(value: Any, value_type: str | None) -> Any:
    """A value from a plant file, read as a tag of that type needs it: `1.10` is text for a string tag."""
    if isinstance(value, Plain):
        if value_type == "string":
            return str(value)
        if value_type == "bool":
            return as_flag(value)
    return value


class TagSpec(Point):
    device: DeviceName | None = None
    initial: Json = None
    min: float | None = None
    max: float | None = None
    deadband: float = Field(0, ge=0)
    unit: str = ""
    description: str = ""
    counter: CounterSpec | None = None
    """Makes this tag the total of a machine's counter, through its roll-overs and resets."""
    time_in_state: TimeInStateSpec | None = None
    """Makes this tag the seconds for which a condition has held."""
    reset_on: CronText | None = None
    """When such a total ends one period and begins the next from 0."""

    @field_validator("initial", mode="plain", json_schema_input_type=Any)
    @classmethod
    def _read_initial(cls, value: Any, info: ValidationInfo) -> Any:
        return checked(freeze, untyped(as_typed(value, info.data.get("type"))))

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise BadField("is above max", "min")
        if self.type in ("bool", "string", "json"):
            self._refuse_fields(
                ("min", "max", "scale", "offset", "deadband"), f"a {self.type} tag is no number"
            )
        if self.totalled or self.reset_on:
            self._check_total()
        elif self.device is None:
            self._check_memory_tag()
        elif self.initial is not None:
            raise BadField("only memory tags have one: a device tag is bad until it is read", "initial")
        elif (device := known(info).use("devices", self.device)) is not None:
            foreign = [name for name in PROTOCOL_FIELDS if name not in device.point_fields]
            self._refuse_fields(foreign, f"tags of {device.kind} devices have no such key")
            device.check_point(self)
        return self

    def _check_total(self) -> None:
        if not self.totalled:
            raise BadField("only a tag with counter or timeInState has periods", "resetOn")
        if self.counter and self.time_in_state:
            raise BadField("give either counter or timeInState", "timeInState")
        if self.totalled == self.path:
            raise BadField(
                "a total needs another tag to add up", "counter" if self.counter else "timeInState"
            )
        others = (*_DEVICE_ONLY, "device", "type", "initial", "min", "max", "writable")
        self._refuse_fields(others, "a total is worked out from another tag, and has no such key")

    @property
    def totalled(self) -> str | None:
        """The tag that this one adds up, if it is a total."""
        total = self.counter or self.time_in_state
        return total.path if total else None

    def _check_memory_tag(self) -> None:
        self._refuse_fields(_DEVICE_ONLY, "this needs a device: name the tag's device, or leave it out")
        if "writable" in self.model_fields_set and not self.writable:
            raise BadField("a memory tag can always be written", "writable")
        self.writable = True
        if self.initial is not None:
            try:
                self.initial = self.acceptor()(self.initial)
            except Refusal as refusal:
                raise BadField(str(refusal), "initial") from None

    def _refuse_fields(self, names: tuple[str, ...] | list[str], why: str) -> None:
        for name in self.model_fields_set.intersection(names):
            if getattr(self, name) != TagSpec.model_fields[name].default:
                raise BadField(why, to_camel(name))

    @property
    def is_bounded(self) -> bool:
        return self.min is not None or self.max is not None

    def source(self) -> list[Any]:
        """All that decides which value a reading gives."""
        names = sorted(Point.model_fields.keys() - {"writable", "poll_ms", "write_address"})
        return [self.device, *(getattr(self, name) for name in names)]

    def ready_type(self) -> object:
        """The Python type whose values need no further check, if there is one."""
        plain = {"bool": bool, "int": int, "float": float, "float64": float, "string": str}
        return None if self.is_bounded or self.device else plain.get(self.type or "")

    def converter(self) -> Callable[[Any], Any]:
        """Gives a value in this tag's type, or raises `TypeError` with what it must be."""
        if self.is_scaled or self.type in FLOATS:
            return _as_float
        if self.type is None and self.is_bounded:
            return _as_number
        return _CONVERTERS.get(self.type or "json", _as_given)

    def acceptor(self, *, bounds: bool = True) -> Callable[[Any], Any]:
        """Gives a value as it will be written, or raises a `Refusal` that says why it will not be."""
        path, convert, writable = self.path, self.converter(), self.writable
        why_not = "it is a total" if self.totalled else "a device tag needs writable: true"
        low, high = (self.min, self.max) if bounds else (None, None)

        def accept(value: Any) -> Any:
            if not writable:
                raise Refusal(f"{path} is not writable: {why_not}")
            try:
                value = convert(value)
            except TypeError as error:
                raise Refusal(f"{path} takes {error}, not {shown(value)}") from None
            if low is not None and value < low:
                raise Refusal(f"{shown(value)} is out of range: the min of {path} is {low:.15g}")
            if high is not None and value > high:
                raise Refusal(f"{shown(value)} is out of range: the max of {path} is {high:.15g}")
            return value

        return accept


def _as_given(value: Any) -> Any:
    return value


def _as_number(value: Any) -> Any:
    if type(value) is int or type(value) is float:
        return value
    raise TypeError("a number")


def _as_float(value: Any) -> float:
    return float(_as_number(value))


def _only(kind: type, wanted: str) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if type(value) is not kind:
            raise TypeError(wanted)
        return value

    return convert


def _whole(name: str, low: int, high: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        if not (type(value) is int or (type(value) is float and value.is_integer())):
            raise TypeError("a whole number")
        if type(value) is float and abs(value) >= 1 << 53:
            raise TypeError("a whole number that is exact, which a float of this size is not")
        if not low <= value <= high:
            raise TypeError(f"a number in the range of {name}, {low} to {high}")
        return int(value)

    return convert


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "bool": _only(bool, "true or false"),
    "string": _only(str, "text"),
    **{name: _whole(name, *limits) for name, limits in INTEGER_RANGES.items()},
}
