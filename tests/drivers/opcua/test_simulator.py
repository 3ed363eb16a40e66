import asyncio
import re
from types import SimpleNamespace

import psutil
import pytest
from asyncua import Client, ua
from typer.testing import CliRunner

from support import eventually
from support.service import COMMAND
from tagwright.api.cli import app
from tagwright.drivers.simulators.opcua import OpcUaSimulator
from tagwright.runtime.errors import Refusal


def sockets():
    return {(each.laddr, each.raddr) for each in psutil.Process().net_connections()}


async def test_the_simulator_serves_on_loopback_and_restarts_with_its_values():
    before = sockets(), asyncio.all_tasks()
    async with OpcUaSimulator(port=0, namespace="urn:filler") as server:
        assert await server.add("Speed", 1, "Int16") == "nsu=urn:filler;s=Speed"
        assert sockets() - before[0] == {(("127.0.0.1", server.port), ())}
        url = server.url
        await server.stop()
        assert sockets() <= before[0]
        await server.set("Speed", 2)
        await server.start()
        async with Client(url) as client:
            speed = client.get_node(ua.NodeId("Speed", await client.get_namespace_index("urn:filler")))
            assert await speed.read_value() == 2
            await speed.write_value(3, ua.VariantType.Int16)
        assert server.get("Speed") == 3
        with pytest.raises(Refusal, match="Int16"):
            await server.set("Speed", 70000)
        with pytest.raises(KeyError):
            server.get("Sped")
    assert sockets() <= before[0]
    assert asyncio.all_tasks() == before[1]


async def test_the_command_serves_what_it_is_given_until_it_is_stopped(connect):
    arguments = ["Speed=0..120.0", "Count,uint16=812", "Lot,String=007", "Running=true"]
    process = await asyncio.create_subprocess_exec(
        COMMAND, "simulate", "opcua", "--listen", "127.0.0.1:0", *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        url = re.search(r"opc.tcp://127.0.0.1:\d+", (await process.stdout.readline()).decode())[0]
        async with connect(SimpleNamespace(url=url), ["Speed", "Count", "Lot", "Running"]) as client:
            assert [client.value(name) for name in ("Count", "Lot", "Running")] == [812, "007", True]
            await eventually(lambda: len(set(client.history("Speed"))) > 2)
            with pytest.raises(Refusal, match="UInt16"):
                await client.write("Count", -1)
    finally:
        process.terminate()
        await process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("variable", "message"),
    [("Speed", "write NAME=VALUE"), ("Speed,Real=1", "the types are"), ("Speed,Byte=0..300", "does not fit")],
)
def test_the_command_refuses_a_variable_that_it_cannot_serve(variable, message):
    result = CliRunner().invoke(app, ["simulate", "opcua", "--listen", "127.0.0.1:0", variable])
    assert result.exit_code == 2
    assert message in result.stderr
