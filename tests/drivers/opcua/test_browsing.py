import pytest

from support.opcua import refuse
from tagwright.drivers.opcua import session
from tagwright.runtime.errors import NotFound, Refusal


async def test_browsing_gives_addresses_types_and_rights(server, connect):
    await server.add("Speed", 1.5, "Float")
    await server.add("Counts", [1], "UInt16", writable=False)
    async with connect(server) as client:
        top = {entry.pop("name"): entry for entry in await client.driver.browse(None)}
        below = await client.driver.browse(top["Server"]["address"])
    assert top["Server"] == {"address": "i=2253", "kind": "object"}
    assert top["Speed"].pop("address") == "nsu=urn:packer;s=Speed"
    assert top["Speed"] == {"kind": "variable", "dataType": "Float", "array": False, "writable": True}
    assert (top["Counts"]["array"], top["Counts"]["writable"]) == (True, False)
    assert {entry["name"]: entry.get("dataType") for entry in below}["ServerStatus"] == "Structure"


async def test_a_long_list_is_fetched_in_pages_up_to_a_limit(server, connect, monkeypatch):
    monkeypatch.setattr(session, "MAX_BATCH", 10)
    names = [f"V{number}" for number in range(35)]
    for name in names:
        await server.add(name, 0)
    async with connect(server) as client:
        assert [entry["name"] for entry in await client.driver.browse(None)][-35:] == names
        monkeypatch.setattr(session, "MAX_REFERENCES", 20)
        with pytest.raises(Refusal, match="more than 20 nodes"):
            await client.driver.browse(None)


async def test_what_cannot_be_browsed_is_refused_without_ending_the_connection(server, connect):
    async with connect(server) as client:
        for node, message in (("nsu=urn:packer;s=No", "BadNodeId"), ("nsu=urn:no;i=1", "no namespace")):
            with pytest.raises(NotFound, match=message):
                await client.driver.browse(node)
        with pytest.raises(Refusal, match="not an OPC UA address"):
            await client.driver.browse("Objects")
        server.faults["browse"] = lambda *_: refuse("BadUserAccessDenied")
        with pytest.raises(Refusal, match="BadUserAccessDenied") as refused:
            await client.driver.browse(None)
        assert refused.type is Refusal
