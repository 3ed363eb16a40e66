"""Listing what a server has, with addresses that can be pasted into a tag."""

from typing import Any

from asyncua.ua.uatypes import VariantType as Type

from tagwright.drivers.opcua.address import format_address
from tagwright.drivers.opcua.channel import Rejected
from tagwright.drivers.opcua.datatypes import DataTypes
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.session import Session
from tagwright.runtime.errors import Refusal

_TYPE_NAMES = {Type.ExtensionObject: "Structure", Type.Variant: "Any", Type.Null: None}


async def browse(session: Session, types: DataTypes, address: str | None) -> list[dict[str, Any]]:
    await session.read_namespaces()
    parent = session.node(address) if address else ua.NodeId(ua.ObjectIds.ObjectsFolder)
    try:
        references = await session.references(
            parent, ua.ObjectIds.HierarchicalReferences, ua.BrowseDirection.Forward
        )
    except Rejected as rejected:
        raise Refusal(str(rejected)) from None  # a user who may not browse can still read
    entries: dict[ua.NodeId, dict[str, Any]] = {}
    for reference in references:
        if node := session.local_node(reference.NodeId):
            entries[node] = {
                "name": _printable(reference.DisplayName.Text or reference.BrowseName.Name or ""),
                "address": _printable(
                    format_address(node.NamespaceIndex, node.Identifier, session.namespaces)
                ),
                "kind": reference.NodeClass.name[0].lower() + reference.NodeClass.name[1:],
            }
    variables = [node for node, entry in entries.items() if entry["kind"] == "variable"]
    type_ids = await session.read(variables, ua.AttributeIds.DataType)
    ranks = await session.read(variables, ua.AttributeIds.ValueRank)
    rights = await session.read(variables, ua.AttributeIds.UserAccessLevel)
    for node, type_id, rank, access in zip(variables, type_ids, ranks, rights, strict=True):
        builtin = await types.builtin(type_id) if type_id else Type.Null
        entries[node] |= {
            "dataType": _TYPE_NAMES.get(builtin, builtin.name),
            "array": rank is not None and rank >= 0,
            "writable": bool((access or 0) & ua.AccessLevel.CurrentWrite.mask),
        }
    return list(entries.values())


def _printable(text: str) -> str:
    """asyncua keeps bytes that are not UTF-8 as lone surrogates, which no message can carry."""
    return text.encode(errors="replace").decode()
