import asyncio
import logging
import shutil
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from support.opcua import Cable, identity, refuse
from tagwright.drivers.opcua.certificates import DER, CertificateFolder, Identity, fingerprint
from tagwright.runtime.errors import Refusal

PEM = serialization.Encoding.PEM
ENCRYPTED = "Basic256Sha256_SignAndEncrypt"
ANN = {"kind": "user", "username": "ann", "password": {"secret": "PASSWORD"}}
USERS = {"ann": "hunter2"}


def pinned(name="server", security="signAndEncrypt"):
    return {"security": security, "serverFingerprint": fingerprint(identity(name).certificate)}


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_SECRET_PASSWORD", "hunter2")


@pytest.fixture(scope="module")
def made_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    CertificateFolder(folder).own_identity()
    return folder


@pytest.fixture(autouse=True)
def folder(made_folder, tmp_path):
    shutil.copytree(made_folder, tmp_path, dirs_exist_ok=True)  # a new key takes a while
    folder = CertificateFolder(tmp_path)
    folder.trusted.mkdir()
    return folder


@pytest.mark.parametrize("policy", ["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"])
@pytest.mark.parametrize("mode", ["Sign", "SignAndEncrypt"])
async def test_each_policy_and_mode(server, connect, caplog, policy, mode):
    caplog.set_level(logging.DEBUG)
    await server.secure(f"{policy}_{mode}", users=USERS)
    await server.add("Lot", "")
    settings = pinned(security=mode) | {"securityPolicy": policy, "auth": ANN}
    async with Cable(server.port) as cable, connect(cable, ["Lot"], **settings) as client:
        await client.write("Lot", "readable")
    assert server.get("Lot") == "readable"
    assert (b"readable" in cable.carried) == (mode == "Sign")
    assert b"hunter2" not in cable.carried
    assert "hunter2" not in caplog.text


async def test_there_is_no_downgrade_and_a_mismatch_lists_what_is_offered(server, why_offline):
    await server.secure("NoSecurity", "Aes256Sha256RsaPss_Sign")
    assert str(await why_offline(server, **pinned())) == (
        "the server does not offer security: signAndEncrypt with securityPolicy: Basic256Sha256."
        " It offers security: none; security: sign with securityPolicy: Aes256Sha256RsaPss"
    )
    assert not server.requests["activate_session"]


async def test_an_unknown_server_is_refused_until_its_certificate_is_trusted(
    server, connect, why_offline, folder
):
    await server.secure(ENCRYPTED, users=USERS)
    (folder.trusted / "broken.der").write_bytes(b"not a certificate")
    reason = str(await why_offline(server, security="signAndEncrypt", auth=ANN))
    [rejected] = folder.rejected.iterdir()
    assert (
        f"serverFingerprint: {pinned()['serverFingerprint']} or move {rejected} to {folder.trusted}" in reason
    )
    assert not server.requests["activate_session"]
    shutil.move(rejected, folder.trusted)
    async with connect(server, security="signAndEncrypt", auth=ANN):
        assert server.session_count == 1


async def test_a_changed_certificate_is_named_as_such(server, why_offline, folder):
    (folder.trusted / "server.pem").write_bytes(identity("server").certificate.public_bytes(PEM))
    await server.secure(ENCRYPTED, name="replacement")
    assert "has changed" in str(await why_offline(server, **pinned()))
    assert "has changed" in str(await why_offline(server, security="signAndEncrypt"))


async def test_showing_a_trusted_certificate_without_its_key_is_not_enough(server, why_offline):
    await server.stop()
    server.policies = [ENCRYPTED]
    server.identity = Identity(identity("server").certificate, identity("replacement").key)
    await server.start()
    await why_offline(server, **pinned(), timeoutMs=300)
    assert not server.requests["activate_session"]


def issue(subject, issuer, extension, days_left=1):
    """`subject` and `issuer` name keys."""
    names = [x509.Name.from_rfc4514_string(f"CN={name}") for name in (issuer, subject)]
    end = datetime.now(UTC) + timedelta(days=days_left)
    builder = x509.CertificateBuilder(*names, identity(subject).key.public_key(), 1)
    builder = builder.not_valid_before(end - timedelta(days=9)).not_valid_after(end)
    return builder.add_extension(extension, critical=False).sign(identity(issuer).key, hashes.SHA256())


@pytest.mark.parametrize(
    ("is_authority", "host", "days_left", "fault"),
    [
        (True, "127.0.0.1", 1, None),
        (True, "127.0.0.2", 1, "is for 127.0.0.2, not for 127.0.0.1"),
        (True, "127.0.0.1", -1, "renew it"),
        (False, "127.0.0.1", 1, "not trusted"),
    ],
)
async def test_trust_through_an_authority(
    server, connect, why_offline, folder, is_authority, host, days_left, fault
):
    authority = issue("replacement", "replacement", x509.BasicConstraints(is_authority, None))
    (folder.trusted / "plant.crt").write_bytes(authority.public_bytes(PEM))
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))])
    await server.stop()
    server.policies = [ENCRYPTED]
    server.identity = Identity(issue("server", "replacement", names, days_left), identity("server").key)
    await server.start()
    if fault:
        assert fault in str(await why_offline(server, security="signAndEncrypt"))
    else:
        async with connect(server, security="signAndEncrypt"):
            assert server.session_count == 1


async def test_our_certificate_is_made_once_lasts_and_keeps_its_key_private(tmp_path, monkeypatch):
    folder = CertificateFolder(tmp_path / "new")
    first, second = await asyncio.gather(*[asyncio.to_thread(folder.own_identity) for _ in range(2)])
    monkeypatch.setattr("socket.gethostname", lambda: "renamed")
    assert first.certificate == second.certificate == folder.own_identity().certificate
    assert (first.certificate.not_valid_before_utc.year, first.certificate.not_valid_after_utc.year) == (
        2000,
        2049,
    )
    assert folder.own_key.stat().st_mode & 0o777 == 0o600


async def test_a_lost_key_is_reported_and_the_certificate_is_kept(server, why_offline, folder):
    before = folder.own_certificate.read_bytes()
    folder.own_key.unlink()
    assert f"cannot use {folder.own_key}" in str(await why_offline(server, **pinned()))
    assert folder.own_certificate.read_bytes() == before


@pytest.mark.parametrize(
    ("status", "advice"),
    [
        ("BadCertificateUntrusted", "trusts this appliance's certificate"),
        ("BadSecurityChecksFailed", "trusts this appliance's certificate"),
        ("BadCertificateTimeInvalid", "correct the server's clock"),
        ("BadCertificateUriInvalid", "accept the application URI urn:"),
    ],
)
async def test_a_refusal_of_our_certificate_says_what_to_fix(server, why_offline, folder, status, advice):
    uris = []

    def validate(_certificate, application):
        uris.append(application.ApplicationUri)
        refuse(status)

    server.core.certificate_validator = validate
    await server.secure(ENCRYPTED)
    reason = str(await why_offline(server, **pinned()))
    assert status in reason and advice in reason and str(folder.own_certificate) in reason
    assert uris == [folder.own_identity().application_uri]


async def test_a_wrong_password_is_not_tried_again_for_minutes(server, why_offline):
    await server.secure(ENCRYPTED, users={"ann": "another"})
    offline = await why_offline(server, **pinned(), auth=ANN)
    assert "sign-in was refused" in str(offline) and "hunter2" not in str(offline)
    assert offline.retry_after_s == 300
    assert (len(server.requests["activate_session"]), server.session_count) == (1, 0)


async def test_a_server_that_is_not_ready_is_no_reason_to_wait_for_minutes(server, why_offline):
    await server.secure(ENCRYPTED, users=USERS)
    server.faults["activate_session"] = lambda *_: refuse("BadServerHalted")
    assert (await why_offline(server, **pinned(), auth=ANN)).retry_after_s == 0


async def test_a_server_that_wants_a_sign_in_says_which(server, why_offline):
    await server.secure(ENCRYPTED, users=USERS)
    assert "it takes auth of kind user or auth of kind certificate" in str(
        await why_offline(server, **pinned())
    )


async def test_a_missing_secret_is_named(server, connect, monkeypatch):
    monkeypatch.delenv("TAGWRIGHT_SECRET_PASSWORD")
    with pytest.raises(Refusal, match="the secret PASSWORD is missing"):
        async with connect(server, auth=ANN):
            pass


async def test_a_plain_text_password_needs_consent(server, connect, why_offline):
    await server.secure("NoSecurity", name=None, users=USERS)
    async with Cable(server.port) as cable:
        assert "allowPlainPassword" in str(await why_offline(cable, auth=ANN))
        assert b"hunter2" not in cable.carried
        async with connect(cable, auth=ANN | {"allowPlainPassword": True}):
            assert b"hunter2" in cable.carried


async def test_without_security_a_password_is_encrypted_only_for_a_trusted_server(
    server, connect, why_offline
):
    await server.secure("NoSecurity", ENCRYPTED, users=USERS)
    assert "not trusted" in str(await why_offline(server, auth=ANN))
    assert not server.requests["activate_session"]
    async with Cable(server.port) as cable, connect(cable, **pinned(security="none"), auth=ANN):
        assert b"hunter2" not in cable.carried


@pytest.mark.parametrize("settings", [pinned, dict])
async def test_signing_in_with_a_certificate(server, connect, why_offline, tmp_path, settings):
    def save(certificate_of, key_of):
        lock = serialization.BestAvailableEncryption(b"hunter2")
        key = identity(key_of).key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock)
        (tmp_path / "secrets" / "KEY").write_bytes(key)
        (tmp_path / "secrets" / "CERTIFICATE").write_bytes(
            identity(certificate_of).certificate.public_bytes(PEM)
        )

    (tmp_path / "secrets").mkdir()
    secrets = {"certificate": "CERTIFICATE", "privateKey": "KEY", "privateKeyPassword": "PASSWORD"}
    auth = {"kind": "certificate"} | {field: {"secret": name} for field, name in secrets.items()}
    await server.secure(
        "NoSecurity", ENCRYPTED, users={identity("replacement").certificate.public_bytes(DER): True}
    )
    save("replacement", "replacement")
    async with connect(server, **settings(), auth=auth):
        assert server.session_count == 1
    save("server", "server")
    assert "sign-in was refused" in str(await why_offline(server, **settings(), auth=auth))
    save("replacement", "server")
    assert "is not the RSA key" in str(await why_offline(server, **settings(), auth=auth))
