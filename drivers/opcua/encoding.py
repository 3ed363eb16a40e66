"""From plain data to the exact type that a variable has. What does not fit is refused, never altered."""

import json
import math
import struct
from base64 import b64decode
from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from asyncua.ua.ua_binary import Primitives, pack_uatype, pack_uatype_array
from asyncua.ua.uatypes import VariantType as Type

from tagwright.drivers.opcua.datatypes import DataType, DataTypes
from tagwright.drivers.opcua.decoding import NUMBER_FORMATS
from tagwright.drivers.opcua.protocol import ua
from tagwright.runtime.errors import Refusal

WHOLE_TYPES = frozenset(NUMBER_FORMATS) - {Type.Boolean, Type.Float, Type.Double}


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None or moment.year < 1601:
        raise ValueError
    return moment


_FROM_TEXT: dict[Type, tuple[Callable[[str], Any], str]] = {
    Type.String: (str, "text"),
    Type.LocalizedText: (ua.LocalizedText, "text"),
    Type.DateTime: (_moment, "a time with its zone, such as 2027-03-28T06:00:00Z"),
    Type.Guid: (UUID, "a GUID"),
    Type.ByteString: (lambda text: b64decode(text, validate=True), "base64 text"),
}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def excerpt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:80]


def to_variant(value: Any, datatype: DataType, rank: int, types: DataTypes) -> ua.Variant:
    """`rank` is the variable's ValueRank."""
    elements, dimensions = _flattened(value, rank)
    if datatype.builtin in (Type.Variant, Type.Null):
        datatype = DataType(_natural_type(elements))
    converted = [_convert(element, datatype, types) for element in elements]
    if not dimensions:
        return ua.Variant(converted[0], datatype.builtin)
    return ua.Variant(converted, datatype.builtin, dimensions if len(dimensions) > 1 else None, is_array=True)


def _mismatch(expected: str, value: Any) -> Refusal:
    return Refusal(f"the server expects {expected}, not {excerpt(value)}")


def _flattened(value: Any, rank: int) -> tuple[list[Any], list[int]]:
    elements, dimensions = [value], []
    while any(isinstance(element, list | tuple) for element in elements):
        if not all(isinstance(row, list | tuple) and len(row) == len(elements[0]) for row in elements):
            raise _mismatch("rows of equal length", value)
        dimensions.append(len(elements[0]))
        elements = [element for row in elements for element in row]
    if not elements:
        dimensions += [0] * (rank - len(dimensions))
    depth = len(dimensions)
    if rank == ua.ValueRank.Scalar and depth:
        raise _mismatch("a single value", value)
    if rank == ua.ValueRank.ScalarOrOneDimension and depth > 1:
        raise _mismatch("a single value or a flat list", value)
    if (rank == ua.ValueRank.OneOrMoreDimensions and not depth) or (rank > 0 and depth != rank):
        raise _mismatch("a list" + " of lists" * (min(rank, 32) - 1), value)
    return elements, dimensions


def _natural_type(elements: list[Any]) -> Type:
    kinds = {type(element) for element in elements}
    for allowed, builtin in (
        ({int}, Type.Int64), ({int, float}, Type.Double), ({bool}, Type.Boolean), ({str}, Type.String),
    ):  # fmt: skip
        if kinds <= allowed:
            return builtin
    raise Refusal("the server does not say which type it expects, so write numbers, text or true and false")


def _convert(value: Any, datatype: DataType, types: DataTypes) -> Any:
    builtin = datatype.builtin
    if datatype.layout:
        return ua.ExtensionObject(datatype.layout.DefaultEncodingId, _pack_structure(value, datatype, types))
    if builtin == Type.Boolean:
        if value not in (True, False):
            raise _mismatch("true or false", value)
        return bool(value)
    if builtin in NUMBER_FORMATS:
        return _number(value, builtin)
    if builtin == Type.Variant:
        return to_variant(value, datatype, ua.ValueRank.Any, types)
    if builtin == Type.ExtensionObject:
        raise Refusal("the server does not describe this structure; write to its members instead")
    if builtin not in _FROM_TEXT:
        raise Refusal(f"values of type {builtin.name} cannot be written")
    parse, expected = _FROM_TEXT[builtin]
    try:
        if isinstance(value, str):
            return parse(value)
    except ValueError:
        pass
    raise _mismatch(expected, value)


def _number(value: Any, builtin: Type) -> int | float:
    if not is_number(value) or not math.isfinite(value):
        raise _mismatch(f"a number ({builtin.name})", value)
    code = NUMBER_FORMATS[builtin]
    if builtin in WHOLE_TYPES:
        bits = 8 * struct.calcsize(f"<{code}")
        lowest = -(1 << bits - 1) if code.islower() else 0
        highest = lowest + (1 << bits) - 1
        if value != int(value) or not lowest <= value <= highest:
            raise _mismatch(f"a whole number from {lowest} to {highest} ({builtin.name})", value)
        return int(value)
    try:
        struct.pack(f"<{code}", value)
    except OverflowError:
        raise _mismatch("a number within ±3.4e38 (Float)", value) from None
    return float(value)


def _pack_structure(value: Any, structure: DataType, types: DataTypes) -> bytes:
    names = [field.Name for field in structure.fields]
    optional = names if structure.is_union else structure.optional_names
    if not isinstance(value, dict):
        raise _mismatch(f"a structure with the fields {', '.join(names)}", value)
    if unknown := [name for name in value if name not in names]:
        raise Refusal(f"the structure has no field {unknown[0]}; it has {', '.join(names)}")
    if missing := [name for name in names if name not in value and name not in optional]:
        raise Refusal(f"a structure is written whole, and this one lacks {', '.join(missing)}")
    parts = []
    if structure.is_union:
        if len(value) > 1:
            raise _mismatch(f"only one of {', '.join(names)}", value)
        parts.append(Primitives.UInt32.pack(sum(names.index(name) + 1 for name in value)))
    elif optional:
        parts.append(
            Primitives.UInt32.pack(sum(1 << optional.index(name) for name in value if name in optional))
        )
    for field in structure.fields:
        if field.Name in value:
            try:
                parts.append(
                    _pack_field(value[field.Name], types.of_field(structure, field), field.ValueRank, types)
                )
            except Refusal as refusal:
                raise Refusal(f"{field.Name}: {refusal}") from None
    return b"".join(parts)


def _pack_field(value: Any, datatype: DataType, rank: int, types: DataTypes) -> bytes:
    def pack(element: Any) -> bytes:
        if datatype.layout:
            return _pack_structure(element, datatype, types)
        return pack_uatype(datatype.builtin, _convert(element, datatype, types))

    if rank < 0:
        return pack(value)
    if value is None:
        return Primitives.Int32.pack(-1)
    elements, dimensions = _flattened(value, max(rank, 1))
    size = pack_uatype_array(Type.Int32, dimensions) if rank > 1 else Primitives.Int32.pack(len(elements))
    return size + b"".join(map(pack, elements))
