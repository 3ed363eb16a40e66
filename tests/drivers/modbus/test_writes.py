import asyncio
import math

import pytest

from support import eventually
from support.modbus import FaultyPlc, connected, exception, point
from tagwright.runtime.errors import OutcomeUnknown, Refusal

TAGS = {
    "word": point("40001", writable=True),
    "signed": point("40002", "int16", writable=True),
    "scaled": point("40003", scale=0.1, writable=True),
    "real": point("40004", "float32", order="CDAB", writable=True),
    "text": point("40006", "string", length=4, writable=True),
    "bit0": point("40008", "bool", bit=0, writable=True),
    "bit9": point("40008", "bool", bit=9, writable=True),
    "coil": point("00003", "bool", writable=True),
}


@pytest.fixture
async def plc():
    async with FaultyPlc() as plc:
        yield plc


@pytest.mark.parametrize(
    ("settings", "path", "value", "held", "frame"),
    [
        ({}, "signed", -10, -10, "06 00 01 FF F6"),
        ({}, "word", 7.0, 7, "06 00 00 00 07"),
        ({}, "scaled", 2.3, 2.3, "06 00 02 00 17"),
        ({}, "scaled", 2.36, 2.4, "06 00 02 00 18"),
        ({}, "real", 123.4560001, 123.456, "10 00 03 00 02 04 E9 79 42 F6"),
        ({}, "text", "A", "A", "10 00 05 00 02 04 41 00 00 00"),
        ({}, "coil", True, True, "05 00 02 FF 00"),
        ({}, "coil", False, False, "05 00 02 00 00"),
        ({}, "bit9", True, True, "06 00 07 02 00"),
        ({"writeRegistersWith": "fc16"}, "word", 7, 7, "10 00 00 00 01 02 00 07"),
        ({"writeRegistersWith": "fc16"}, "bit0", True, True, "10 00 07 00 01 02 00 01"),
        ({"writeCoilsWith": "fc15"}, "coil", True, True, "0F 00 02 00 01 01 01"),
        ({"maskWrite": True}, "bit9", True, True, "16 00 07 FD FF 02 00"),
        ({"maskWrite": True}, "bit9", False, False, "16 00 07 FD FF 00 00"),
    ],
)
async def test_a_write_is_one_frame_and_gives_what_the_device_holds(plc, settings, path, value, held, frame):
    async with connected(plc, TAGS, **settings) as unit:
        assert await unit.write(path, value) == held == (await unit.poll())[path]
    assert plc.writes == [frame]


@pytest.mark.parametrize(
    ("path", "value"),
    [("word", 70000), ("word", -1), ("word", math.nan), ("word", "abc"), ("real", 1e39), ("text", "ABCDE")],
)
async def test_a_value_that_does_not_fit_sends_nothing(plc, path, value):
    async with connected(plc, TAGS) as unit:
        with pytest.raises(Refusal):
            await unit.write(path, value)
        await unit.poll()
    assert plc.writes == []


@pytest.mark.parametrize("mask_write", [False, True])
async def test_bit_writes_at_the_same_time_keep_each_other_and_the_plcs_bits(plc, mask_write):
    shared = {}
    async with (
        connected(plc, TAGS, shared, maskWrite=mask_write) as one,
        connected(plc, TAGS, shared, maskWrite=mask_write, name="same unit") as other,
    ):
        await one.poll()
        plc.set("40008", 0x8010)
        await asyncio.gather(one.write("bit0", True), other.write("bit9", True))
        assert plc.get("40008") == 0x8211
        await one.write("bit0", False)
        assert plc.get("40008") == 0x8210


async def test_a_bit_is_not_written_if_its_neighbours_cannot_be_read(plc):
    plc.fault = lambda request: b""
    async with connected(plc, TAGS, timeoutMs=50) as unit:
        with pytest.raises(Refusal, match="could not be read") as refusal:
            await unit.write("bit0", True)
    assert not isinstance(refusal.value, OutcomeUnknown)
    assert plc.writes == []


@pytest.mark.parametrize("framing", ["tcp", "rtuOverTcp"])
async def test_an_unanswered_write_is_sent_once_and_its_outcome_is_unknown(framing):
    async with (
        FaultyPlc(rtu=framing != "tcp") as plc,
        connected(plc, TAGS, framing=framing, timeoutMs=300, readRetries=3) as unit,
    ):
        await unit.poll()
        plc.fault = lambda request: b"" if request[1] == 6 else None
        with pytest.raises(OutcomeUnknown, match="outcome unknown"):
            await unit.write("word", 1)
        await unit.poll()
    assert (plc.writes, len(plc.connections)) == (["06 00 00 00 01"], 2)


async def test_a_write_to_a_device_that_is_gone_is_not_kept_for_its_return(plc):
    async with connected(plc, TAGS) as unit:
        await unit.poll()
        await plc.stop()
        with pytest.raises(Refusal):
            await unit.write("word", 1)
        await plc.start()
        assert (await unit.poll())["word"] == 0
    assert plc.writes == []


@pytest.mark.parametrize(
    ("reply", "is_unknown"),
    [
        ("01 06 0000 0002", True),
        ("01 06 0001 0001", True),
        ("01 86 04", True),
        ("01 86 0B", True),
        ("01 86 02", False),
        ("01 86 03", False),
        ("01 86 06", False),
        ("01 86 0A", False),
    ],
)
async def test_only_a_clear_no_counts_as_having_had_no_effect(plc, reply, is_unknown):
    plc.fault = lambda request: bytes.fromhex(reply)
    async with connected(plc, TAGS) as unit:
        with pytest.raises(Refusal, match=r"40001 \(holding:0\)") as refusal:
            await unit.write("word", 1)
    assert isinstance(refusal.value, OutcomeUnknown) == is_unknown
    assert len(plc.writes) == 1


@pytest.mark.parametrize(
    ("settings", "path", "advice"),
    [
        ({}, "word", "writeRegistersWith: fc16"),
        ({"writeRegistersWith": "fc16"}, "word", "writeRegistersWith: fc6"),
        ({}, "coil", "writeCoilsWith: fc15"),
        ({"writeCoilsWith": "fc15"}, "coil", "writeCoilsWith: fc5"),
        ({"maskWrite": True}, "bit0", "maskWrite: false"),
    ],
)
async def test_an_illegal_function_names_the_setting(plc, settings, path, advice):
    plc.fault = lambda request: exception(request, 1)
    async with connected(plc, TAGS, **settings) as unit:
        with pytest.raises(Refusal, match=advice):
            await unit.write(path, 1)


async def test_a_value_that_the_plc_puts_back_at_once_is_reported_again(plc):
    async with connected(plc, TAGS) as unit:
        await unit.poll()
        unit.readings.clear()
        await unit.write("word", 1)
        plc.set("40001", 0)
        await unit.poll()
        assert unit.readings == [("word", 0, "good", None)]


async def test_a_write_goes_ahead_of_waiting_reads_and_no_older_reading_follows_it(plc):
    go_on = asyncio.Event()

    async def held_up(request, reply, transaction, writer):
        await go_on.wait()
        writer.write(plc.frame(reply, transaction))

    plc.deliver = held_up
    shared = {}
    async with (
        connected(plc, {"word": TAGS["word"]}, shared) as one,
        connected(plc, {"word": TAGS["word"]}, shared, unitId=2) as two,
    ):
        polls = asyncio.gather(one.poll(), two.poll())
        await eventually(lambda: plc.requests)
        asyncio.get_running_loop().call_soon(go_on.set)
        await one.write("word", 1)
        assert one.readings == [("word", 0, "good", None)]
        await polls
    assert [request[:2].hex() for request in plc.requests] == ["0103", "0106", "0203"]
