"""Through a running plant."""

import asyncio
import shutil

import pytest

from support import eventually
from support.opcua import Cable, identity
from tagwright.actors import Refusal
from tagwright.drivers.opcua.certificates import fingerprint

PLANT = """
devices:
  - {name: packer, kind: opcua, url: "URL", security: none}
tags:
  - {path: Packer.Speed, device: packer, address: "nsu=urn:packer;s=Speed"}
"""
HANDSHAKE = """
  - {path: Packer.Request, device: packer, address: "nsu=urn:packer;s=Request", writable: true}
  - {path: Packer.Count, device: packer, address: "nsu=urn:packer;s=Count", writable: true}
workflows:
  - name: Count
    triggers: [{kind: tagValue, path: Packer.Request, operator: "=", threshold: 1, whenBusy: queue}]
    steps:
      - {kind: write, path: Packer.Count, value: "{{ tag('Packer.Count') + 1 }}"}
      - {kind: write, path: Packer.Request, value: false}
"""


@pytest.fixture
async def start(server, plant):
    await server.add("Speed", 12.5, "Float")
    yield lambda text=PLANT, url=server.url: plant.start(text.replace("URL", url), real_time=True)
    await plant.stop()


async def shows(plant, path, value, quality="good"):
    await eventually(lambda: plant.appliance.read(path)[:2] == (value, quality))


async def test_a_tag_needs_only_an_address(server, plant, start):
    await start()
    await shows(plant, "Packer.Speed", 12.5)
    await server.set("Speed", 12.5, "UncertainSensorNotAccurate")
    await shows(plant, "Packer.Speed", 12.5, "uncertain")
    await server.set("Speed", 0, "BadSensorFailure")
    await shows(plant, "Packer.Speed", 12.5, "bad")
    assert "BadSensorFailure" in (await plant.api("GET", "/tags/Packer.Speed"))["reason"]
    await plant.stop()
    assert server.session_count == 0


async def test_a_plc_that_asks_again_at_once_is_answered_once_for_each_request(server, plant, start):
    async def ask_again(_request, write):
        results = await write()
        if not server.get("Request") and server.get("Count") < 5:
            await server.set("Request", True)
        return results

    await server.add("Request", True)
    await server.add("Count", 0, "Byte")
    server.faults["write"] = ask_again
    await start(PLANT + HANDSHAKE)
    await eventually(lambda: server.get("Count") == 5 and not server.get("Request"))
    await asyncio.sleep(0.3)
    assert await plant.outcomes("count") == ["succeeded"] * 5
    with pytest.raises(Refusal, match="0 to 255"):
        await plant.appliance.write("Packer.Count", 256)
    assert plant.value("Packer.Count") == server.get("Count") == 5


async def test_an_unchanged_value_after_a_restart_of_the_server_is_no_edge(server, plant, start):
    edge = """workflows:
      - name: Fast
        triggers: [{kind: tagEdge, path: Packer.Speed, operator: ">", threshold: 10}]
        steps: [{kind: log, message: fast}]
    """
    await start(PLANT + edge)
    await eventually(lambda: plant.outcomes("fast"))
    await server.stop()
    await shows(plant, "Packer.Speed", 12.5, "bad")
    await server.start()
    await shows(plant, "Packer.Speed", 12.5)
    assert await plant.outcomes("fast") == ["succeeded"]
    assert (server.session_count, len(server.subscriptions)) == (1, 1)


async def test_a_lost_link_leaves_no_session_behind(server, plant, start):
    async with Cable(server.port) as cable:
        await start(url=cable.url)
        await shows(plant, "Packer.Speed", 12.5)
        await cable.cut()
        await server.set("Speed", 1)
        await shows(plant, "Packer.Speed", 1)
        assert server.session_count == 1


async def test_browsing_over_http(plant, start):
    await start()
    await shows(plant, "Packer.Speed", 12.5)
    nodes = (await plant.api("GET", "/devices/packer/browse"))["nodes"]
    assert nodes[-1]["address"] == "nsu=urn:packer;s=Speed"
    await plant.api("GET", "/devices/packer/browse?node=i%3D999999", status=404)


async def test_by_default_a_server_must_be_trusted_first_and_no_restart_is_needed(
    server, plant, start, caplog
):
    await server.secure("NoSecurity", "Basic256Sha256_SignAndEncrypt", users={"ann": "hunter2"})
    await start(PLANT.replace("security: none", "auth: {kind: user, username: ann, password: hunter2}"))
    await eventually(lambda: fingerprint(identity("server").certificate) in caplog.text)
    [rejected] = (plant.data / "opcua" / "rejected").iterdir()
    shutil.move(rejected, plant.data / "opcua" / "trusted")
    await shows(plant, "Packer.Speed", 12.5)
    assert "hunter2" not in str(await plant.api("GET", "/devices/packer")) + caplog.text
