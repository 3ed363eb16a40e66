"""What users write to say how NATS is reached."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tagwright.drivers.hosts import check_host, is_this_machine
from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Flag, Model, Name
from tagwright.runtime.secrets import Secret

DEFAULT_PORT = 4222
MAX_SERVERS = 20


def _server_url(url: str) -> str:
    if "@" in url:
        raise ValueError("put the user name and the password under auth, not in the url")
    advice = "write a server as nats://HOST:PORT or tls://HOST:PORT, and several as a list in [ ]"
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        raise ValueError(advice) from None
    if parts.scheme not in ("nats", "tls") or not parts.hostname or port == 0 or parts.path.strip("/"):
        raise ValueError(advice)
    host = f"[{parts.hostname}]" if ":" in parts.hostname else check_host(parts.hostname)
    return f"{parts.scheme}://{host}:{port or DEFAULT_PORT}"


def _is_on_this_machine(url: str) -> bool:
    return is_this_machine(urlsplit(url).hostname or "")


class PasswordAuth(Model):
    kind: Literal["password"]
    username: Name
    password: Secret


class TokenAuth(Model):
    kind: Literal["token"]
    token: Secret


class CredentialsAuth(Model):
    kind: Literal["credentials"]
    credentials: Secret
    """The text of a `.creds` file: a user's JWT and seed."""


Auth = Annotated[PasswordAuth | TokenAuth | CredentialsAuth, Field(discriminator="kind")]
ServerUrl = Annotated[str, Field(max_length=300), AfterValidator(_server_url)]


class NatsSpec(Model):
    url: Annotated[
        tuple[ServerUrl, ...],
        Field(min_length=1, max_length=MAX_SERVERS),
        BeforeValidator(
            lambda given: [given] if isinstance(given, str) else given, json_schema_input_type=str | list[str]
        ),
    ]
    """A server, or several of one cluster, which are tried in order."""
    auth: Auth | None = None
    ca_file: Name | None = None
    """PEM certificates to trust instead of the system's. A relative path starts at the data folder."""
    cert_file: Name | None = None
    """A PEM certificate to show, for a server that asks for one."""
    key_file: Name | None = None
    """Its key, unless that is in the same file."""
    allow_plain_password: Flag = False
    """Send a password or token to another machine without TLS, where others on the network can read it."""

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        plain = [url for url in self.url if url.startswith("nats:")]
        if plain and (self.ca_file or self.cert_file):
            raise BadField("begin each url with tls:// to use certificates", "url")
        if self.key_file and not self.cert_file:
            raise BadField("this is required with a keyFile", "certFile")
        sends_secret = isinstance(self.auth, PasswordAuth | TokenAuth)
        if sends_secret and not self.allow_plain_password and not all(map(_is_on_this_machine, plain)):
            raise BadField(
                "others on the network could read this: use a tls:// url, or set allowPlainPassword: true",
                "auth",
            )
        return self
