"""Against node-opcua, which shares no code with the driver's library."""

import asyncio
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from cryptography.hazmat.primitives import serialization

from support import eventually, free_port
from support.opcua import Cable, connected, identity
from tagwright.drivers.driver import Offline
from tagwright.drivers.opcua import channel
from tagwright.drivers.opcua.certificates import CertificateFolder, fingerprint, load_certificate

PEER = Path(__file__).parent / "peer"
PEM = serialization.Encoding.PEM
ANN = {"kind": "user", "username": "ann", "password": "hunter2"}
RECIPE = {"Name": "A", "Limits": {"Low": 1.0, "High": 2.0}, "Steps": (3, 4)}


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    node = PEER / "node_modules" / ".bin" / "node"
    if not node.exists():
        pytest.skip("needs node-opcua: run `npm install --no-package-lock` in tests/drivers/opcua/peer")
    port, folder, data = free_port(), tmp_path_factory.mktemp("peer"), tmp_path_factory.mktemp("data")
    ours = CertificateFolder(data).own_identity()
    for kind, trusted in (("applications", ours), ("users", identity("user"))):
        (folder / kind / "trusted" / "certs").mkdir(parents=True)
        (folder / kind / "trusted" / "certs" / "one.pem").write_bytes(trusted.certificate.public_bytes(PEM))
    command = [node, PEER / "server.js", str(port), folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env={"HOME": str(folder)}, **pipes) as process:
        assert "ready\n" in process.stdout
        certificate = load_certificate((folder / "applications/own/certs/certificate.pem").read_bytes())
        url = f"opc.tcp://127.0.0.1:{port}"
        yield SimpleNamespace(url=url, port=port, pid=process.pid, data=data, pin=fingerprint(certificate))


def test_the_peer_has_one_socket_and_it_is_on_loopback(peer):
    assert [each.laddr for each in psutil.Process(peer.pid).net_connections()] == [("127.0.0.1", peer.port)]


async def test_reading(peer, connect):
    expected = {
        "Speed": 1.1, "Count": -7, "Total": 2**53 + 1, "Lot": "Öl", "Since": "2027-03-28T12:00:00Z",
        "Blob": "AP8=", "Levels": (1, 2), "Grid": ((1, 2, 3), (4, 5, 6)), "Mode": 1, "Anything": RECIPE,
        "Recipe": RECIPE,
    } | {f"V{number}": number for number in range(100)}  # fmt: skip
    tags = {name: {"writable": True} for name in [*expected, "Worn", "Broken", "Missing"]}
    async with connect(peer, tags) as client:
        assert {name: client.value(name) for name in expected} == expected
        assert client.latest["Worn"][:2] == (2.5, "uncertain")
        assert "BadSensorFailure" in client.fault("Broken")
        assert "BadNodeIdUnknown" in client.fault("Missing")


async def test_writing(peer, connect):
    values = {
        "Speed": 2.2, "Count": 5, "Total": 2**64 - 1, "Lot": "B", "Since": "2030-01-01T00:00:00Z",
        "Blob": "AQ==", "Levels": (), "Grid": ((6, 5, 4), (3, 2, 1)), "Mode": 2,
        "Recipe": RECIPE | {"Name": "B", "Steps": (9,)},
    }  # fmt: skip
    async with connect(peer, list(values)) as writer, connect(peer, list(values)) as reader:
        for name, value in values.items():
            before = reader.value(name)
            assert await writer.write(name, value) == value
            await reader.sees(name, value)
            await writer.write(name, before)


async def test_a_command_that_is_taken_at_once_and_a_queue_that_overflows(peer, connect):
    async with connect(peer, ["Start", "Ticks"], pollMs=10, publishMs=300, queueSize=2) as client:
        last = client.value("Ticks") + 20
        await client.write("Start", True)
        await client.sees("Start", False)
        await client.sees("Ticks", last)
    assert "changes of Ticks were lost" in client.losses[0]


async def test_browsing(peer, connect):
    async with connect(peer) as client:
        top = {entry["name"]: entry["address"] for entry in await client.driver.browse(None)}
        types = {entry["address"]: entry["dataType"] for entry in await client.driver.browse(top["Packer"])}
    assert len(types) == 115
    assert [types[f"nsu=urn:packer;s={name}"] for name in ("Mode", "Recipe", "V99")] == [
        "Int32",
        "Structure",
        "UInt32",
    ]


@pytest.mark.parametrize(
    ("security", "policy"),
    [
        ("none", "Basic256Sha256"),
        ("sign", "Basic256Sha256"),
        ("signAndEncrypt", "Basic256Sha256"),
        ("signAndEncrypt", "Aes128Sha256RsaOaep"),
        ("signAndEncrypt", "Aes256Sha256RsaPss"),
    ],
)
async def test_security_with_a_password(peer, security, policy):
    settings = {"security": security, "securityPolicy": policy, "serverFingerprint": peer.pin, "auth": ANN}
    async with Cable(peer.port) as cable, connected(cable, ["V7"], peer.data, **settings) as client:
        assert client.value("V7") == 7
    assert b"hunter2" not in cable.carried


async def test_signing_in_with_a_certificate(peer):
    user = identity("user")
    key = user.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    auth = {
        "kind": "certificate",
        "certificate": user.certificate.public_bytes(PEM).decode(),
        "privateKey": key.decode(),
    }
    settings = {"security": "signAndEncrypt", "serverFingerprint": peer.pin, "auth": auth}
    async with connected(peer, ["V7"], peer.data, **settings) as client:
        assert client.value("V7") == 7


async def test_refusals_say_what_to_fix(peer, why_offline, tmp_path):
    settings = {"security": "signAndEncrypt", "serverFingerprint": peer.pin}
    assert "trusts this appliance's certificate" in str(await why_offline(peer, **settings))
    shutil.copytree(peer.data, tmp_path, dirs_exist_ok=True)
    assert (await why_offline(peer, **settings, auth=ANN | {"password": "wrong"})).retry_after_s == 300


async def test_the_secure_channel_is_renewed(peer, monkeypatch):
    monkeypatch.setattr(channel, "CHANNEL_LIFETIME_S", 1)
    settings = {"security": "signAndEncrypt", "serverFingerprint": peer.pin}
    async with Cable(peer.port) as cable, connected(cable, ["V8"], peer.data, **settings) as client:
        opened = cable.carried.count(b"OPNF")
        await eventually(lambda: cable.carried.count(b"OPNF") >= opened + 2)
        assert await client.write("V8", 8) == 8
        assert not client.listening.done()


@pytest.mark.parametrize(("losses", "is_secure"), [(20, False), (3, True)])
async def test_lost_links_leave_one_session(peer, losses, is_secure):
    security = {"security": "signAndEncrypt", "serverFingerprint": peer.pin, "auth": ANN}
    settings = {"shared": {}} | (security if is_secure else {})
    async with Cable(peer.port) as cable:
        for attempt in range(losses + 1):
            async with connected(cable, {"Sessions": {"address": "i=2277"}}, peer.data, **settings) as client:
                await client.sees("Sessions", 1)
                if attempt < losses:
                    await cable.cut()
                    with pytest.raises(Offline):
                        await asyncio.wait_for(client.listening, 15)
