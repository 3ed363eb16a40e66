"""Which requests read a device's tags, and which tags a reply has changed."""

from collections.abc import Iterable, Sequence
from itertools import compress
from operator import itemgetter, ne

from tagwright.drivers.driver import Reading
from tagwright.drivers.modbus.codec import NoValue
from tagwright.drivers.modbus.slot import Slot

_BITS_OF_BYTE = [bytes(byte >> bit & 1 for bit in range(8)) for byte in range(256)]


class Block:
    """Tags of one table that one request reads. It remembers its last reply, to decode only what differs."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = slots
        self.address = min(slot.address for slot in slots)
        self.count = max(slot.end for slot in slots) - self.address.offset
        self._holds_bits = self.address.table.holds_bits
        width, start = 1 if self._holds_bits else 2, self.address.offset
        spans = [slice((slot.address.offset - start) * width, (slot.end - start) * width) for slot in slots]
        self._cut = itemgetter(*spans, slice(0))  # with a single item it would not give a tuple
        self._data: bytes | None = None
        self._parts: Sequence[bytes | None] = [None] * len(slots)

    def changes(self, data: bytes) -> list[Reading]:
        """Readings of the tags whose bytes are not as in the last reply."""
        if data == self._data:
            return []
        self._data = data
        parts = self._cut(b"".join([_BITS_OF_BYTE[byte] for byte in data]) if self._holds_bits else data)
        readings: list[Reading] = []
        for slot, part in compress(zip(self.slots, parts, strict=False), map(ne, parts, self._parts)):
            try:
                readings.append((slot.path, slot.codec.decode(part), "good", None))
            except NoValue as reason:
                readings.append((slot.path, None, "bad", str(reason)))
        self._parts = parts
        return readings

    def failure(self, reason: str) -> list[Reading]:
        self._data, self._parts = None, [None] * len(self.slots)
        return [(slot.path, None, "bad", reason) for slot in self.slots]

    def forget(self, slot: Slot) -> None:
        """Make the next reply count as a change of this tag."""
        self._data = None
        self._parts = [
            None if each is slot else part for each, part in zip(self.slots, self._parts, strict=False)
        ]

    def halves(self) -> list["Block"]:
        """Two blocks with the same tags between them, or none if all of them have the same registers."""
        spans = sorted({_span(slot) for slot in self.slots})
        if len(spans) == 1:
            return []
        middle = spans[len(spans) // 2]
        return [
            Block([slot for slot in self.slots if _span(slot) < middle]),
            Block([slot for slot in self.slots if _span(slot) >= middle]),
        ]


def plan(slots: Iterable[Slot], *, max_registers: int, max_bits: int, max_gap: int) -> list[Block]:
    """Join neighbours into blocks. No value is split, since its halves would be from different moments."""
    groups: list[list[Slot]] = []
    table, start, end = None, 0, 0
    for slot in sorted(slots, key=lambda slot: (slot.address, slot.end)):
        limit = max_bits if slot.address.table.holds_bits else max_registers
        if slot.address.table is not table or slot.address.offset > end + max_gap or slot.end - start > limit:
            groups.append([])
            table, start = slot.address
            end = start
        groups[-1].append(slot)
        end = max(end, slot.end)
    return [Block(group) for group in groups]


def _span(slot: Slot) -> tuple[int, int]:
    return slot.address.offset, slot.end
