"""Values as they come from the server."""

import math
from datetime import UTC, datetime
from uuid import UUID

import pytest
from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_to_binary, variant_to_binary
from hypothesis import given
from hypothesis import strategies as st

from support import eventually
from tagwright.drivers.opcua.decoding import Unusable, read_changes, read_variant

Type = ua.VariantType
GUID = "72962b91-fa75-4ae6-8d28-b404dc7daf63"
VALUES = {
    "flag": (ua.Variant(True), True),
    "small": (ua.Variant(-5, Type.SByte), -5),
    "huge": (ua.Variant(2**64 - 1, Type.UInt64), 2**64 - 1),
    "float": (ua.Variant(1.1, Type.Float), 1.1),
    "largest float": (ua.Variant(3.4028234663852886e38, Type.Float), 3.4028235e38),
    "text": (ua.Variant("Öl"), "Öl"),
    "null text": (ua.Variant(None, Type.String), ""),
    "Latin-1 text": (ua.Variant(b"\xd6l", Type.String), "\ufffdl"),
    "bytes": (ua.Variant(b"\x00\xff"), "AP8="),
    "time": (ua.Variant(datetime(2027, 3, 28, 1, 2, 3, 4000, UTC)), "2027-03-28T01:02:03.004000Z"),
    "guid": (ua.Variant(UUID(GUID)), GUID),
    "localized": (ua.Variant(ua.LocalizedText("Öl", "de")), "Öl"),
    "node": (ua.Variant(ua.NodeId("A", 2)), "ns=2;s=A"),
    "empty": (ua.Variant([], Type.Int16), ()),
    "null array": (ua.Variant(None, Type.Int16, is_array=True), None),
    "one": (ua.Variant([7], Type.Int16), (7,)),
    "matrix": (ua.Variant([[1, 2, 3], [4, 5, 6]], Type.Int16), ((1, 2, 3), (4, 5, 6))),
    "column": (ua.Variant([[1], [2]], Type.Int16), ((1,), (2,))),
    "empty rows": (ua.Variant([[], []], Type.Int16), ((), ())),
    "mixed": (ua.Variant([ua.Variant(1), ua.Variant(["a"]), ua.Variant()], Type.Variant), (1, ("a",), None)),
    "gap": (ua.Variant([1.0, math.nan]), (1.0, None)),
    "range": (ua.Variant(ua.Range(0.0, 9.5)), {"Low": 0.0, "High": 9.5}),
}


async def test_every_kind_of_value_becomes_plain_data(server, connect):
    for name, (variant, _) in VALUES.items():
        await server.add(name, 0)
        await server.put(name, variant)
    async with connect(server, list(VALUES)) as client:
        assert {name: repr(client.value(name)) for name in VALUES} == {
            name: repr(plain) for name, (_, plain) in VALUES.items()
        }


async def test_a_standard_structure_with_others_inside(server, connect):
    async with connect(server, {"status": {"address": "i=2256"}}) as client:
        assert client.value("status")["State"] == 0
        assert client.value("status")["BuildInfo"]["ManufacturerName"] == "FreeOpcUa"


@pytest.mark.parametrize(
    ("variant", "reason"),
    [
        (ua.Variant(math.nan), "not a finite number"),
        (ua.Variant(-math.inf, Type.Float), "not a finite number"),
        (ua.Variant(), "no value"),
        (ua.Variant("x" * (1 << 20) + "x"), "the limit is"),
        (ua.Variant([1, 2, 3], Type.Int16, [2, 2]), "3 elements for an array of size [2, 2]"),
    ],
    ids=["NaN", "infinity", "null", "too large", "wrong size"],
)
async def test_what_cannot_be_a_value_spoils_only_its_tag(server, connect, variant, reason):
    await server.add("Odd", 0)
    await server.add("Speed", 5)
    await server.put("Odd", variant)
    async with connect(server, ["Odd", "Speed"]) as client:
        assert reason in client.fault("Odd")
        assert client.value("Speed") == 5


async def test_status_codes_give_the_quality_and_a_change_of_status_alone_is_reported(server, connect):
    await server.add("Speed", 5.0)
    async with connect(server, ["Speed"]) as client:
        for status in ("UncertainLastUsableValue", "GoodOverload", "BadSensorFailure", "Good"):
            await server.set("Speed", 5.0, status)
        await server.put(
            "Speed", ua.Variant(5.0), ua.StatusCodes.BadSensorFailure | 0x0600
        )  # at its high limit
        await eventually(lambda: len(client.readings) == 6)
    assert [
        (value, quality, reason and reason.split()[0]) for _, value, quality, reason in client.readings
    ] == [
        (5.0, "good", None),
        (5.0, "uncertain", "UncertainLastUsableValue"),
        (5.0, "good", None),
        (None, "bad", "BadSensorFailure"),
        (5.0, "good", None),
        (None, "bad", "BadSensorFailure"),
    ]


async def test_scaling(server, connect):
    for name, value in {"One": 68, "Many": [68, 70], "Text": "68", "Huge": 1e308}.items():
        await server.add(name, value)
    tags = {name: {"scale": 0.1, "offset": 1} for name in ("One", "Many", "Text")} | {"Huge": {"scale": 10}}
    async with connect(server, tags) as client:
        assert (client.value("One"), client.value("Many")) == (7.8, (7.8, 8.0))
        assert "need a number" in client.fault("Text")
        assert "too large" in client.fault("Huge")


async def test_a_tag_that_names_a_type_gets_that_type_or_is_bad(server, connect):
    fitting = [
        (5, "float", 5.0),
        (5.0, "int16", 5),
        (True, "bool", True),
        ("5", "string", "5"),
        ([5], "json", (5,)),
    ]
    unfitting = [(1.5, "int"), (70000, "uint16"), (1, "bool"), (True, "float"), ("5", "int"), (5, "string")]
    tags = {f"{value!r} as {type}": {"type": type} for value, type, *_ in fitting + unfitting}
    for name, (value, *_) in zip(tags, fitting + unfitting, strict=True):
        await server.add(name, value)
    async with connect(server, tags) as client:
        for value, type, taken in fitting:
            assert repr(client.value(f"{value!r} as {type}")) == repr(taken)
        for value, type in unfitting:
            assert f"which is no {type}" in client.fault(f"{value!r} as {type}")


async def test_a_pulse_between_two_messages_arrives_whole_and_in_order(server, connect):
    await server.add("Pulse", False)
    async with connect(server, {"Pulse": {"pollMs": 5}}, publishMs=100) as client:
        for value in (True, False, True, False):
            await server.set("Pulse", value)
        await eventually(lambda: len(client.readings) == 5)
    assert client.history("Pulse") == [False, True, False, True, False]
    [item] = server.requests["create_monitored_items"][0].ItemsToCreate
    assert (item.RequestedParameters.SamplingInterval, item.RequestedParameters.QueueSize) == (5, 100)


async def test_an_overflow_is_counted_and_the_value_stays_good(server, connect):
    await server.add("Speed", 0)
    async with connect(server, ["Speed"]) as client:
        for value in (1, 2):
            await server.put("Speed", ua.Variant(value), 0x0480)
        await client.sees("Speed", 2)
    assert ["changes of Speed were lost" in loss for loss in client.losses] == [True, True]


async def test_a_backlog_slows_the_driver_and_loses_nothing(server, connect):
    names = [f"V{number}" for number in range(30)]
    for name in names:
        await server.add(name, 0)
    async with connect(server, names) as client:
        client.has_room.clear()
        await server.set("V0", -1)
        await client.sees("V0", -1)
        for value in range(1, 91):
            for name in names:
                await server.set(name, value)
        await eventually(lambda: server.subscriptions[0]._publish_cycles_count > 2)
        assert client.value("V29") == 0
        client.has_room.set()
        await eventually(lambda: len(client.readings) == 30 * 91 + 1)
    assert client.history("V29") == list(range(91))


@given(st.floats(width=32, allow_nan=False))
def test_a_float_is_shortened_without_changing_its_bits(number):
    sent = variant_to_binary(ua.Variant(number, Type.Float))
    assert variant_to_binary(ua.Variant(read_variant(Buffer(sent)), Type.Float)) == sent


PLAIN = [VALUES[name] for name in ("flag", "small", "huge", "float", "text", "one")]
EXTRAS = (ua.StatusCode(0x4000_0000), datetime(1999, 1, 1), datetime(2099, 1, 1), 1, 2)


@given(
    st.lists(
        st.tuples(st.sampled_from(PLAIN), st.tuples(*[st.sampled_from([None, each]) for each in EXTRAS]))
    )
)
def test_changes_are_read_with_any_mix_of_status_and_timestamps(samples):
    sent, expected = ua.DataChangeNotification(), []
    for handle, ((variant, plain), extras) in enumerate(samples):
        sent.MonitoredItems.append(ua.MonitoredItemNotification(handle, ua.DataValue(variant, *extras)))
        expected.append((handle, 0x4000_0000 if extras[0] else 0, [7] if plain == (7,) else plain))
    assert read_changes(struct_to_binary(sent)) == expected


def test_an_array_that_claims_a_vast_size_is_refused_at_once():
    with pytest.raises(ValueError, match="limit"):
        read_variant(Buffer(b"\x80\xff\xff\xff\x7f"))
    no_elements = variant_to_binary(ua.Variant([], Type.Int16, [2**31 - 1, 0]))
    assert isinstance(read_variant(Buffer(no_elements)), Unusable)
