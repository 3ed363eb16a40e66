"""The data types of one session, learnt from the server as they are met, and the structures built of them."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any

from asyncua.common.utils import Buffer
from asyncua.ua.uatypes import VariantType as Type

from tagwright.drivers.opcua.decoding import (
    MALFORMED,
    NO_VALUE,
    READERS,
    Packed,
    Unusable,
    nest,
    read_array,
    read_int32,
    read_uint32,
)
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.session import Session
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze

MAX_SUPERTYPES = 32
MAX_TYPES_IN_A_STRUCTURE = 1000
_ADVICE = "; give each of its members a tag instead"
_ABSTRACT = {
    ua.ObjectIds.Number: Type.Variant,
    ua.ObjectIds.Integer: Type.Variant,
    ua.ObjectIds.UInteger: Type.Variant,
    ua.ObjectIds.Enumeration: Type.Int32,
}
_Form = ua.StructureType
_STANDARD_STRUCTURES = {
    structure.data_type: structure
    for encoding, structure in ua.extension_objects_by_typeid.items()
    if encoding.NamespaceIndex == 0 and hasattr(structure, "data_type")
}


@dataclasses.dataclass(frozen=True)
class DataType:
    builtin: Type
    """How it is sent. `Variant` if any type will do, and `Null` if the server does not say."""
    layout: ua.StructureDefinition | None = None
    is_abstract: bool = False

    @property
    def fields(self) -> Sequence[ua.StructureField]:
        return self.layout.Fields if self.layout else ()

    @property
    def is_union(self) -> bool:
        return self._is(_Form.Union, _Form.UnionWithSubtypedValues)

    @property
    def optional_names(self) -> list[str]:
        if not self._is(_Form.StructureWithOptionalFields):
            return []
        return [field.Name for field in self.fields if field.IsOptional]

    def allows_subtypes(self, field: ua.StructureField) -> bool:
        """In these two forms `IsOptional` has this meaning instead."""
        return bool(field.IsOptional) and self._is(
            _Form.StructureWithSubtypedValues, _Form.UnionWithSubtypedValues
        )

    def _is(self, *forms: ua.StructureType) -> bool:
        return self.layout is not None and self.layout.StructureType in forms


ANY = DataType(Type.Variant, is_abstract=True)
ANY_STRUCTURE = DataType(Type.ExtensionObject, is_abstract=True)


class _NewEncoding(Exception):
    pass


class DataTypes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._builtins: dict[ua.NodeId, Type] = {}
        self._types: dict[ua.NodeId, DataType] = {}
        self._by_encoding: dict[ua.NodeId, DataType] = {}

    async def builtin(self, type_id: ua.NodeId) -> Type:
        if type_id not in self._builtins:
            self._builtins[type_id] = await self._follow_supertypes(type_id)
        return self._builtins[type_id]

    async def learn(self, type_id: ua.NodeId) -> DataType:
        """A type, and all that its fields lead to. They are kept only once all are known."""
        found: dict[ua.NodeId, DataType] = {}
        pending = [type_id]
        while pending:
            current = pending.pop()
            if current not in self._types and current not in found:
                too_many = len(found) >= MAX_TYPES_IN_A_STRUCTURE
                found[current] = DataType(Type.Null) if too_many else await self._describe(current)
                pending += [field.DataType for field in found[current].fields]
        self._types |= found
        self._by_encoding |= {each.layout.DefaultEncodingId: each for each in found.values() if each.layout}
        return self._types[type_id]

    def of_field(self, structure: DataType, field: ua.StructureField) -> DataType:
        declared = self._types[field.DataType]
        if declared.is_abstract or structure.allows_subtypes(field):
            return ANY_STRUCTURE if declared.builtin == Type.ExtensionObject else ANY
        return declared

    async def to_json(self, value: Any, node: ua.NodeId) -> Any:
        """Frozen data from a decoded value of `node`, or `Unusable`."""
        while True:
            try:
                return freeze(self._opened(value))
            except _NewEncoding as new:
                await self._learn_encoding(new.args[0], node)
            except Refusal as refusal:
                return Unusable(str(refusal))
            except MALFORMED:
                return Unusable(f"the structure does not match the server's description of it{_ADVICE}")

    def _opened(self, value: Any) -> Any:
        if value is NO_VALUE or (isinstance(value, float) and not math.isfinite(value)):
            return None
        if isinstance(value, Unusable):
            raise Refusal(value.reason)
        if isinstance(value, Packed):
            if value.encoding not in self._by_encoding:
                raise _NewEncoding(value.encoding)
            body = Buffer(value.body)
            value = self._read(self._by_encoding[value.encoding], body)
            if body:
                raise ValueError("bytes are left over")
        if isinstance(value, dict):
            return {name: self._opened(member) for name, member in value.items()}
        return [self._opened(element) for element in value] if isinstance(value, list) else value

    def _read(self, datatype: DataType, data: Buffer) -> Any:
        if datatype is ANY_STRUCTURE or datatype.builtin not in (Type.ExtensionObject, Type.Null):
            return READERS[datatype.builtin](data)
        if not datatype.layout:
            raise Refusal(f"the server does not describe this structure{_ADVICE}")
        fields = datatype.fields
        if datatype.is_union:
            chosen = read_uint32(data)
            if chosen > len(fields):
                raise ValueError("the union has no such field")
            fields = fields[chosen - 1 : chosen] if chosen else ()
        elif optional := datatype.optional_names:
            mask = read_uint32(data)
            absent = {name for bit, name in enumerate(optional) if not mask >> bit & 1}
            fields = [field for field in fields if field.Name not in absent]
        return {
            each.Name: self._read_field(self.of_field(datatype, each), each.ValueRank, data)
            for each in fields
        }

    def _read_field(self, datatype: DataType, rank: int, data: Buffer) -> Any:
        def read(data: Buffer) -> Any:
            return self._read(datatype, data)

        if rank < 0:
            return read(data)
        if rank <= 1:
            return read_array(data, read, read_int32(data))
        dimensions = read_array(data, read_int32, read_int32(data))
        return nest(read_array(data, read, math.prod(dimensions)) or [], dimensions) if dimensions else None

    async def _learn_encoding(self, encoding: ua.NodeId, node: ua.NodeId) -> None:
        # Not every server leads from an encoding back to its type, so that is tried last.
        if encoding.NamespaceIndex == 0:
            declared = getattr(ua.extension_objects_by_typeid.get(encoding), "data_type", None)
        else:
            [declared] = await self._session.read([node], ua.AttributeIds.DataType)
        if declared:
            await self.learn(declared)
        if encoding not in self._by_encoding:
            owner = await self._session.source_of(encoding, ua.ObjectIds.HasEncoding)
            self._by_encoding[encoding] = await self.learn(owner) if owner else DataType(Type.Null)

    async def _follow_supertypes(self, type_id: ua.NodeId | None) -> Type:
        for _ in range(MAX_SUPERTYPES):
            if type_id is None:
                break
            if type_id.NamespaceIndex == 0 and isinstance(number := type_id.Identifier, int):
                if number <= Type.DiagnosticInfo:
                    return Type(number)
                if number in _ABSTRACT:
                    return _ABSTRACT[number]
            type_id = await self._session.source_of(type_id, ua.ObjectIds.HasSubtype)
        return Type.Null

    async def _describe(self, type_id: ua.NodeId) -> DataType:
        if type_id in _STANDARD_STRUCTURES:
            layout = _standard_layout(_STANDARD_STRUCTURES[type_id])
            return DataType(Type.ExtensionObject, layout) if layout.Fields else ANY_STRUCTURE
        builtin = await self.builtin(type_id)
        if builtin != Type.ExtensionObject:
            return DataType(builtin)
        [is_abstract] = await self._session.read([type_id], ua.AttributeIds.IsAbstract)
        if is_abstract or type_id == ua.NodeId(ua.ObjectIds.Structure):
            return ANY_STRUCTURE
        [layout] = await self._session.read([type_id], ua.AttributeIds.DataTypeDefinition)
        return DataType(builtin, layout if isinstance(layout, ua.StructureDefinition) else None)


def _standard_layout(structure: type) -> ua.StructureDefinition:
    """Servers before OPC UA 1.04 do not describe `Range` and the like, so asyncua's classes do."""
    numbers = {"ExtensionObject": ua.ObjectIds.Structure, "Variant": ua.ObjectIds.BaseDataType}
    layout = ua.StructureDefinition(DefaultEncodingId=ua.typeid_by_extension_objects[structure])
    for field in dataclasses.fields(structure):
        name = re.findall(r"\w+", str(field.type))[-1]
        type_id = ua.NodeId(numbers.get(name) or getattr(ua.ObjectIds, name, 0))
        rank = 1 if "list[" in str(field.type) else -1
        layout.Fields.append(ua.StructureField(Name=field.name, DataType=type_id, ValueRank=rank))
    return layout
