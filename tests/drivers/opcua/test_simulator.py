import asyncio

import psutil
import pytest
from asyncua import Client, ua

from tagwright.drivers.simulators.opcua import OpcUaSimulator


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
        with pytest.raises(ua.UaError, match="Int16"):
            await server.set("Speed", 70000)
        with pytest.raises(KeyError):
            server.get("Sped")
    assert sockets() <= before[0]
    assert asyncio.all_tasks() == before[1]
