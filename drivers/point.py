"""The part of a tag's definition that drivers see: where its value is, and how it is encoded."""

from decimal import Decimal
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
    field: str | None = None
    write_address: str | None = None

    @property
    def is_scaled(self) -> bool:
        return self.scale != 1 or self.offset != 0

    def to_engineering(self, raw: Any) -> Any:
        """Scale a number from the device. In decimal, so that 68 at 0.1 is 6.8 and not 6.800000000000001."""
        if not self.is_scaled:
            return raw
        return float(Decimal(repr(raw)) * Decimal(repr(self.scale)) + Decimal(repr(self.offset)))

    def to_raw(self, value: Any, *, whole: bool) -> Any:
        """Undo the scaling, to the nearest step if the device holds whole numbers."""
        if not self.is_scaled:
            return value
        raw = (Decimal(repr(value)) - Decimal(repr(self.offset))) / Decimal(repr(self.scale))
        return round(raw) if whole else float(raw)
