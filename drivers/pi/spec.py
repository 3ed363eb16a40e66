"""What users write to describe a PI Web API connection and its streams."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from tagwright.drivers.driver import DeviceSpec, Driver, Host
from tagwright.drivers.point import Point
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.model import Flag, Model, Name, Period, checked
from tagwright.runtime.secrets import Secret

MAX_PATH_LENGTH = 1000
MAX_STREAMS = 20_000

_PATH = re.compile(r"\\\\[^\\\x00-\x1f]+\\[^\\\x00-\x1f][^\x00-\x1f]*")


def concrete_path(text: str) -> str:
    """The path of one point or attribute, without the spaces that copying leaves around it."""
    path = text.strip()
    if "{{" in path:
        raise Refusal("a PI path names one point or attribute, and cannot be an expression")
    if not _PATH.fullmatch(path) or len(path) > MAX_PATH_LENGTH:
        raise Refusal(
            rf"write a PI path as \\SERVER\Point or \\SERVER\Database\Element|Attribute, in single quotes "
            f"in YAML and with at most {MAX_PATH_LENGTH:,} characters, not as {path[:80] or 'blank text'}"
        )
    if "*" in path:
        raise Refusal("a PI path names one point or attribute, and cannot have a *")
    return path


def _base_url(url: str) -> str:
    if "@" in url:
        raise ValueError("put the user name and the password under auth, not in the url")
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError("write the url as https://HOST/piwebapi")
    return parts._replace(path=parts.path.rstrip("/") or "/piwebapi", fragment="").geturl()


class NoAuth(Model):
    kind: Literal["none"]


class BasicAuth(Model):
    kind: Literal["basic"]
    username: Name
    password: Secret


class BearerAuth(Model):
    kind: Literal["bearer"]
    token: Secret


class KerberosAuth(Model):
    """With no user, the tickets that the service's own account holds are used."""

    kind: Literal["kerberos"]
    username: Name | None = None
    """Such as reader@WORKS.EXAMPLE."""
    password: Secret | None = None
    keytab: Name | None = None
    """A file with the user's key. A relative path starts at the data folder."""
    service_host: Name | None = None
    """The host in the server's principal HTTP/HOST, if it is not the url's."""

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.password is not None and self.keytab is not None:
            raise BadField("give either a password or a keytab", "keytab")
        if self.username is None and (self.password is not None or self.keytab is not None):
            raise BadField("this is required with a password or a keytab", "username")
        return self


class StreamSpec(Model):
    name: Name
    description: str = ""
    pi_path: Annotated[str, AfterValidator(lambda text: checked(concrete_path, text))]
    poll_seconds: int = Field(1, ge=1, le=60)


class PiDevice(DeviceSpec):
    kind: Literal["piWebApi"]
    url: Annotated[str, Field(max_length=1000), AfterValidator(_base_url)]
    auth: Annotated[NoAuth | BasicAuth | BearerAuth | KerberosAuth, Field(discriminator="kind")] | None = None
    ca_file: Name | None = None
    """PEM certificates to trust instead of the system's. A relative path starts at the data folder."""
    verify_tls: Flag = True
    allow_plain_password: Flag = False
    """Send a password or token over http to another machine, where others on the network can read it."""
    writable: Flag = False
    timeout_ms: Period = 10_000
    streams: tuple[StreamSpec, ...] = Field((), max_length=MAX_STREAMS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ca_file and not (self.verify_tls and self.url.startswith("https:")):
            raise BadField("it would not be used: that takes an https url and verifyTls: true", "caFile")
        for at, stream in enumerate(self.streams):
            if self.streams_by_name[stream.name] is not stream:
                raise BadField(f'another stream is named "{stream.name}" too', "streams", at, "name")
        return self

    @cached_property
    def streams_by_name(self) -> dict[str, StreamSpec]:
        return {stream.name: stream for stream in self.streams}

    def check_point(self, point: Point) -> None:
        if point.address not in self.streams_by_name:
            names = ", ".join(stream.name for stream in self.streams[:10]) or "it has none yet"
            raise BadField(f"give the name of one of the streams of {self.name} ({names})", "address")
        if point.writable and not self.writable:
            raise BadField(f"the connection {self.name} needs writable: true as well", "writable")

    def driver(self, points: Sequence[Point], host: Host) -> Driver:
        from tagwright.drivers.pi.driver import PiDriver

        return PiDriver(self, points, host)
