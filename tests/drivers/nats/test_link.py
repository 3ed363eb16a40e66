"""Signing in, TLS, clusters and leaf nodes, against real servers."""

import base64
import binascii
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support import eventually, free_port
from support.mesh import on
from support.mqtt import Identity
from support.workflows import workflow

HEAR = workflow(on=on("m"))


async def is_refused(member, words):
    await eventually(lambda: words in member.mesh.reason)
    return json.dumps(await member.api("GET", "/peers"))


async def is_heard(site, sender, to):
    await site.all_online()
    return (await sender.send("m", to=to))["recipients"] == 1


def keep_secret(member, name, text):
    (member.data / "secrets").mkdir(exist_ok=True)
    (member.data / "secrets" / name).write_text(text)


@pytest.mark.parametrize(
    ("config", "auth"),
    [
        ("user: ada, password: sesame", {"kind": "password", "username": "ada", "password": {"secret": "S"}}),
        ("token: sesame", {"kind": "token", "token": {"secret": "S"}}),
    ],
)
async def test_a_wrong_secret_is_named_but_not_shown_and_the_right_one_needs_no_restart(
    site, caplog, config, auth
):
    await site.serve(f"authorization {{{config}}}")
    keep_secret(site.member("A"), "S", "hunter2")
    keep_secret(site.member("B"), "S", "sesame\n")
    a = await site.join("A", peers=["B"], auth=auth)
    await site.join("B", HEAR, peers=["A"], auth=auth)
    assert "hunter2" not in await is_refused(a, "refused the credentials") + caplog.text
    keep_secret(a, "S", "sesame")
    assert await is_heard(site, a, "B")


class Nkey:
    """An operator, an account or a user, with its keys written as NATS writes them."""

    def __init__(self, kind):
        self._key, self._kind = Ed25519PrivateKey.generate(), kind
        prefix = (ord(kind[0].upper()) - ord("A")) << 3
        self.public = self._text(bytes([prefix]) + self._key.public_key().public_bytes_raw())
        self.seed = self._text(bytes([144 | prefix >> 5, (prefix & 31) << 3]) + self._key.private_bytes_raw())

    @staticmethod
    def _text(data):
        return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")

    def jwt_by(self, issuer, **fields):
        def part(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        claims = {
            "iss": issuer.public,
            "sub": self.public,
            "nats": {"type": self._kind, "version": 2} | fields,
        }
        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        signed = b".".join(part(json.dumps(each).encode()) for each in (head, claims))
        return (signed + b"." + part(issuer._key.sign(signed))).decode()


async def test_a_credentials_file(site):
    operator, account, user = Nkey("operator"), Nkey("account"), Nkey("user")
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    account_jwt = account.jwt_by(operator, limits=unlimited | {"conn": -1})
    await site.serve(
        f'operator: "{operator.jwt_by(operator)}"\nresolver: MEMORY\n'
        f'resolver_preload: {{{account.public}: "{account_jwt}"}}'
    )

    def file_with(seed):
        return (
            f"-----BEGIN NATS USER JWT-----\r\n{user.jwt_by(account, **unlimited)}\r\n"
            "------END NATS USER JWT------\r\n\r\n"
            f"-----BEGIN USER NKEY SEED-----\r\n{seed}\r\n------END USER NKEY SEED------\r\n"
        )

    auth = {"kind": "credentials", "credentials": {"secret": "CREDS"}}
    keep_secret(site.member("A"), "CREDS", user.seed)
    keep_secret(site.member("B"), "CREDS", file_with(user.seed))
    a = await site.join("A", peers=["B"], auth=auth)
    await site.join("B", HEAR, peers=["A"], auth=auth)
    assert user.seed not in await is_refused(a, "the whole text of a .creds file")
    keep_secret(a, "CREDS", file_with(Nkey("user").seed))
    await is_refused(a, "refused the credentials")
    keep_secret(a, "CREDS", file_with(user.seed))
    assert await is_heard(site, a, "B")


async def serve_tls(site, *, address="127.0.0.1"):
    """Gives the settings with which a client gets in."""
    authority = Identity(site.folder, "authority")
    Identity(site.folder, "server", authority, address=address)
    client = Identity(site.folder, "client", authority)
    server = await site.serve(
        "tls {cert_file: server.crt, key_file: server.key, ca_file: authority.crt, verify: true}"
    )
    return {
        "url": server.url.replace("nats:", "tls:"),
        "caFile": str(authority.certificate_file),
        "certFile": str(client.certificate_file),
        "keyFile": str(client.key_file),
    }


async def test_tls_with_client_certificates(site):
    settings = await serve_tls(site)
    a = await site.join("A", peers=["B"], **settings)
    await site.join("B", HEAR, peers=["A"], **settings | {"caFile": "../../authority.crt"})
    assert await is_heard(site, a, "B")


@pytest.mark.parametrize(
    ("address", "change", "words"),
    [
        ("127.0.0.1", {"caFile": None}, "not trusted"),
        ("127.0.0.2", {}, "not trusted (IP address mismatch"),
        ("127.0.0.1", {"certFile": None, "keyFile": None}, "certFile"),
        ("127.0.0.1", {"caFile": "absent.pem"}, "the caFile absent.pem cannot be used: No such file"),
        ("127.0.0.1", {"keyFile": "../../server.key"}, "belong together"),
    ],
)
async def test_tls_that_cannot_work_says_why(site, address, change, words):
    await is_refused(await site.join("A", **await serve_tls(site, address=address) | change), words)


async def test_a_tls_url_sends_no_password_to_a_server_without_tls(site):
    server = await site.serve("trace: true")
    auth = {"kind": "password", "username": "ada", "password": "sesame"}
    await is_refused(
        await site.join("A", url=server.url.replace("nats:", "tls:"), auth=auth), "not offer TLS"
    )
    assert "CONNECT" not in server.log.read_text()
    await site.join("B", auth=auth)
    await eventually(lambda: "CONNECT" in server.log.read_text())


async def test_in_a_cluster_an_appliance_moves_to_the_next_server(site):
    route = f"127.0.0.1:{free_port()}"
    staying = await site.serve(f'cluster {{name: site, listen: "{route}"}}')
    b = await site.join("B", HEAR, peers=["A"])
    going = await site.serve(f'cluster {{name: site, listen: "127.0.0.1:-1", routes: ["nats://{route}"]}}')
    await eventually(lambda: "Route connection created" in going.log.read_text())
    a = await site.join("A", peers=["B"], url=[going.url, staying.url])
    assert await is_heard(site, a, "B")
    assert (await a.api("GET", "/peers"))["mesh"]["url"] == going.url
    await going.kill()
    await eventually(lambda: a.mesh.describe()["url"] == staying.url)
    assert await is_heard(site, a, "B")
    assert len(await b.runs("w")) == 2


async def test_a_leaf_node_reaches_the_hub_and_carries_on_without_it(site):
    address = f"127.0.0.1:{free_port()}"
    hub = await site.serve(f'leafnodes {{listen: "{address}"}}')
    await site.join("Office", HEAR, peers=["A"])
    leaf = await site.serve(f'leafnodes {{remotes: [{{url: "nats://{address}"}}]}}')
    await eventually(lambda: "Leafnode connection created" in leaf.log.read_text())
    await site.join("B", HEAR, peers=["A"])
    a = await site.join("A", peers=["B", "Office"])
    assert await is_heard(site, a, "Office")
    await hub.kill()
    assert (await a.send("m", to="B"))["recipients"] == 1
