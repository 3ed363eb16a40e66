"""What users write to describe an OPC UA server."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tagwright.drivers.driver import DeviceSpec, Driver, Host
from tagwright.drivers.hosts import check_host
from tagwright.drivers.opcua.address import parse_address
from tagwright.drivers.point import Point
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.model import Flag, Model, Name, Period
from tagwright.runtime.secrets import Secret

DEFAULT_PORT = 4840

Mode = Literal["none", "sign", "signAndEncrypt"]
Policy = Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"]


def _however_spelled(choices: Any) -> BeforeValidator:
    """Servers and their manuals write `SignAndEncrypt` and `Aes256_Sha256_RsaPss`."""
    spellings = {choice.lower(): choice for choice in get_args(choices)}
    return BeforeValidator(
        lambda text: spellings.get(text.lower().replace("_", ""), text) if isinstance(text, str) else text
    )


def _server_url(url: str) -> str:
    if "@" in url:
        raise ValueError("put the user name and the password under auth, not in the url")
    parts = urlsplit(url.strip())
    if parts.scheme != "opc.tcp" or not parts.hostname or parts.port == 0:
        raise ValueError("write the url as opc.tcp://HOST:PORT")
    check_host(parts.hostname)
    return (
        parts if parts.port else parts._replace(netloc=f"{parts.netloc.rstrip(':')}:{DEFAULT_PORT}")
    ).geturl()


def _fingerprint(text: str) -> str:
    digits = re.sub(r"[:\s]", "", text).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("give the certificate's SHA-256 fingerprint, which has 64 hexadecimal digits")
    return digits


class UserAuth(Model):
    kind: Literal["user"]
    username: Name
    password: Secret
    allow_plain_password: Flag = False
    """Send the password even if others on the network could read it."""


class CertificateAuth(Model):
    kind: Literal["certificate"]
    certificate: Secret
    """The user's certificate, in PEM form."""
    private_key: Secret
    """Its RSA key, in PEM form."""
    private_key_password: Secret | None = None


class OpcUaDevice(DeviceSpec):
    point_fields: ClassVar[frozenset[str]] = frozenset({"address", "poll_ms"})

    kind: Literal["opcua"]
    url: Annotated[str, Field(max_length=2048), AfterValidator(_server_url)]
    security: Annotated[Mode, _however_spelled(Mode)] = "signAndEncrypt"
    security_policy: Annotated[Policy, _however_spelled(Policy)] = "Basic256Sha256"
    server_fingerprint: Annotated[str, AfterValidator(_fingerprint)] | None = None
    """Trust only the certificate with this SHA-256 fingerprint, instead of those in `opcua/trusted`."""
    auth: Annotated[UserAuth | CertificateAuth, Field(discriminator="kind")] | None = None
    poll_ms: Period = 50
    """How often the server looks at each value. A tag may have its own."""
    publish_ms: Period = 100
    """How often the server sends the changes that it saw."""
    queue_size: int = Field(100, ge=1, le=10_000)
    """How many changes of one tag the server keeps until they are sent."""

    @model_validator(mode="after")
    def _pin_has_an_effect(self) -> Self:
        if self.server_fingerprint and self.security == "none" and not isinstance(self.auth, UserAuth):
            raise BadField(
                "with security: none the server does not prove who it is, so set security: signAndEncrypt",
                "serverFingerprint",
            )
        return self

    def check_point(self, point: Point) -> None:
        try:
            parse_address(point.address or "")
        except Refusal as refusal:
            raise BadField(str(refusal), "address") from None

    def driver(self, points: Sequence[Point], host: Host) -> Driver:
        from tagwright.drivers.opcua.driver import OpcUaDriver

        return OpcUaDriver(self, points, host)
