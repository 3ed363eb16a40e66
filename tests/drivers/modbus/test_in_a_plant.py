"""Plant files as people write them, through a real appliance and the real commands."""

import asyncio
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from support import eventually, exit_code
from support.modbus import FaultyPlc, connected, point
from support.service import COMMAND
from tagwright.runtime.errors import Refusal


@pytest.fixture
async def plc():
    async with FaultyPlc() as plc:
        yield plc


async def start(plant, plc, text, timeout_ms=3000):
    place = f"kind: modbus, host: 127.0.0.1, port: {plc.port}, pollMs: 10, timeoutMs: {timeout_ms}"
    await plant.start(text.replace("<place>", place), real_time=True)


async def polled(plc, times=3):
    enough = len(plc.requests) + times
    await eventually(lambda: len(plc.requests) >= enough)


async def test_a_register_makes_a_workflow_write_and_nan_fires_nothing(plant, plc):
    plc.set("40001", 0x7FC00000, "uint32", "CDAB")
    await start(
        plant,
        plc,
        """
        devices:
          - {name: plc, <place>}
        tags:
          - {path: Oven.Temp, device: plc, address: 40001, type: float32, order: CDAB, deadband: 0.5}
          - {path: Oven.Fan, device: plc, address: 00001, type: bool, writable: true}
        workflows:
          - name: Oven hot
            triggers: [{kind: tagValue, path: Oven.Temp, operator: "!=", threshold: 0}]
            steps:
              - {kind: write, path: Oven.Fan, value: true}
              - {kind: log, message: "Oven at {{ value }}"}
        """,
    )
    await polled(plc, 10)
    tag = await plant.api("GET", "/tags/Oven.Temp")
    assert (tag["value"], tag["quality"], tag["reason"]) == (None, "bad", "the device reports NaN")

    plc.set("40001", 250.1, "float32", "CDAB")
    await eventually(lambda: plc.get("00001"))
    await polled(plc, 10)
    assert await plant.logs("oven-hot") == ["Oven at 250.1"]
    assert plc.writes == ["05 00 00 FF 00"]


async def test_a_64_bit_counter_stays_exact_in_the_api_and_in_stored_runs(plant, plc):
    exact = 2**53 + 1
    plc.set("30001", exact, "uint64")
    await start(
        plant,
        plc,
        """
        devices:
          - {name: plc, <place>}
        tags:
          - {path: Energy, device: plc, address: "input:0", type: uint64, sentinels: [0xFFFFFFFFFFFFFFFF]}
          - {path: Copy, device: plc, address: 40001, type: uint64, writable: true}
        workflows:
          - name: Copy
            triggers: [{kind: tagValue, path: Energy, operator: ">"}]
            steps: [{kind: write, path: Copy, value: "{{ value }}"}]
        """,
    )
    await eventually(lambda: plant.value("Copy") == exact)
    assert (await plant.api("GET", "/tags/Energy"))["value"] == plc.get("40001", "uint64") == exact
    await polled(plc)
    plc.set("30001", 2**64 - 1, "uint64")
    await plant.restart()
    await polled(plc, 5)
    assert plant.appliance.read("Energy").quality == "bad"
    assert [run["detail"]["writes"][0]["value"] for run in await plant.runs("copy")] == [exact]


async def test_one_unit_behind_a_gateway_goes_offline_alone_and_comes_back(plant, plc):
    await start(
        plant,
        plc,
        """
        devices:
          - {name: one, unitId: 1, <place>}
          - {name: two, unitId: 2, <place>}
        tags:
          - {path: One, device: one, address: 40001, type: uint16, writable: true}
          - {path: Two, device: two, address: 40001, type: uint16, writable: true}
        """,
        timeout_ms=400,
    )
    await eventually(lambda: plant.value("One") == plant.value("Two") == 0)
    seen = []
    plant.appliance.watch("One", lambda sample: seen.append(sample[:2]))

    plc.fault = lambda request: b"" if request[0] == 2 else None
    await eventually(lambda: plant.appliance.read("Two").quality == "bad")
    with pytest.raises(Refusal, match="offline: no reply from unit 2"):
        await plant.appliance.write("Two", 9)
    await plant.appliance.write("One", 5)

    plc.fault = lambda request: None
    await eventually(lambda: plant.appliance.read("Two")[:2] == (5, "good"))
    assert (seen, len(plc.connections), len(plc.writes)) == ([(5, "good")], 1, 1)


async def test_200_outages_leak_no_socket_or_task(plant, plc, monkeypatch):
    monkeypatch.setattr("tagwright.actors.connection.FIRST_RETRY_S", 0.002)
    monkeypatch.setattr("tagwright.actors.connection.MAX_RETRY_S", 0.002)
    await start(
        plant,
        plc,
        """
        devices: [{name: plc, <place>}]
        tags: [{path: Count, device: plc, address: 40001, type: uint16}]
        """,
    )

    def held():
        return psutil.Process().num_fds(), len(asyncio.all_tasks())

    await polled(plc)
    sockets, tasks = held()
    for number in range(200):
        await plc.stop()
        await eventually(lambda: plant.appliance.read("Count").quality == "bad")
        plc.set("40001", number)
        await plc.start()
        await eventually(lambda number=number: plant.appliance.read("Count")[:2] == (number, "good"))
    await eventually(lambda: held()[0] <= sockets and held()[1] <= tasks)


def tagwright(*arguments):
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=60)


def test_the_manuals_plant_is_valid_and_mistakes_in_it_get_their_lines(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/modbus.md").read_text(encoding="utf-8")
    text, file = re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1], tmp_path / "plant.yaml"
    file.write_text(text)
    assert tagwright("check", file).returncode == 0

    file.write_text(text.replace("40001", "40000").replace("bit: 3", "bit: 16"))
    result = tagwright("check", file)
    assert result.returncode == 2
    assert re.search(r"plant.yaml:6\b.*from 40001 \(holding:0\)", result.stderr)
    assert re.search(r"plant.yaml:8\b.*0 \(the lowest\) to 15", result.stderr)


async def test_the_simulate_command_serves_values_and_ramps():
    values = ["00001=true", "40001,float32,CDAB=21.5", "input:0,string=007", "40010,int16=-900..900"]
    tags = {
        "coil": point("00001", "bool"),
        "real": point("40001", "float32", order="CDAB"),
        "text": point("30001", "string", length=8),
        "ramp": point("40010", "int16"),
        "count": point("40011", "uint16"),
    }
    values.append("40011=65535..")
    process = await asyncio.create_subprocess_exec(
        COMMAND, "simulate", "modbus", "--listen", "127.0.0.1:0", *values, stdout=subprocess.PIPE
    )
    try:
        port = int(re.search(rb":(\d+)", await process.stdout.readline())[1])
        async with connected(None, tags, host="127.0.0.1", port=port) as unit:
            await asyncio.sleep(0.3)
            while (await unit.poll())["count"] == 65535:
                await asyncio.sleep(0.05)
            assert -900 < (await unit.poll()).pop("ramp") < 900
            assert unit.values.pop("count") < 6000
            assert unit.values == {"coil": True, "real": 21.5, "text": "007"}
    finally:
        process.terminate()
        assert await exit_code(process) == 0


@pytest.mark.parametrize(
    ("value", "advice"),
    [
        ("40001", "ADDRESS=VALUE"),
        ("40001=0..70000", "0 to 65535"),
        ("40001,real=1", "float32"),
        ("00001=true..", "count up"),
    ],
)
def test_the_simulate_command_explains_a_wrong_value(value, advice):
    result = tagwright("simulate", "modbus", "--listen", "127.0.0.1:0", value)
    assert result.returncode == 2
    assert advice in result.stderr
