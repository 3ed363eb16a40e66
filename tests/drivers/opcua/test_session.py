"""Connections that fail, servers that change, and servers with little room."""

import asyncio
import gc
from types import SimpleNamespace

import psutil
import pytest
from asyncua import ua

from support import eventually, free_port
from support.opcua import Cable, Client, device, refuse
from tagwright.drivers.driver import Offline
from tagwright.drivers.opcua import subscription
from tagwright.drivers.opcua.certificates import fingerprint
from tagwright.drivers.opcua.session import Session


async def lost(client):
    with pytest.raises(Offline) as offline:
        await asyncio.wait_for(client.listening, 15)
    return str(offline.value)


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(subscription, "RETRY_S", 0.05)


async def test_a_server_that_is_down(why_offline, caplog):
    offline = await why_offline(SimpleNamespace(url=f"opc.tcp://127.0.0.1:{free_port()}"))
    assert "Connection refused" in str(offline)
    assert not caplog.records


async def test_a_server_that_accepts_and_never_answers(server, why_offline):
    async with Cable(server.port) as cable:
        await cable.swallow()
        assert "did not answer within 100 ms" in str(await why_offline(cable, timeoutMs=100))


async def test_a_port_that_speaks_something_else(why_offline):
    def answer(_reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as web:
        url = f"opc.tcp://127.0.0.1:{web.sockets[0].getsockname()[1]}"
        assert "closed the connection" in str(await why_offline(SimpleNamespace(url=url)))


async def test_a_link_that_falls_silent_is_noticed(server, connect):
    async with Cable(server.port) as cable, connect(cable, timeoutMs=600) as client:
        await cable.swallow()
        assert "keep-alive" in await lost(client)


async def test_a_steady_value_is_not_staleness_but_a_dead_subscription_is(server, connect, monkeypatch):
    monkeypatch.setattr(subscription, "KEEP_ALIVE_S", 0.05)
    await server.add("Speed", 1)
    async with connect(server, ["Speed"], timeoutMs=800) as client:
        await asyncio.sleep(1.2)
        assert not client.listening.done()
        await server.subscriptions[0].stop()
        assert await client.driver.browse(None)  # the session still answers
        assert "keep-alive" in await lost(client)


async def test_a_subscription_that_the_server_ends(server, connect):
    async with connect(server) as client:
        await server.subscriptions[0].enqueue_statuschange(ua.StatusCode("BadTimeout"))
        assert "ended the subscription with BadTimeout" in await lost(client)


async def test_keep_alives_stay_frequent_when_the_server_slows_the_subscription(server, connect):
    async def slower(request, create):
        request.RequestedPublishingInterval = 500
        return await create()

    server.faults["create_subscription"] = slower
    async with connect(server):
        granted = server.subscriptions[0].data
        assert granted.RevisedPublishingInterval * granted.RevisedMaxKeepAliveCount == 2000
        [session] = server.core._external_sessions.values()
        assert session.session_timeout == 30


async def test_namespaces_are_resolved_anew_after_a_restart(server, connect):
    tags = {name: {"address": f"nsu=urn:{name};s=Speed"} for name in ("packer", "filler", "gone")}
    await server.add("Speed", "second")
    await server.add_at(ua.NodeId("Speed", 3), "third")
    await server.set_namespaces("urn:packer", "urn:filler")
    async with connect(server, tags) as client:
        assert (client.value("packer"), client.value("filler")) == ("second", "third")
        assert "no namespace urn:gone" in client.fault("gone")
        await server.stop()
        assert "closed the connection" in await lost(client)
    await server.set_namespaces("urn:filler", "urn:packer")
    await server.start()
    async with connect(server, tags) as client:
        assert (client.value("packer"), client.value("filler")) == ("third", "second")
        assert len(server.subscriptions) == 1


async def test_namespaces_that_change_under_a_session_end_it(server, connect, quick_retries):
    async with connect(server) as client:
        await server.set_namespaces("urn:filler", "urn:packer")
        assert "renumbered" in await lost(client)


async def test_a_missing_node_or_namespace_is_tried_again(server, connect, quick_retries):
    await server.add("Speed", 1)
    async with connect(server, {"Speed": {}, "Late": {}, "Far": {"address": "nsu=urn:far;i=1"}}) as client:
        assert client.value("Speed") == 1
        assert "BadNodeIdUnknown" in client.fault("Late")
        await server.add("Late", 2)
        await server.add_at(ua.NodeId(1, 3), 3)
        await server.set_namespaces("urn:packer", "urn:far")
        await client.sees("Late", 2)
        await client.sees("Far", 3)
        assert client.history("Speed") == [1]


async def test_a_node_that_goes_and_comes_back(server, connect, quick_retries):
    await server.add("Speed", 1)
    async with connect(server, ["Speed"]) as client:
        await server.remove("Speed")
        await client.sees("Speed", None, "bad")
        await server.add("Speed", 2)
        await client.sees("Speed", 2)


@pytest.mark.parametrize("whole_request", [False, True])
async def test_only_the_items_that_the_server_has_no_room_for_are_bad(
    server, connect, quick_retries, whole_request
):
    async def room_for_one(request, create):
        if request.ItemsToCreate[0].ItemToMonitor.NodeId.Identifier == "A":
            return await create()
        if whole_request:
            refuse("BadTooManyMonitoredItems")
        return [ua.MonitoredItemCreateResult(StatusCode=ua.StatusCode("BadTooManyMonitoredItems"))]

    await server.add("A", 1)
    await server.add("B", 2)
    await server.set_limit("MaxMonitoredItemsPerCall", 1)
    server.faults["create_monitored_items"] = room_for_one
    async with connect(server, ["A", "B"]) as client:
        assert client.value("A") == 1
        assert "BadTooManyMonitoredItems" in client.fault("B")
        server.faults.clear()
        await client.sees("B", 2)


@pytest.mark.parametrize(
    ("count", "stated", "real", "batches"),
    [
        (2500, 1000, 1000, [1000, 1000, 500]),
        (25, 10, 10, [10, 10, 5]),
        (300, 0, 100, [250, 125, *[62] * 4, 52]),
    ],
)
async def test_requests_are_batched_by_the_servers_limits(server, connect, count, stated, real, batches):
    def limited(field):
        return lambda request, serve: (
            serve() if len(getattr(request, field)) <= real else refuse("BadTooManyOperations")
        )

    await server.add("Speed", 7)
    await server.set_limit("MaxMonitoredItemsPerCall", stated)
    await server.set_limit("MaxNodesPerRead", stated)
    server.faults = {"create_monitored_items": limited("ItemsToCreate"), "read": limited("NodesToRead")}
    tags = {f"T{number}": {"address": server.address("Speed"), "writable": True} for number in range(count)}
    for _ in range(2):
        server.requests["create_monitored_items"].clear()
        server.requests["read"].clear()
        async with connect(server, tags) as client:
            assert [client.value(path) for path in tags] == [7] * count
        assert [
            len(request.ItemsToCreate) for request in server.requests["create_monitored_items"]
        ] == batches
        assert [len(request.NodesToRead) for request in server.requests["read"][2:]][
            : len(batches)
        ] == batches


async def test_a_server_that_hangs_up_on_large_requests_gets_smaller_ones(server, connect):
    await server.stop()
    server.message_limit = 20_000
    await server.start()
    await server.add("Speed", 7)
    tags = {f"T{number}": {"address": server.address("Speed")} for number in range(600)}
    shared = {}
    with pytest.raises(Offline):
        async with connect(server, tags, shared=shared):
            pass
    async with connect(server, tags, shared=shared) as client:
        assert client.value("T599") == 7
        await server.put("Speed", ua.Variant("x" * 100))  # that limit is not one on the server's answers
        await client.sees("T599", "x" * 100)


async def test_the_configured_address_is_dialled_whatever_the_server_calls_itself(server, connect):
    server.advertised = "opc.tcp://plc.invalid:4840"
    await server.secure("Basic256Sha256_Sign")
    await server.add("Speed", 1)
    pin = fingerprint(server.identity.certificate)
    async with connect(server, ["Speed"], security="sign", serverFingerprint=pin) as client:
        assert client.value("Speed") == 1


@pytest.mark.parametrize(
    "service", ["activate_session", "read", "create_subscription", "create_monitored_items"]
)
async def test_the_session_is_closed_when_connecting_fails_or_is_cancelled(server, tmp_path, service):
    server.faults[service] = lambda *_: refuse("BadInternalError")
    driver = Client(device(server.url), ["Speed"], tmp_path, {}).driver
    with pytest.raises(Offline, match="BadInternalError"):
        await driver.connect()
    await driver.close()
    assert server.session_count == 0

    async def cancel(_request, serve):
        connecting.cancel()
        return await serve()

    server.faults[service] = cancel
    driver = Client(device(server.url), ["Speed"], tmp_path, {}).driver
    connecting = asyncio.create_task(driver.connect())
    with pytest.raises(asyncio.CancelledError):
        await connecting
    await driver.close()
    assert server.session_count == 0


async def test_200_reconnects_leak_no_socket_task_or_session(server, connect):
    def in_use():
        sockets = psutil.Process().net_connections()
        # The server's task that watches a session takes up to a second to see that it has ended.
        tasks = [task for task in asyncio.all_tasks() if "watchdog" not in task.get_coro().__qualname__]
        return len(sockets), len(tasks), server.session_count, len(server.subscriptions)

    await server.add("Speed", 1)
    shared = {}
    async with Cable(server.port) as cable:
        before = in_use()
        for attempt in range(200):
            async with connect(cable, ["Speed"], shared=shared, publishMs=1) as client:
                assert (client.value("Speed"), server.session_count) == (1, 1)
                if attempt % 4 != 3:  # the server is left with a session that nobody closed
                    await cable.cut()
                    await lost(client)
        await eventually(lambda: all(now <= then for now, then in zip(in_use(), before, strict=True)))
    del client
    gc.collect()
    assert not [
        each
        for each in gc.get_objects()
        if type(each) is Session and each.channel.server_url.geturl() == cable.url
    ]


async def test_an_abandoned_session_is_left_alone_after_the_server_restarted(server, connect):
    shared = {}
    async with connect(server, shared=shared) as client:
        await server.stop()
        await lost(client)
    await server.start()
    async with connect(server, shared=shared):
        assert len(server.requests["activate_session"]) == 2
