import asyncio
import gc
import json
import threading

import psutil
import pytest

from support import eventually, free_port
from support.mqtt import Identity, Mosquitto, is_bad, shows, start
from support.mqtt_fake import OldBroker
from support.relay import Relay
from tagwright.actors import connection

COUNT = {"path": "Count", "address": "count", "type": "int"}
LOGIN = {"username": "line1", "password": {"secret": "BROKER"}}


async def test_login(plant, tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_SECRET_BROKER", "sésame")
    async with Mosquitto(tmp_path, users={"line1": "sésame"}) as broker:
        await start(plant, broker.port, [COUNT], auth=LOGIN)
        await broker.publish("count", 1)
        await shows(plant, "Count", 1)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
async def test_a_wrong_password_is_named_but_not_shown(plant, tmp_path, caplog, version):
    async with Mosquitto(tmp_path, users={"line1": "right"}) as broker:
        auth = LOGIN | {"password": "hunter2"}
        device = await start(plant, broker.port, auth=auth, version=version, online=False)
        assert "refused the login" in device.reason
        assert "hunter2" not in caplog.text + json.dumps(await plant.api("GET", "/devices/broker"))


async def test_a_missing_secret(plant):
    device = await start(plant, free_port(), auth=LOGIN, online=False)
    assert "TAGWRIGHT_SECRET_BROKER" in device.reason


async def test_nobody_listens(plant):
    assert "Connection refused" in (await start(plant, free_port(), online=False)).reason


async def test_an_old_broker_is_spoken_to_in_its_own_version(plant):
    async with OldBroker() as broker:
        await start(plant, broker.port)
        assert broker.versions == [5, 4]
        await plant.stop()
        assert "does not speak MQTT 5" in (await start(plant, broker.port, version=5, online=False)).reason


@pytest.mark.parametrize("greeting", [b"HTTP/1.1 400 Bad Request\r\n\r\n" * 9, b"\x20\x03\x00\x07\x00"])
async def test_something_else_on_the_port(plant, greeting):
    async with OldBroker(greeting=greeting) as server:
        assert "answer" in (await start(plant, server.port, online=False)).reason


async def test_after_an_outage_a_tag_waits_for_a_new_message(plant, broker):
    async with Relay(broker.port) as relay:
        await start(plant, relay.port, [COUNT])
        await broker.publish("count", 1)
        await shows(plant, "Count", 1)
        await relay.refuse()
        await is_bad(plant, "Count", "offline")
        await broker.publish("count", 2)
        await relay.resume()
        await is_bad(plant, "Count", "no message has come")
        await broker.publish("count", 3)
        await shows(plant, "Count", 3)


async def test_a_quiet_broker_is_not_taken_for_a_dead_one(plant, broker):
    device = await start(plant, broker.port, [COUNT], keepAliveMs=2000)
    driver = device.driver()
    await asyncio.sleep(5.5)
    assert device.driver() is driver


@pytest.fixture
def authority(tmp_path):
    return Identity(tmp_path, "authority")


def with_tls(folder, authority, *settings, address="127.0.0.1"):
    own = Identity(folder, "broker", authority, address=address)
    files = (
        f"cafile {authority.certificate_file}",
        f"certfile {own.certificate_file}",
        f"keyfile {own.key_file}",
    )
    return Mosquitto(folder, *files, *settings)


async def test_tls_with_a_client_certificate(plant, tmp_path, authority):
    client = Identity(tmp_path, "client", authority, password=b"open")
    (plant.data / "secrets").mkdir(parents=True)
    secrets = {
        "caCertificate": authority.certificate,
        "certificate": client.certificate,
        "privateKey": client.key,
        "privateKeyPassword": "open",
    }
    for name, text in secrets.items():
        (plant.data / "secrets" / name).write_text(text)
    async with with_tls(tmp_path, authority, "require_certificate true") as broker:
        tag = {"path": "Text", "address": "text", "type": "string", "writable": True}
        await start(plant, broker.port, [tag], **{name: {"secret": name} for name in secrets})
        await broker.publish("text", "x" * 500_000)
        await shows(plant, "Text", "x" * 500_000)
        await broker.watch()
        await plant.appliance.write("Text", "y" * 900_000)
        await broker.hears(("text", "y" * 900_000))


async def test_each_tls_fault_is_named(plant, tmp_path, authority):
    async def reason(broker, **fields):
        found = (await start(plant, broker.port, online=False, **fields)).reason
        await plant.stop()
        return found

    trust = {"caCertificate": authority.certificate}
    locked = Identity(tmp_path, "client", authority, password=b"open")
    async with with_tls(tmp_path, authority, "require_certificate true") as broker:
        assert "not trusted" in await reason(broker, tls=True)
        assert "not trusted" in await reason(broker, caCertificate=Identity(tmp_path, "other").certificate)
        assert "check port, tls, certificate" in await reason(broker)
        assert "check port, tls, certificate" in await reason(broker, **trust)
        assert "PEM form" in await reason(broker, caCertificate="ca.crt")
        pair = {"certificate": locked.certificate, "privateKey": locked.key}
        assert "privateKeyPassword" in await reason(broker, **trust, **pair)
    async with with_tls(tmp_path, authority, address="127.0.0.2") as broker:
        assert "mismatch" in await reason(broker, **trust)
    async with Mosquitto(tmp_path) as broker:
        assert "is for TLS" in await reason(broker, **trust)


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
async def test_200_reconnects_leak_nothing(plant, tmp_path, authority, monkeypatch, tls):
    monkeypatch.setattr(connection, "FIRST_RETRY_S", 0.001)
    monkeypatch.setattr(connection, "MAX_RETRY_S", 0.001)
    trust = {"caCertificate": authority.certificate} if tls else {}

    def in_use():
        # The loop's own pool starts threads as it sees fit, up to a bound, and never ends them.
        threads = [thread for thread in threading.enumerate() if not thread.name.startswith("asyncio_")]
        return psutil.Process().num_fds(), len(asyncio.all_tasks()), len(threads)

    broker = with_tls(tmp_path, authority) if tls else Mosquitto(tmp_path)
    async with broker, Relay(broker.port) as relay:
        await broker.publish("count", 0, retain=True)
        device = await start(plant, relay.port, [COUNT], timeoutMs=500, **trust)
        await shows(plant, "Count", 0)
        gc.disable()  # A socket that only the collector closes is a leak too.
        try:
            before = in_use()
            for number in range(1, 201):
                await relay.refuse()
                if number % 100 == 0:
                    await relay.resume()
                    await relay.swallow()
                    await eventually(lambda: "did not answer" in (device.reason or ""))
                    await relay.refuse()
                await broker.publish("count", number, retain=True)
                await relay.resume()
                await shows(plant, "Count", number)
            await eventually(lambda: all(now <= then for now, then in zip(in_use(), before, strict=True)))
        finally:
            gc.enable()
        await plant.stop()
