"""Between values and the bytes of registers, as they are on the wire.

A decoder raises `NoValue` for bytes that are no measurement. An encoder raises `Refusal` for a value that
does not fit: it never wraps, clamps or cuts.
"""

import math
import struct
from abc import ABC, abstractmethod
from array import array
from contextlib import suppress
from typing import Any

from tagwright.drivers.point import INTEGER_RANGES, Point, shortest_float32
from tagwright.runtime.errors import Refusal

NUMBER_FORMATS = {
    "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "int64": "q", "uint64": "Q", "float32": "f", "float64": "d",
}  # fmt: skip


class NoValue(Exception):
    """The message is the reason for the tag's bad quality."""


def swap_bytes(data: bytes) -> bytes:
    registers = array("H", data)
    registers.byteswap()
    return registers.tobytes()


class Codec(ABC):
    count = 1
    """How many registers, or coils, a value takes."""

    @abstractmethod
    def decode(self, data: bytes) -> Any: ...

    @abstractmethod
    def encode(self, value: Any) -> bytes: ...


class Bit(Codec):
    """True if the data has the bit that `mask` has. A coil is given as one byte, 0 or 1."""

    def __init__(self, mask: bytes = b"\x01") -> None:
        self.mask = mask
        self._bit = int.from_bytes(mask)

    @classmethod
    def of_register(cls, bit: int, order: str) -> "Bit":
        return cls((1 << bit).to_bytes(2, "little" if _swaps_bytes(order) else "big"))

    def decode(self, data: bytes) -> bool:
        return int.from_bytes(data) & self._bit != 0

    def encode(self, value: Any) -> bytes:
        if value not in (True, False):
            raise Refusal(f"{value!r} is not true or false")
        return self.mask if value else bytes(len(self.mask))


class Text(Codec):
    def __init__(self, length: int, order: str) -> None:
        self.count = (length + 1) // 2
        self._length = length
        self._arrange = swap_bytes if _swaps_bytes(order) else bytes

    def decode(self, data: bytes) -> str:
        return self._arrange(data)[: self._length].partition(b"\0")[0].decode(errors="replace")

    def encode(self, value: Any) -> bytes:
        if not isinstance(value, str):
            raise Refusal(f"{value!r} is not text")
        if "\0" in value:
            raise Refusal("the text holds a NUL character, where the device would take it to end")
        data = value.encode()
        if len(data) > self._length:
            raise Refusal(f"the text takes {len(data)} bytes, and the tag's length is {self._length}")
        return self._arrange(data.ljust(self.count * 2, b"\0"))


class Number(Codec):
    """Raises `ValueError` for a sentinel that the type cannot hold."""

    def __init__(self, point: Point, order: str) -> None:
        self._point = point
        self._type = str(point.type)
        self._is_whole = self._type in INTEGER_RANGES
        self._is_scaled = point.is_scaled
        self._is_plain = self._is_whole and not self._is_scaled
        # Each order is big or little-endian, with or without a swap inside every register.
        self._endian = ">" if order in ("ABCD", "BADC") else "<"
        self._is_mixed = order in ("BADC", "CDAB")
        self._struct = struct.Struct(self._endian + NUMBER_FORMATS[self._type])
        self.count = self._struct.size // 2
        self._sentinels = {data: each for each in point.sentinels for data in self._patterns(each)}

    def decode(self, data: bytes) -> int | float:
        if self._sentinels and data in self._sentinels:
            raise NoValue(f"the device reports {self._sentinels[data]}, a sentinel that means no value")
        value: int | float = self._struct.unpack(swap_bytes(data) if self._is_mixed else data)[0]
        if self._is_plain:
            return value
        if self._type == "float32":
            value = shortest_float32(value)
        if self._is_scaled:
            value = self._point.to_engineering(value)
        if not math.isfinite(value):
            raise NoValue(f"the device reports {'NaN' if math.isnan(value) else 'infinity'}")
        return value

    def encode(self, value: Any) -> bytes:
        if type(value) not in (int, float) or not -math.inf < value < math.inf:
            raise Refusal(f"{value!r} is not a number")
        raw = self._point.to_raw(value, whole=self._is_whole)
        if self._is_whole and raw != int(raw):
            raise Refusal(f"{value} is not a whole number, and the tag is {self._type}")
        try:
            data = self._pack(int(raw) if self._is_whole else raw)
            self.decode(data)
        except (struct.error, OverflowError):
            raise Refusal(f"{value} does not fit in {self._type}{self._range()}") from None
        except NoValue as reason:
            raise Refusal(f"{value} would be read back as bad, because then {reason}") from None
        return data

    def _pack(self, raw: int | float) -> bytes:
        data = self._struct.pack(raw)
        return swap_bytes(data) if self._is_mixed else data

    def _range(self) -> str:
        if not self._is_whole:
            return ""
        low, high = sorted(map(self._point.to_engineering, INTEGER_RANGES[self._type]))
        return f", which holds {low} to {high}" + (" at this scale" if self._is_scaled else "")

    def _patterns(self, sentinel: Any) -> list[bytes]:
        """Manuals give a sentinel as a value (-32768) or as its bits (0x8000). Either one matches."""
        patterns = []
        if isinstance(sentinel, str) and sentinel.lower().startswith("0x"):
            with suppress(ValueError):
                sentinel = int(sentinel, 16)
        if type(sentinel) in (int, float):
            with suppress(struct.error, OverflowError):
                patterns.append(self._pack(sentinel))
        if type(sentinel) is int and 0 <= sentinel < 1 << 16 * self.count:
            bits = sentinel.to_bytes(2 * self.count, "big" if self._endian == ">" else "little")
            patterns.append(swap_bytes(bits) if self._is_mixed else bits)
        if not patterns:
            raise ValueError(
                f"{self._type} cannot hold the sentinel {sentinel}. Write the raw value, before scaling, "
                f"in decimal or with 0x in front, such as 0x{'FFFF' * self.count}"
            )
        return patterns


def _swaps_bytes(order: str) -> bool:
    return order in ("BADC", "DCBA")
