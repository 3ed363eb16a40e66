import subprocess
import sys
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from support.opcua import device
from tagwright.drivers.opcua import OpcUaDevice
from tagwright.drivers.opcua.address import format_address, parse_address
from tagwright.drivers.point import Point
from tagwright.runtime.errors import BadField

GUID = "72962b91-fa75-4ae6-8d28-b404dc7daf63"


def test_finding_the_kind_loads_no_library():
    code = (
        "import sys; from tagwright.drivers.driver import DEVICE_KINDS;"
        "assert 'opcua' in DEVICE_KINDS.models;"
        "assert not {'asyncua', 'cryptography'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_default_is_to_sign_and_encrypt():
    spec = OpcUaDevice.model_validate({"kind": "opcua", "name": "packer", "url": "opc.tcp://plc/path"})
    assert (spec.security, spec.security_policy) == ("signAndEncrypt", "Basic256Sha256")
    assert spec.url == "opc.tcp://plc:4840/path"


def test_settings_may_be_spelled_as_servers_show_them():
    spec = device(
        security="SignAndEncrypt", securityPolicy="Aes256_Sha256_RsaPss", serverFingerprint="AB:" * 31 + "AB"
    )
    assert (spec.security, spec.security_policy) == ("signAndEncrypt", "Aes256Sha256RsaPss")
    assert spec.server_fingerprint == "ab" * 32


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"url": "http://plc:4840"}, "opc.tcp://HOST:PORT"),
        ({"url": "plc:4840"}, "opc.tcp://HOST:PORT"),
        ({"url": "opc.tcp://plc:70000"}, "Port"),
        ({"url": "opc.tcp://ann:pw@plc:4840"}, "under auth"),
        ({"securityPolicy": "Basic128Rsa15"}, "Basic256Sha256"),
        ({"security": "sign", "serverFingerprint": "ab" * 20}, "SHA-256"),
        ({"serverFingerprint": "ab" * 32}, "does not prove who it is"),
    ],
)
def test_a_device_that_cannot_work_is_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        device(**fields)


def test_a_password_is_not_shown():
    spec = device(auth={"kind": "user", "username": "ann", "password": "hunter2"})
    assert "hunter2" not in repr(spec) + spec.model_dump_json()


@pytest.mark.parametrize(
    ("address", "parsed"),
    [
        ("nsu=urn:packer;s=Speed", ("urn:packer", "Speed")),
        ('ns=3;s="DB 1"."a;b=c"', (3, '"DB 1"."a;b=c"')),
        ("ns=2; s=42", (2, "42")),
        ("i=2258", (0, 2258)),
        (f"nsu=http://a/b?c=d;g={GUID.upper()}", ("http://a/b?c=d", UUID(GUID))),
        ("ns=1;b=AQI=", (1, b"\x01\x02")),
    ],
)
def test_addresses(address, parsed):
    assert parse_address(address) == parsed


@pytest.mark.parametrize(
    "address",
    [
        None,
        "Speed",
        "40001",
        "ns=2",
        "ns=2;s=",
        "ns=urn:x;s=A",
        "ns=65536;i=1",
        "i=-1",
        "i=4294967296",
        "g=1",
        "b=*",
    ],
)
def test_a_bad_address_is_refused_at_load(address):
    with pytest.raises(BadField) as refused:
        device().check_point(Point(path="tag", address=address))
    assert refused.value.at == ("address",)


@given(
    st.text("ab:/;%23=", min_size=1),
    st.integers(0, 2**32 - 1) | st.text(min_size=1) | st.uuids() | st.binary(min_size=1),
)
def test_a_listed_address_leads_back_to_its_node(uri, identifier):
    parsed = parse_address(format_address(1, identifier, ["standard", uri]))
    assert (parsed.namespace_index(["standard", "other", uri]), parsed.identifier) == (2, identifier)
