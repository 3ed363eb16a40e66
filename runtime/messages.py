"""Messages and the data inside them.

A message is a tuple that starts with a verb, and its msgpack form is that tuple as an array. All data in
it is frozen: lists are tuples and maps refuse changes. So any number of actors can share one decoded
message, and none can reach another's state through it.
"""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import msgpack
import msgspec

from tagwright.runtime.errors import Refusal

Message = tuple[Any, ...]

MAX_DEPTH = 64
MAX_VALUE_BYTES = 1 << 20
MIN_INT, MAX_INT = -(1 << 63), (1 << 64) - 1
TOO_LARGE = f"the value is too large: the limit is {MAX_VALUE_BYTES:,} bytes"


class FrozenMap(dict[str, Any]):
    __slots__ = ()

    def _refuse(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise TypeError("data in a message cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenMap, (dict(self),)


EMPTY = FrozenMap()
# Any key that could be packed is read back, or one odd row would keep the whole store from opening.
_FROZEN = {"use_list": False, "object_hook": FrozenMap, "strict_map_key": False}


# msgspec writes the same bytes as msgpack in a third of the time, and every run's record is packed.
pack: Callable[[Any], bytes] = msgspec.msgpack.Encoder().encode


def round_trip(message: Message) -> Message:
    """Raises for a message that holds anything but msgpack's own types."""
    copy: Message = msgpack.unpackb(msgpack.packb(message), **_FROZEN | {"strict_map_key": True})
    return copy


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, **_FROZEN)


def unpack_all(packed: bytes | bytearray) -> list[Any]:
    """The values that were packed one after another."""
    unpacker = msgpack.Unpacker(max_buffer_size=len(packed) + 1, **_FROZEN)
    unpacker.feed(packed)
    return list(unpacker)


def freeze(value: Any) -> Any:
    """A frozen copy of JSON data from outside. Refuses what JSON or msgpack could not carry."""
    frozen = _frozen(value, 0, [MAX_VALUE_BYTES])
    if type(frozen) in (int, float, bool):
        return frozen
    try:
        size = len(pack(frozen))
    except UnicodeEncodeError:
        raise Refusal("the text holds a broken Unicode character") from None
    if size > MAX_VALUE_BYTES:
        raise Refusal(TOO_LARGE)
    return frozen


def _frozen(value: Any, depth: int, room: list[int]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Refusal(f"{value} is not a finite number")
        return float(value)
    if isinstance(value, int):
        if not MIN_INT <= value <= MAX_INT:
            raise Refusal("a whole number does not fit in 64 bits")
        return int(value)
    if not isinstance(value, (str, dict, list, tuple)):
        raise Refusal(f"a {type(value).__name__} is not JSON data")
    # Counted on the way, because a value that holds one part many times is small until it is copied.
    room[0] -= len(value)
    if room[0] < 0:
        raise Refusal(TOO_LARGE)
    if isinstance(value, str):
        return str(value)
    if depth == MAX_DEPTH:
        raise Refusal(f"the value is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        return FrozenMap(
            {_frozen(str(key), depth, room): _frozen(item, depth + 1, room) for key, item in value.items()}
        )
    return tuple([_frozen(item, depth + 1, room) for item in value])


def thaw(value: Any) -> Any:
    """A copy with plain lists and dicts, for callers outside the runtime."""
    return msgpack.unpackb(pack(value)) if isinstance(value, (tuple, list, dict)) else value
