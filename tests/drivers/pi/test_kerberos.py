"""Kerberos against MIT's KDC on loopback. The simulator checks each token with the service's key."""

import base64
import os
import socket
import subprocess
from contextlib import suppress

import pytest

from support import eventually, free_port, program
from support.pi import workflow

spnego = pytest.importorskip("spnego")

USER = "reader@WORKS.TEST"
CONFIG = """
[libdefaults]
    default_realm = WORKS.TEST
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    qualify_shortname = ""
    rdns = false
[kdcdefaults]
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
[realms]
    WORKS.TEST = {{
        kdc = 127.0.0.1:{port}
        database_name = {folder}/principals
        key_stash_file = {folder}/stash
    }}
[logging]
    kdc = FILE:{folder}/kdc.log
"""


@pytest.fixture
async def realm(site, tmp_path, monkeypatch):
    """Gives the list of those who signed in, once for each request."""
    port, config = free_port(), tmp_path / "krb5.conf"
    config.write_text(CONFIG.format(port=port, folder=tmp_path))
    for name, value in {
        "KRB5_CONFIG": config,
        "KRB5_KDC_PROFILE": os.devnull,
        "KRB5_KTNAME": tmp_path / "pi.keytab",
        "KRB5CCNAME": tmp_path / "tickets",
        "KRB5_CLIENT_KTNAME": tmp_path / "none",
        "KRB5RCACHEDIR": tmp_path,
    }.items():
        monkeypatch.setenv(name, os.fspath(value))
    subprocess.run([program("kdb5_util"), "create", "-s", "-P", "master"], check=True, capture_output=True)
    commands = f"""addprinc +requires_preauth -pw right reader
        addprinc -randkey HTTP/127.0.0.1
        ktadd -k {tmp_path}/pi.keytab HTTP/127.0.0.1
        ktadd -norandkey -k {tmp_path}/reader.keytab reader
    """
    subprocess.run([program("kadmin.local")], input=commands, text=True, check=True, capture_output=True)
    users = []

    def accepts(header):
        with suppress(spnego.exceptions.SpnegoError):
            context = spnego.server(protocol="kerberos")
            context.step(base64.b64decode(header.removeprefix("Negotiate ")))
            users.append(context.client_principal)
            return context.complete
        return False

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    site.server.scheme, site.server.accepts = "Negotiate", accepts
    with subprocess.Popen([program("krb5kdc"), "-n"], stderr=subprocess.DEVNULL) as kdc:
        try:
            await eventually(listens)
            yield users
        finally:
            kdc.terminate()


@pytest.mark.parametrize(
    "auth",
    [{"username": USER, "password": "right"}, {"username": USER, "keytab": "../reader.keytab"}, {}],
    ids=["password", "keytab", "own tickets"],
)
async def test_every_request_is_signed_with_one_ticket(site, realm, tmp_path, auth):
    if not auth:
        subprocess.run([program("kinit"), "-kt", tmp_path / "reader.keytab", USER], check=True)
    await site.start(workflow(), auth={"kind": "kerberos", **auth})
    site.emit(1)
    await site.shows([1])
    assert realm == [USER] * site.server.requests.total()
    assert (tmp_path / "kdc.log").read_text().count("TGS_REQ") == 1


@pytest.mark.parametrize(
    ("auth", "words"),
    [
        ({"username": USER, "password": "mistaken"}, "Preauthentication failed"),
        (
            {"username": USER, "password": "right", "serviceHost": "localhost"},
            "not found in Kerberos database",
        ),
        ({}, "credentials"),
    ],
)
async def test_without_a_ticket_it_says_why_and_tries_nothing_else(site, realm, auth, words):
    await site.start(auth={"kind": "kerberos", **auth})
    reason = await site.offline_reason()
    assert words in reason
    assert "mistaken" not in reason
    assert not site.server.requests
