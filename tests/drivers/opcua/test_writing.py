import asyncio
from datetime import UTC, datetime
from uuid import UUID

import pytest
from asyncua import ua

from support import eventually
from support.opcua import Cable, refuse
from tagwright.drivers.driver import Offline
from tagwright.runtime.errors import OutcomeUnknown, Refusal

Type = ua.VariantType
NOON = datetime(2027, 3, 28, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("type", "first", "written", "sent", "held"),
    [
        ("Int16", 0, 5, 5, 5),
        ("Int16", 0, -5.0, -5, -5),
        ("UInt64", 0, 2**53 + 1, 2**53 + 1, 2**53 + 1),
        ("Float", 0.0, 1.5, 1.5, 1.5),
        ("Float", 0.0, 16777217, 16777216.0, 16777216.0),
        ("Double", 0.0, 2, 2.0, 2.0),
        ("Boolean", False, 1, True, True),
        ("String", "", "Öl", "Öl", "Öl"),
        ("LocalizedText", ua.LocalizedText(""), "Öl", ua.LocalizedText("Öl"), "Öl"),
        ("ByteString", b"", "AP8=", b"\x00\xff", "AP8="),
        ("DateTime", NOON, "2027-03-28T14:00:00+02:00", NOON, "2027-03-28T12:00:00Z"),
        ("Guid", UUID(int=0), str(UUID(int=7)), UUID(int=7), str(UUID(int=7))),
        ("Int16", [1], (), [], ()),
        ("Int16", [1], (7,), [7], (7,)),
        ("Float", [[0.0]], ((1, 2), (3, 4)), [[1.0, 2.0], [3.0, 4.0]], ((1.0, 2.0), (3.0, 4.0))),
    ],
)
async def test_a_write_goes_out_in_the_variables_type(server, connect, type, first, written, sent, held):
    await server.add("Value", first, type)
    async with connect(server, {"Value": {"writable": True}}) as client:
        assert repr(await client.write("Value", written)) == repr(held)
    assert [write.Value for write in server.writes] == [ua.Variant(sent, Type[type])]
    assert server.get("Value") == sent


async def test_a_value_that_does_not_fit_is_refused_and_nothing_is_sent(server, connect):
    cases = [
        ("UInt16", 0, [70000, -1, 1.5, "abc", "5", True, None, float("nan"), (1,)]),
        ("Float", 0.0, [1e39, float("inf")]),
        ("Boolean", False, [2, "true", {}]),
        ("String", "", [5]),
        ("DateTime", NOON, ["2027-03-28T12:00:00", "noon"]),
        ("ByteString", b"", ["not base64"]),
        ("Byte", [0], [5, (256,), ((1,),), (1, (2,))]),
        ("Int32", [[0]], [(1, 2), ((1, 2), (3,))]),
    ]
    for type, first, _ in cases:
        await server.add(type, first, type)
    async with connect(server, [type for type, *_ in cases]) as client:
        for type, _, values in cases:
            for value in values:
                with pytest.raises(Refusal, match="the server expects"):
                    await client.write(type, value)
    assert not server.writes


async def test_subtypes_are_followed(server, connect):
    enumeration = await server.add_type("Mode", ua.NodeId(ua.ObjectIds.Enumeration))
    word = await server.add_type("WORD", ua.NodeId(ua.ObjectIds.UInt16))
    declared = {
        "Int32": enumeration,
        "UInt16": await server.add_type("Flags", word),
        "Double": ua.NodeId(ua.ObjectIds.Duration),
        "Float": ua.NodeId(ua.ObjectIds.Number),
        "Byte": ua.NodeId(ua.ObjectIds.BaseDataType),
    }
    for type, type_id in declared.items():
        await server.add(type, 0, type)
        await server.set_attribute(type, "DataType", type_id)
    async with connect(server, list(declared)) as client:
        for type in declared:
            await client.write(type, 2)
        await client.write("Byte", "any type will do")
    assert [write.Value.VariantType.name for write in server.writes] == [*declared, "String"]


async def test_scaling_is_undone_to_the_nearest_step_before_the_range_is_checked(server, connect):
    await server.add("Speed", 0, "Byte")
    async with connect(server, {"Speed": {"scale": 0.1}}) as client:
        assert (await client.write("Speed", 2.3), server.get("Speed")) == (2.3, 23)
        assert (await client.write("Speed", 2.38), server.get("Speed")) == (2.4, 24)
        with pytest.raises(Refusal, match="0 to 255"):
            await client.write("Speed", 25.6)


async def test_a_server_that_refuses_timestamps_and_statuses_takes_our_writes(server, connect):
    async def like_siemens(request, write):
        # asyncua's server reads a missing status as Good, so the mask on the wire is checked below.
        if any(each.Value.SourceTimestamp or each.Value.ServerTimestamp for each in request.NodesToWrite):
            return [ua.StatusCode("BadWriteNotSupported")]
        return await write()

    server.faults["write"] = like_siemens
    await server.add("Speed", 0, "Int16")
    async with Cable(server.port) as cable, connect(cable, ["Speed"]) as client:
        await client.write("Speed", 0x1234)
    assert server.get("Speed") == 0x1234
    assert b"Speed" + bytes.fromhex("0d000000 ffffffff 01 04 3412") in cable.carried


async def test_the_servers_refusal_is_passed_on_and_the_connection_lives(server, connect):
    await server.add("Speed", 0, writable=False)
    async with connect(server, ["Speed", "Missing"]) as client:
        with pytest.raises(Refusal, match="BadNotWritable") as per_value:
            await client.write("Speed", 1)
        with pytest.raises(Refusal, match="BadNodeIdUnknown") as unknown:
            await client.write("Missing", 1)
        server.faults["write"] = lambda *_: refuse("BadUserAccessDenied")
        with pytest.raises(Refusal, match="BadUserAccessDenied") as whole_request:
            await client.write("Speed", 1)
    assert per_value.type is unknown.type is whole_request.type is Refusal


async def test_a_write_without_an_answer_is_sent_once_and_its_outcome_is_unknown(server, connect):
    await server.add("Speed", 0)
    answer = asyncio.Event()

    async def late(_request, write):
        await answer.wait()
        return await write()

    server.faults["write"] = late
    async with connect(server, ["Speed"], timeoutMs=1000) as client:
        with pytest.raises(OutcomeUnknown):
            await client.write("Speed", 1)
        answer.set()
        await client.sees("Speed", 1)  # one slow answer is not a lost connection
    assert len(server.writes) == 1


async def test_a_connection_lost_during_a_write_leaves_it_unknown_and_the_next_is_not_sent(server, connect):
    await server.add("Speed", 0)
    async with Cable(server.port) as cable, connect(cable, {"Speed": {"writable": True}}) as client:
        server.faults["write"] = lambda *_: cable.cut()
        with pytest.raises(OutcomeUnknown):
            await client.write("Speed", 1)
        with pytest.raises(Offline):
            await client.write("Speed", 2)
    assert len(server.writes) == 1


@pytest.mark.parametrize("status", ["BadTimeout", "BadCommunicationError", "Uncertain"])
async def test_a_gateway_that_lost_track_of_a_write_leaves_it_unknown(server, connect, status):
    await server.add("Speed", 0)
    server.faults["write"] = lambda *_: asyncio.sleep(0, [ua.StatusCode(status)])
    async with connect(server, ["Speed"]) as client:
        with pytest.raises(OutcomeUnknown, match=status):
            await client.write("Speed", 1)


async def test_a_value_that_the_server_clamps_is_returned_as_it_is_held(server, connect):
    async def clamp(*_):
        await server.set("Speed", 100)
        return [ua.StatusCode("GoodClamped")]

    await server.add("Speed", 0)
    server.faults["write"] = clamp
    async with connect(server, ["Speed"]) as client:
        assert await client.write("Speed", 150) == 100


async def test_no_reading_from_before_a_write_comes_after_it(server, connect):
    await server.add("Speed", 0)
    async with connect(server, ["Speed"], publishMs=200) as client:
        await server.set("Speed", 1)
        for value in (2, 3, 4):
            await client.write("Speed", value)
        await server.set("Speed", 5)
        await client.sees("Speed", 5)
        assert client.history("Speed") == sorted(client.history("Speed"))
        await eventually(lambda: len(server.subscriptions[0].monitored_item_srv._monitored_items) == 1)


async def test_a_write_that_the_plc_undoes_before_any_sample_is_corrected(server, connect):
    await server.add("Start", False)
    server.faults["write"] = lambda *_: asyncio.sleep(0, [ua.StatusCode()])
    async with connect(server, ["Start"]) as client:
        assert await client.write("Start", True) is True
        await client.sees("Start", False)


async def test_a_type_that_a_new_plc_program_changed_is_learnt_again(server, connect):
    await server.add("Speed", 0, "Int16")
    async with connect(server, {"Speed": {"writable": True}}) as client:
        await server.put("Speed", ua.Variant(0, Type.Int32))
        await server.set_attribute("Speed", "DataType", ua.NodeId(ua.ObjectIds.Int32))
        with pytest.raises(Refusal, match="BadTypeMismatch"):
            await client.write("Speed", 1)
        assert await client.write("Speed", 70000) == 70000
