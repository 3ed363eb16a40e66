"""Structures, against bytes that are spelled out here, since a round trip would hide a mirrored fault."""

import pytest
from asyncua import ua

from support.opcua import faulty_server, refuse
from tagwright.runtime.errors import Refusal

Id = ua.ObjectIds
STRUCTURE = ua.NodeId(Id.Structure)


def field(name, type, rank=-1, optional=False):
    type = ua.NodeId(type) if isinstance(type, int) else type
    return ua.StructureField(Name=name, DataType=type, ValueRank=rank, IsOptional=optional)


async def define(server, name, *fields, form="Structure"):
    layout = ua.StructureDefinition(
        server.node(f"{name}.binary"), STRUCTURE, ua.StructureType[form], list(fields)
    )
    return await server.add_type(name, STRUCTURE, layout if fields else None)


async def variable(server, name, type, body):
    await server.add(name, ua.ExtensionObject(server.node(f"{type}.binary"), bytes.fromhex(body)))
    await server.set_attribute(name, "DataType", server.node(type))


@pytest.fixture
async def typed(server):
    mode = await server.add_type("Mode", ua.NodeId(Id.Enumeration))
    spot = await define(server, "Spot", field("X", Id.Int16), field("Y", Id.Float))
    await define(server, "Recipe", field("Name", Id.String), field("Mode", mode), field("Path", spot, 1))
    optional = [field("A", Id.Byte, optional=True), field("B", Id.Byte), field("C", Id.Byte, optional=True)]
    await define(server, "Options", *optional, form="StructureWithOptionalFields")
    await define(server, "Either", field("Count", Id.Byte), field("Text", Id.String), form="Union")
    await define(server, "Grid", field("Cells", Id.Byte, 2))
    await define(server, "Tree", field("Size", Id.Byte), field("Children", server.node("Tree"), 1))
    await define(server, "Loose", field("Any", Id.BaseDataType), field("Wait", Id.Duration))
    return server


@pytest.mark.parametrize(
    ("type", "body", "plain"),
    [
        ("Spot", "feff cdcc8c3f", {"X": -2, "Y": 1.1}),
        (
            "Recipe",
            "01000000 41 03000000 01000000 0100 0000c03f",
            {"Name": "A", "Mode": 3, "Path": ({"X": 1, "Y": 1.5},)},
        ),
        ("Recipe", "00000000 00000000 ffffffff", {"Name": "", "Mode": 0, "Path": None}),
        ("Options", "02000000 05 06", {"B": 5, "C": 6}),
        ("Either", "02000000 01000000 41", {"Text": "A"}),
        ("Either", "00000000", {}),
        ("Grid", "02000000 02000000 03000000 010203040506", {"Cells": ((1, 2, 3), (4, 5, 6))}),
        ("Tree", "01 01000000 02 00000000", {"Size": 1, "Children": ({"Size": 2, "Children": ()},)}),
        ("Loose", "0101 000000000000f03f", {"Any": True, "Wait": 1.0}),
    ],
)
async def test_a_structure_is_read_and_written(typed, connect, type, body, plain):
    await variable(typed, "Value", type, body)
    async with connect(typed, ["Value"]) as client:
        assert client.value("Value") == plain
        assert await client.write("Value", plain) == plain
    assert typed.writes[0].to_python() == ua.ExtensionObject(
        typed.node(f"{type}.binary"), bytes.fromhex(body)
    )


@pytest.mark.parametrize(
    ("type", "value", "message"),
    [
        ("Spot", {"X": 1}, "lacks Y"),
        ("Spot", {"X": 1, "Y": 2, "Z": 3}, "no field Z"),
        ("Spot", 5, "the fields X, Y"),
        ("Recipe", {"Name": "", "Mode": 0, "Path": [{"X": 70000, "Y": 0}]}, "Path: X: .*-32768 to 32767"),
        ("Either", {"Count": 1, "Text": "A"}, "only one of"),
    ],
)
async def test_a_structure_that_does_not_fit_is_not_sent(typed, connect, type, value, message):
    await variable(typed, "Value", type, "")
    async with connect(typed, ["Value"]) as client:
        with pytest.raises(Refusal, match=message):
            await client.write("Value", value)
    assert not typed.writes


async def test_an_undecodable_structure_spoils_only_its_tag(typed, connect):
    await define(typed, "Secret")
    await define(typed, "Endless", field("Self", typed.node("Endless")))
    broken = {
        "Short": ("Spot", "01"),
        "Long": ("Spot", "00" * 7),
        "Hidden": ("Secret", "01"),
        "Loop": ("Endless", "01"),
    }
    for name, (type, body) in {**broken, "Fine": ("Spot", "00" * 6)}.items():
        await variable(typed, name, type, body)
    async with connect(typed, [*broken, "Fine"]) as client:
        assert all("give each of its members a tag" in client.fault(name) for name in broken)
        assert client.value("Fine") == {"X": 0, "Y": 0.0}


async def test_a_structure_whose_type_may_not_be_browsed_spoils_only_its_tag(typed, connect):
    await variable(typed, "Value", "Spot", "00" * 6)
    typed.faults["browse"] = lambda *_: refuse("BadUserAccessDenied")
    async with connect(typed, ["Value"]) as client:
        assert "does not describe" in client.fault("Value")


async def test_two_servers_may_mean_different_things_by_one_type_id(server, connect):
    async with faulty_server(1) as other:
        await define(server, "Spot", field("X", Id.UInt16))
        await define(other, "Spot", field("Low", Id.Byte), field("High", Id.Byte))
        for each in (server, other):
            await variable(each, "Value", "Spot", "0102")
        async with connect(server, ["Value"]) as first, connect(other, ["Value"]) as second:
            assert (first.value("Value"), second.value("Value")) == ({"X": 0x0201}, {"Low": 1, "High": 2})
