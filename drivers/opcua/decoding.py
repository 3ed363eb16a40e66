"""From the bytes of a value to plain data.

asyncua decodes a whole message or none of it, and looks structures up in a table that all servers in the
process share. Here a structure stays `Packed` until its own session's `DataTypes` opens it, so one that
cannot be read spoils only its tag.
"""

import functools
import math
import struct
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, nodeid_from_binary, struct_from_binary, unpack_uatype
from asyncua.ua.uatypes import VariantType as Type

from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.point import shortest_float32

Change = tuple[int, int, Any]  # the item's handle, its status code and its value

NUMBER_FORMATS = {
    Type.Boolean: "?", Type.SByte: "b", Type.Byte: "B", Type.Int16: "h", Type.UInt16: "H", Type.Int32: "i",
    Type.UInt32: "I", Type.Int64: "q", Type.UInt64: "Q", Type.Float: "f", Type.Double: "d",
}  # fmt: skip
MAX_ELEMENTS = 1 << 20
# What decoding raises for bytes that are cut short or make no sense. asyncua has no one class for that.
MALFORMED = (ua.UaError, ValueError, TypeError, OverflowError, struct.error, AssertionError, RecursionError)
_FLOAT = Type.Float.value

read_int32: Callable[[Buffer], int] = Primitives.Int32.unpack
read_uint32: Callable[[Buffer], int] = Primitives.UInt32.unpack
# The bytes that a value's timestamps take, by bits 2 to 5 of its mask. A server's clock is not relied on.
_TIMESTAMP_BYTES = [8 * (bits & 3).bit_count() + 2 * (bits & 12).bit_count() for bits in range(16)]


class Packed(NamedTuple):
    encoding: ua.NodeId
    body: bytes


class Unusable(NamedTuple):
    """Stands in for a value that cannot be given to a tag."""

    reason: str


NO_VALUE = Unusable("the server sent no value")


class Publication(NamedTuple):
    sequence_number: int | None
    """None for a keep-alive, which is not acknowledged."""
    changes: list[Change]
    ended_with: int | None
    """The status code with which the server ended the subscription."""


def _bytes(data: Buffer) -> bytes:
    return data.read(max(read_int32(data), 0))


def _text(data: Buffer) -> str:
    return _bytes(data).decode(errors="replace")


def _localized_text(data: Buffer) -> str:
    mask = data.read(1)[0]
    if mask & 1:
        _bytes(data)  # the locale
    return _text(data) if mask & 2 else ""


def _structure(data: Buffer) -> Packed | None:
    encoding = nodeid_from_binary(data)
    body = _bytes(data) if data.read(1)[0] else b""
    return None if encoding.is_null() else Packed(encoding, body)


def _as_text(builtin: Type) -> Callable[[Buffer], str]:
    return lambda data: unpack_uatype(builtin, data).to_string()


def read_array(data: Buffer, read: Callable[[Buffer], Any], length: int) -> list[Any] | None:
    if length > MAX_ELEMENTS:
        raise ValueError(f"an array has {length:,} elements, and the limit is {MAX_ELEMENTS:,}")
    return None if length < 0 else [read(data) for _ in range(length)]


def nest(flat: list[Any], dimensions: Sequence[int]) -> Any:
    """Rows from the elements of a matrix."""
    counts = [math.prod(dimensions[:depth]) for depth in range(min(len(dimensions), 32) + 1)]
    if min(dimensions) < 0 or counts[-1] != len(flat) or max(counts) > MAX_ELEMENTS or len(dimensions) > 32:
        return Unusable(f"the server sent {len(flat)} elements for an array of size {list(dimensions[:32])}")
    for depth in range(len(dimensions) - 1, 0, -1):
        size = dimensions[depth]
        flat = [flat[row * size : (row + 1) * size] for row in range(counts[depth])]
    return flat


def read_variant(data: Buffer) -> Any:
    mask = data.read(1)[0]
    read = READERS[mask & 0x3F]
    if mask < 0x40:
        return read(data)
    flat = read_array(data, read, read_int32(data))
    dimensions = read_array(data, read_int32, read_int32(data)) if mask & 0x40 else None
    return nest(flat, dimensions) if flat is not None and dimensions and len(dimensions) > 1 else flat


def read_data_value(data: Buffer) -> tuple[int, Any]:
    mask = data.read(1)[0]
    value = read_variant(data) if mask & 1 else NO_VALUE
    status = read_uint32(data) if mask & 2 else 0
    data.skip(_TIMESTAMP_BYTES[mask >> 2 & 15])
    return status, value


def _base64(data: Buffer) -> str:
    return b64encode(_bytes(data)).decode()


_READERS: dict[int, Callable[[Buffer], Any]] = {
    **{builtin: getattr(Primitives, builtin.name).unpack for builtin in NUMBER_FORMATS},
    Type.Null: lambda _data: NO_VALUE,
    Type.Float: lambda data: shortest_float32(Primitives.Float.unpack(data)),
    Type.String: _text,
    Type.DateTime: lambda data: Primitives.DateTime.unpack(data).isoformat().replace("+00:00", "Z"),
    Type.Guid: lambda data: str(Primitives.Guid.unpack(data)),
    Type.XmlElement: _text,
    Type.NodeId: _as_text(Type.NodeId),
    Type.ExpandedNodeId: _as_text(Type.ExpandedNodeId),
    Type.StatusCode: read_uint32,
    Type.QualifiedName: _as_text(Type.QualifiedName),
    Type.LocalizedText: _localized_text,
    Type.ExtensionObject: _structure,
    Type.DataValue: lambda data: read_data_value(data)[1],
    Type.Variant: read_variant,
    Type.DiagnosticInfo: lambda data: struct_from_binary(ua.DiagnosticInfo, data).AdditionalInfo,
}
# Type numbers that are not assigned yet are sent as byte strings.
READERS = [_READERS.get(number, _base64) for number in range(64)]


@functools.cache
def _number_layout(masks: bytes) -> struct.Struct | None:
    """All of a change that holds one number, given the masks of its data value and of its variant."""
    if len(masks) < 2 or not masks[0] & 1 or masks[1] not in NUMBER_FORMATS:
        return None
    status = "I" if masks[0] & 2 else ""
    return struct.Struct(
        f"<I2x{NUMBER_FORMATS[Type(masks[1])]}{status}{_TIMESTAMP_BYTES[masks[0] >> 2 & 15]}x"
    )


def read_changes(body: bytes) -> list[Change]:
    """Most changes are numbers, which one `unpack_from` reads several times faster than field by field."""
    changes: list[Change] = []
    at = 4
    for _ in range(read_int32(Buffer(body))):
        masks = body[at + 4 : at + 6]
        if layout := _number_layout(masks):
            fields = layout.unpack_from(body, at)
            value = shortest_float32(fields[1]) if masks[1] == _FLOAT else fields[1]
            changes.append((fields[0], fields[2] if masks[0] & 2 else 0, value))
            at += layout.size
        else:
            data = Buffer(body, at)
            changes.append((read_uint32(data), *read_data_value(data)))
            at = data.cur_pos
    return changes


def read_publication(data: Buffer) -> Publication:
    """The answer to a Publish request."""
    nodeid_from_binary(data)
    struct_from_binary(ua.ResponseHeader, data).ServiceResult.check()
    data.skip(4)  # the subscription's id
    data.skip(4 * max(read_int32(data), 0) + 1)  # the messages that it still holds, and whether more wait
    sequence_number = read_uint32(data)
    data.skip(8)  # the server's time
    notifications = read_array(data, _structure, read_int32(data)) or []
    changes: list[Change] = []
    ended_with = None
    for encoding, body in filter(None, notifications):
        if encoding.Identifier == ua.ObjectIds.DataChangeNotification_Encoding_DefaultBinary:
            changes += read_changes(body)
        elif encoding.Identifier == ua.ObjectIds.StatusChangeNotification_Encoding_DefaultBinary:
            ended_with = read_uint32(Buffer(body))
    return Publication(sequence_number if notifications else None, changes, ended_with)
