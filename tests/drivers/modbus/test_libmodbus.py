"""Against a server that is not pymodbus, over each framing. socat is the cable and the serial server."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

import support
from support import eventually, free_port, program
from support.modbus import connected, point
from tagwright.drivers.driver import Offline
from tagwright.runtime.errors import Refusal

VALUES = {
    "int16": -10,
    "uint16": 65535,
    "int32": -100_000,
    "uint32": 4_000_000_000,
    "int64": -(2**62) - 1,
    "uint64": 2**53 + 1,
    "float32": -0.1,
    "float64": 123.456,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    binary = tmp_path_factory.mktemp("libmodbus") / "server"
    source = Path(support.__file__).with_name("modbus_server.c")
    build = subprocess.run([program("cc"), source, "-o", binary, "-lmodbus"], capture_output=True, text=True)
    if "modbus/modbus.h: No such file" in build.stderr:
        pytest.skip("needs libmodbus-dev")
    assert build.returncode == 0, build.stderr
    return binary


@pytest.fixture
def spawn():
    with ExitStack() as stack:

        def spawn(*command):
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            return process

        yield spawn


@pytest.fixture
def plug_in(spawn, server, tmp_path):
    """Makes the serial port `ours`, with the server at the far end. Gives the cable's process."""

    async def plug_in():
        ends = [tmp_path / "ours", tmp_path / "theirs"]
        cable = spawn(program("socat"), *[f"pty,raw,echo=0,link={end}" for end in ends])
        await eventually(lambda: all(end.exists() for end in ends))
        assert spawn(server, ends[1]).stdout.readline()
        return cable

    return plug_in


@pytest.fixture
def serial(tmp_path):
    return {"framing": "rtu", "serialPort": str(tmp_path / "ours"), "baudRate": 115200, "unitId": 17}


@pytest.fixture(params=["tcp", "rtu", "rtuOverTcp"])
async def settings(request, spawn, server, plug_in, serial):
    if request.param == "tcp":
        return {"host": "127.0.0.1", "port": int(spawn(server).stdout.readline())}
    await plug_in()
    if request.param == "rtu":
        return serial
    port = free_port()
    bridge = spawn(
        program("socat"), f"tcp-listen:{port},bind=127.0.0.1", f"{serial['serialPort']},raw,echo=0"
    )
    await eventually(psutil.Process(bridge.pid).net_connections)
    return {"framing": "rtuOverTcp", "host": "127.0.0.1", "port": port, "unitId": 17}


@pytest.mark.parametrize(
    "functions", [{}, {"writeRegistersWith": "fc16", "writeCoilsWith": "fc15", "maskWrite": True}]
)
async def test_every_type_is_written_and_read_back_from_the_mirroring_inputs(settings, functions):
    cases = [(type, {}, value) for type, value in VALUES.items()]
    cases += [("string", {"length": 7}, "Lot 42"), ("bool", {"bit": 11}, True)]
    tags, expected = {"preset": point("40001", "float32")}, {"preset": 123.456}
    for order in ("ABCD", "CDAB", "BADC", "DCBA"):
        for type, fields, value in cases:
            at = 2 * len(tags) + 2
            tags[f"{type} {order}"] = point(f"holding:{at}", type, order=order, writable=True, **fields)
            tags[f"{type} {order} input"] = point(f"input:{at}", type, order=order, **fields)
            expected |= {f"{type} {order}": value, f"{type} {order} input": value}
    tags |= {"coil": point("00010", "bool", writable=True), "discrete": point("10010", "bool")}
    expected |= {"coil": True, "discrete": True}

    async with connected(None, tags, maxGap=3, **settings, **functions) as unit:
        for path in [path for path, tag in tags.items() if tag.writable]:
            assert await unit.write(path, expected[path]) == expected[path]
        assert await unit.poll() == expected


async def test_the_largest_requests_and_the_first_illegal_address(settings):
    tags = {f"coil {at}": point(f"coil:{at}", "bool", writable=True) for at in range(2000)}
    tags |= {f"word {at}": point(f"holding:{at}", writable=True) for at in range(1875, 2001)}
    tags["text"] = point("holding:100", "string", length=246, writable=True)
    async with connected(None, tags, **settings) as unit:
        written = {"coil 1999": True, "word 1999": 7, "text": "x" * 246}
        for path, value in written.items():
            await unit.write(path, value)
        with pytest.raises(Refusal, match="illegal data address"):
            await unit.write("word 2000", 1)
        assert await unit.poll() == dict.fromkeys(tags, 0) | written | {"word 2000": None}


async def test_units_share_a_serial_port_and_one_may_be_dead(plug_in, serial):
    await plug_in()
    tags, shared = {"a": point()}, {}
    async with (
        connected(None, tags, shared, **serial) as alive,
        connected(None, tags, shared, **serial | {"unitId": 5, "timeoutMs": 200}) as dead,
    ):
        with pytest.raises(Offline, match="no reply from unit 5"):
            await dead.poll()
        assert await alive.poll() == {"a": 0x42F6}
        with pytest.raises(Offline, match="another program has it open"):
            async with connected(None, tags, **serial):
                pass


async def test_a_serial_adapter_is_unplugged_and_plugged_in_again(plug_in, serial):
    cable, tags, shared = await plug_in(), {"a": point()}, {}
    async with connected(None, tags, shared, **serial | {"timeoutMs": 300}) as unit:
        await unit.poll()
        cable.terminate()
        cable.wait()
        with pytest.raises(Offline, match="No such file"):
            await unit.poll()
    await plug_in()
    async with connected(None, tags, shared, **serial) as unit:
        assert await unit.poll() == {"a": 0x42F6}


async def test_200_reopenings_of_a_serial_port_leak_nothing(plug_in, serial, monkeypatch):
    monkeypatch.setattr("tagwright.drivers.modbus.link.RTU_DRAIN_S", 0)
    await plug_in()
    before, shared, units = psutil.Process().num_fds(), {}, []
    for _ in range(200):
        async with connected(None, {"a": point()}, shared, **serial) as unit:
            assert await unit.poll() == {"a": 0x42F6}
            units.append(unit)
    assert psutil.Process().num_fds() <= before
