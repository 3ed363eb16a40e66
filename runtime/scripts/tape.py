"""What a script has seen of the world: tags, times and random numbers, in order.

With these and the answers to its calls, another worker can bring a waiting script to where it was.
"""

from collections.abc import Sequence

MAX_BYTES = 1 << 20
ITEM_BYTES = 32
MAX_NOTED_READS = 2_000  # the different tags that a report names for one script

Observed = str | float


class Tape:
    __slots__ = ("_bytes", "_earlier", "_new", "_played")

    def __init__(self, earlier: Sequence[Observed] = ()) -> None:
        self._earlier = earlier
        self._played = 0
        self._new: list[Observed] = []
        self._bytes = 0

    def record(self, item: Observed) -> Observed:
        if self._bytes <= MAX_BYTES:
            self._new.append(self._counted(item))
        return item

    def play(self) -> Observed:
        self._played += 1
        return self._counted(self._earlier[self._played - 1])

    def is_played_out(self) -> bool:
        return self._played == len(self._earlier)

    def count(self, size_bytes: int) -> None:
        self._bytes += size_bytes

    def take_new(self) -> list[Observed] | None:
        """What was recorded since the last time, or None once there is too much to keep."""
        new, self._new = self._new, []
        return new if self._bytes <= MAX_BYTES else None

    def _counted(self, item: Observed) -> Observed:
        self._bytes += ITEM_BYTES + (len(item) if isinstance(item, str) else 0)
        return item
