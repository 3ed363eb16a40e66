import asyncio

import pytest

from support.modbus import connected, point
from tagwright.drivers.driver import Offline
from tagwright.drivers.simulators.modbus import ModbusSimulator


async def test_a_driver_reads_what_is_set_and_its_writes_can_be_got():
    tags = {
        "temp": point("40001", "float32", order="CDAB"),
        "fan": point("00001", "bool", writable=True),
        "parts": point("40003", writable=True),
    }
    async with ModbusSimulator() as plc, connected(plc, tags) as unit:
        plc.set("40001", 123.456, type="float32", order="CDAB")
        assert (plc.get("40001"), plc.get("40002")) == (0xE979, 0x42F6)
        assert await unit.poll() == {"temp": 123.456, "fan": False, "parts": 0}
        await unit.write("fan", True)
        await unit.write("parts", 812)
        assert plc.get("00001") is True
        assert plc.get("40003") == 812


async def test_a_restart_drops_connections_and_keeps_the_port_and_the_memory():
    async with ModbusSimulator() as plc, connected(plc, {"a": point()}) as unit:
        port = plc.port
        plc.set("40001", 7)
        await unit.poll()
        await plc.stop()
        with pytest.raises(Offline, match="Connection refused"):
            await unit.poll()
        await plc.start()
        async with connected(plc, {"a": point()}) as again:
            assert (plc.port, await again.poll()) == (port, {"a": 7})


def test_bits_and_strings_can_be_set():
    plc = ModbusSimulator()
    plc.set("30001", 0x00F0)
    plc.set("30001", True, bit=0)
    plc.set("30001", False, bit=4)
    plc.set("40001", "ABC", type="string", length=4)
    assert (plc.get("30001"), plc.get("40001", type="uint32")) == (0x00E1, 0x41424300)


@pytest.mark.parametrize(
    ("request_hex", "reply_hex"),
    [
        ("01 03 FFFF 0002", "01 83 02"),
        ("01 10 FFFF 0002 04 00010002", "01 90 02"),
        ("01 03 0000 007E", "01 83 03"),
        ("01 03 00", "01 83 03"),
        ("01 41", "01 C1 01"),
    ],
)
async def test_a_wrong_request_gets_its_exception(request_hex, reply_hex):
    request = bytes.fromhex(request_hex)
    async with ModbusSimulator() as plc:
        reader, writer = await asyncio.open_connection("127.0.0.1", plc.port)
        writer.write(b"\0\x09\0\0" + len(request).to_bytes(2) + request)
        assert await reader.readexactly(9) == bytes.fromhex("0009 0000 0003" + reply_hex)
        writer.close()
