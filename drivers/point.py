"""The part of a tag's definition that drivers see: where its value is, and how it is encoded."""

import struct
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tagwright.runtime.model import Flag, Json, Model, Name, Period

Quality = Literal["good", "uncertain", "bad"]

ValueType = Literal[
    "bool", "int", "float", "string", "json",
    "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64",
]  # fmt: skip

INTEGER_RANGES = {
    "int": (-(1 << 63), (1 << 64) - 1),
    **{f"int{bits}": (-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (16, 32, 64)},
    **{f"uint{bits}": (0, (1 << bits) - 1) for bits in (16, 32, 64)},
}

PROTOCOL_FIELDS = ("address", "order", "bit", "length", "sentinels", "poll_ms", "field", "write_address")


_FLOAT32 = struct.Struct("<f")


def shortest_float32(value: float) -> float:
    """The number that the PLC's own tools show: 123.456, not 123.45600128173828."""
    for digits in ("%.6g", "%.7g", "%.8g"):
        short = float(digits % value)
        if short == value or _FLOAT32.pack(short) == _FLOAT32.pack(value):
            return short
    return float(f"{value:.9g}")


@lru_cache(maxsize=256)
def _decimals(scale: float, offset: float) -> tuple[Decimal, Decimal]:
    return Decimal(repr(scale)), Decimal(repr(offset))


def _not_zero(scale: float) -> float:
    if scale == 0:
        raise ValueError("a scale of 0 would make every value the same")
    return scale


Order = Annotated[
    Literal["ABCD", "CDAB", "BADC", "DCBA"],
    BeforeValidator(lambda order: order.upper() if isinstance(order, str) else order),
]


class Point(Model):
    path: Name
    type: ValueType | None = None
    """Without one, a device tag takes whatever its protocol gives, if the protocol knows types."""
    writable: Flag = False
    scale: Annotated[float, AfterValidator(_not_zero)] = 1
    offset: float = 0

    address: str | None = Field(None, coerce_numbers_to_str=True, max_length=4096)
    order: Order | None = None
    bit: int | None = None
    length: int | None = None
    sentinels: tuple[Json, ...] = ()
    poll_ms: Period | None = None
    field: str | None = Field(None, coerce_numbers_to_str=True, max_length=4096)
    """Where the value is inside a JSON message: `humidity`, `motor.phases[0].amps`."""
    write_address: str | None = Field(None, coerce_numbers_to_str=True, max_length=4096)
    """Where writes go, if that is not `address`."""

    @property
    def is_scaled(self) -> bool:
        return self.scale != 1 or self.offset != 0

    def to_engineering(self, raw: Any) -> Any:
        """Scale a number from the device. In decimal, so that 68 at 0.1 is 6.8 and not 6.800000000000001."""
        if not self.is_scaled:
            return raw
        scale, offset = _decimals(self.scale, self.offset)
        return float((raw if type(raw) is int else Decimal(repr(raw))) * scale + offset)

    def to_raw(self, value: Any, *, whole: bool) -> Any:
        """Undo the scaling, to the nearest step if the device holds whole numbers."""
        if not self.is_scaled:
            return value
        scale, offset = _decimals(self.scale, self.offset)
        raw = (Decimal(repr(value)) - offset) / scale
        return round(raw) if whole else float(raw)
