"""One tag on its topic: what each message means for it, and how its own writes fit in between."""

from collections import deque
from typing import Any

from tagwright.drivers.driver import Reading
from tagwright.drivers.mqtt.fields import MissingField, parse_field
from tagwright.drivers.mqtt.inbox import Arrival
from tagwright.drivers.mqtt.payloads import Payload, decode, encode
from tagwright.drivers.point import Point
from tagwright.runtime.errors import Refusal

MAX_AWAITED_ECHOES = 1000


class Source:
    __slots__ = ("_echoes", "_field", "_skips_missing", "newest", "newest_number", "point", "written_at")

    def __init__(self, point: Point, *, skips_missing: bool) -> None:
        self.point = point
        self.newest: Reading | None = None
        self.newest_number = 0
        self.written_at = 0
        """The number of the last message that came before a write's confirmation, and so is older than it."""
        self._field = parse_field(point.field)
        self._skips_missing = skips_missing
        self._echoes: deque[tuple[bytes, float]] | None = None

    def read(self, arrival: Arrival, payload: Payload, now: float) -> Reading | None:
        if (self._echoes and self._is_overtaken_echo(arrival.payload, now)) or (
            arrival.number <= self.written_at
        ):
            return None
        try:
            self.newest = (self.point.path, decode(payload, self.point, self._field), "good", None)
        except Refusal as refusal:
            if self._skips_missing and isinstance(refusal, MissingField):
                return None
            self.newest = (self.point.path, None, "bad", str(refusal))
        self.newest_number = arrival.number
        return self.newest

    def message_for(self, value: Any) -> tuple[bytes, Any]:
        """The payload that writes a value, and the value that it would be read back as."""
        data = encode(value, self.point, self._field)
        return data, decode(Payload(data), self.point, self._field)

    def expect_echo(self, data: bytes, until: float) -> None:
        """A write to the tag's own topic comes back, perhaps only after the next write."""
        self._echoes = self._echoes or deque(maxlen=MAX_AWAITED_ECHOES)
        self._echoes.append((data, until))

    def forget_echo(self) -> None:
        if self._echoes:
            self._echoes.pop()

    def _is_overtaken_echo(self, data: bytes, now: float) -> bool:
        echoes = self._echoes
        while echoes and echoes[0][1] < now:
            echoes.popleft()
        if not echoes or echoes[0][0] != data:
            return False
        echoes.popleft()
        return bool(echoes)
