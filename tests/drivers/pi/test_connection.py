"""Signing in, TLS, holding back, and being online."""

import ipaddress
import math
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from support import eventually
from support.pi import KILN, Site, workflow
from tagwright.drivers.pi import PiDevice, client
from tagwright.drivers.simulators.pi import PiSimulator

BASIC = {"kind": "basic", "username": "WORKS\\reader", "password": {"secret": "PI"}}
BEARER = {"kind": "bearer", "token": {"secret": "PI"}}


def device(**fields):
    return PiDevice.model_validate({"name": "pi", "kind": "piWebApi", "url": "https://127.0.0.1", **fields})


def test_loading_the_kinds_does_not_load_httpx():
    code = (
        "import sys; from tagwright.actors.triggers import pi_web_api; "
        "from tagwright.actors.steps import pi_read, pi_write; sys.exit('httpx' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_definition_as_people_paste_it():
    spec = device(url=" https://127.0.0.1/ ", streams=[{"name": "a", "piPath": f" {KILN}\n"}])
    assert (spec.url, spec.streams[0].pi_path) == ("https://127.0.0.1/piwebapi", KILN)
    assert spec.streams[0].poll_seconds == 1


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"url": "127.0.0.1/piwebapi"}, "write the url as"),
        ({"url": "https://me:pw@127.0.0.1"}, "under auth"),
        ({"caFile": "ca.pem", "verifyTls": False}, "would not be used"),
        ({"auth": {"kind": "kerberos", "keytab": "k"}}, "required with a password"),
        ({"streams": [{"name": "a", "piPath": "\\PI01\\Flow"}]}, "single quotes"),
        ({"streams": [{"name": "a", "piPath": r"\\PI01\{{ name }}"}]}, "cannot be an expression"),
        ({"streams": [{"name": "a", "piPath": r"\\PI01\Flow*"}]}, "one point or attribute"),
        ({"streams": [{"name": "a", "piPath": KILN, "pollSeconds": 0}]}, "greater than or equal to 1"),
        ({"streams": [{"name": "a", "piPath": KILN, "pollSeconds": 61}]}, "less than or equal to 60"),
        ({"streams": [{"name": "a", "piPath": KILN}] * 2}, "another stream"),
    ],
)
def test_refusals(fields, words):
    with pytest.raises(ValidationError, match=words):
        device(**fields)


@pytest.mark.parametrize("auth", [BASIC, BEARER])
async def test_signing_in_and_a_wrong_secret_that_is_not_hurried(site, monkeypatch, caplog, auth):
    if auth is BASIC:
        site.server.require_password("WORKS\\reader", "right-ü")
    else:
        site.server.require_token("right")
    monkeypatch.setenv("TAGWRIGHT_SECRET_PI", "mistaken")
    await site.start(workflow(), auth=auth, armed=False)
    assert f"it offers {site.server.scheme}" in await site.offline_reason()
    await site.plant.advance(10)
    assert site.server.requests.total() == 1
    assert "mistaken" not in caplog.text + str(await site.plant.api("GET", "/devices/historian"))

    monkeypatch.setenv("TAGWRIGHT_SECRET_PI", "right-ü" if auth is BASIC else "right\n")
    await site.plant.restart()
    await site.armed()
    site.emit(1)
    await site.shows([1])


async def test_a_token_that_cannot_be_sent_is_not_quoted(site):
    await site.start(auth={"kind": "bearer", "token": "two\nlines"})
    assert "lines" not in await site.offline_reason()
    assert not site.server.requests


async def test_no_password_crosses_the_network_unencrypted(site, monkeypatch):
    urls = [
        "http://pi.works.example",
        "http://192.0.2.1",
        "https://192.0.2.1",
        "http://localhost",
        "http://[::1]",
    ]
    assert [client._is_exposed(url) for url in urls] == [True, True, False, False, False]
    monkeypatch.setattr(client, "_is_exposed", lambda _: True)
    await site.start(auth=BASIC | {"password": "pw"})
    assert "allowPlainPassword" in await site.offline_reason()
    assert not site.server.requests
    await site.plant.restart(site.text(auth=BASIC | {"password": "pw"}, allowPlainPassword=True))
    await eventually(lambda: site.connection.online)


async def test_kerberos_says_how_to_install_it(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "spnego", None)
    await site.start(auth={"kind": "kerberos"})
    assert "tagwright[kerberos]" in await site.offline_reason()


def self_signed(folder, name):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "PI")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return context


@pytest.mark.parametrize(
    ("fields", "right_name", "words"),
    [
        ({}, True, "certificate is not trusted (self"),
        ({"caFile": "../ca.pem"}, True, None),
        ({"caFile": "../ca.pem"}, False, "mismatch"),
        ({"caFile": "absent.pem"}, True, "cannot be read"),
        ({"verifyTls": False}, False, None),
    ],
)
async def test_tls_is_verified(plant, tmp_path, fields, right_name, words):
    name = x509.IPAddress(ipaddress.ip_address("127.0.0.1")) if right_name else x509.DNSName("other.example")
    async with PiSimulator(tls=self_signed(tmp_path, name)) as server:
        site = Site(plant, server)
        await site.start(workflow(), armed=words is None, **fields)
        assert words is None or words in await site.offline_reason()
        assert bool(server.requests) == (words is None)
        await plant.stop()


async def test_a_url_that_is_no_pi_web_api_is_offline(site):
    await site.start(url=f"{site.server.url}/v2")
    assert "check the url" in await site.offline_reason()


@pytest.mark.parametrize(("how", "words"), [(503, "503"), ("html", "not JSON"), ("broken", "500")])
async def test_a_server_that_fails_everything_is_offline_and_keeps_its_markers(site, how, words):
    await site.start(workflow())
    site.server.fail(how, math.inf)
    site.emit(1, archived=False)
    assert words in await site.offline_reason()
    site.server.faults.clear()
    await site.shows([1])


async def test_an_idle_connection_notices_that_the_server_has_gone(site):
    await site.start(writable=False)
    await site.connection.until_online()
    await site.server.stop()
    assert "cannot be reached" in await site.offline_reason()


@pytest.mark.parametrize(("status", "retry_after", "most"), [(429, None, 6), (429, "60", 1), (500, None, 6)])
async def test_it_backs_off(site, status, retry_after, most):
    await site.start(workflow())
    site.server.fail(status, math.inf, route="poll", retry_after=retry_after)
    before = site.server.requests["poll"]
    await site.plant.advance(20)
    assert 1 <= site.server.requests["poll"] - before <= most
    assert site.connection.online


async def test_a_reply_has_a_limit(site, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 1000)
    await site.start(writable=False)
    site.emit("x" * 2000)
    run = await site.run({"kind": "piRead", "connection": "historian", "piPath": KILN})
    assert "larger than" in run["error"]
