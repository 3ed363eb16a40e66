"""Debian's mosquitto on loopback, a second client to talk to it, and certificates for TLS."""

import asyncio
import getpass
import ipaddress
import json
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import aiomqtt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support import eventually, free_port, program


class Mosquitto:
    """`port` is the plant's, under `settings`. The test's own client, on a second port, may do anything."""

    def __init__(self, folder, *settings, users=None, acl=None):
        self.port, self._own_port = free_port(), free_port()
        self.heard = []
        self._file = folder / f"mosquitto-{self.port}.conf"
        lines = [
            f"user {getpass.getuser()}",
            "per_listener_settings true",
            "set_tcp_nodelay true",
            f"listener {self._own_port} 127.0.0.1",
            "allow_anonymous true",
            f"listener {self.port} 127.0.0.1",
            f"allow_anonymous {'false' if users else 'true'}",
            *settings,
        ]
        if users:
            (folder / "passwords").write_text("".join(f"{name}:{word}\n" for name, word in users.items()))
            subprocess.run([program("mosquitto_passwd"), "-U", folder / "passwords"], check=True)
            lines.append(f"password_file {folder / 'passwords'}")
        if acl:
            (folder / "acl").write_text(acl + "\n")
            lines.append(f"acl_file {folder / 'acl'}")
        self._file.write_text("\n".join(lines) + "\n")

    async def __aenter__(self):
        self._process = await asyncio.create_subprocess_exec(
            program("mosquitto"), "-c", self._file, stderr=subprocess.DEVNULL
        )
        try:
            await eventually(self._answers)
        except BaseException:
            self._process.kill()
            raise
        self._listening = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, *_):
        self._listening.cancel()
        try:
            await self.client.__aexit__(None, None, None)
        finally:
            self._process.kill()
            await self._process.wait()

    async def _answers(self):
        with suppress(aiomqtt.MqttError):
            client = aiomqtt.Client("127.0.0.1", self._own_port, protocol=aiomqtt.ProtocolVersion.V5)
            self.client = await client.__aenter__()
            return True

    async def _listen(self):
        async for message in self.client.messages:
            self.heard.append((message.topic.value, message.payload.decode()))

    async def publish(self, topic, payload, *, retain=False):
        if not isinstance(payload, str | bytes):
            payload = json.dumps(payload)
        await self.client.publish(topic, payload, 1, retain)

    async def watch(self, topic="#"):
        """From now on, `heard` gets each topic and payload."""
        await self.client.subscribe(topic, 1)

    async def hears(self, *messages):
        await eventually(lambda: len(self.heard) >= len(messages))
        assert self.heard == list(messages)


def device(port, **fields):
    return {"name": "broker", "kind": "mqtt", "host": "127.0.0.1", "port": port, **fields}


async def start(plant, port, tags=(), workflows=(), *, online=True, **fields):
    """Run a plant with one broker, until that is online or known not to be. Gives the device actor."""
    tags = [{"device": "broker", **tag} if "address" in tag else tag for tag in tags]
    definition = {"devices": [device(port, **fields)], "tags": tags, "workflows": list(workflows)}
    await plant.start(json.dumps(definition), real_time=True)
    actor = plant.appliance.plant.devices["broker"]
    await eventually(lambda: actor.online is not None)
    assert actor.online is online, actor.reason
    return actor


async def shows(plant, path, value):
    await eventually(lambda: plant.appliance.read(path)[:2] == (value, "good"))


async def is_bad(plant, path, because):
    tag = plant.appliance.plant.tags[path]
    await eventually(lambda: tag.sample[1] == "bad" and because in tag.sample[4])


class Identity:
    """A certificate for 127.0.0.1 and its key, as PEM text and files. Without an issuer, an authority."""

    def __init__(self, folder, name, issuer=None, *, address="127.0.0.1", password=None):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder(signer._name, self._name, self._key.public_key(), 1)
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), critical=False
            )
            .sign(signer._key, hashes.SHA256())
        )
        lock = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
        pem = serialization.Encoding.PEM
        self.certificate = certificate.public_bytes(pem).decode()
        self.key = self._key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock).decode()
        self.certificate_file, self.key_file = folder / f"{name}.crt", folder / f"{name}.key"
        self.certificate_file.write_text(self.certificate)
        self.key_file.write_text(self.key)
