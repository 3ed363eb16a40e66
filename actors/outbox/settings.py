"""What a plant file says about its mail server and its outbox."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tagwright.actors.outbox.addresses import parse_address
from tagwright.drivers.driver import Port
from tagwright.drivers.hosts import HostName, is_this_machine
from tagwright.runtime.model import Model, Name, Period, as_flag, checked
from tagwright.runtime.secrets import Secret

PLAIN_PORT, TLS_PORT, LOGIN_PORT = 25, 465, 587


class OutboxSettings(Model):
    items: int = Field(50_000, ge=1)
    """How many may wait for one destination."""
    megabytes: int = Field(16, ge=1)
    """How much may wait for one destination."""
    expire_after_ms: Period = 7 * 24 * 3600 * 1000


class SmtpLogin(Model):
    username: Name
    password: Secret


def _tls_word(given: Any) -> Any:
    flag = as_flag(given)
    return given if not isinstance(flag, bool) else "required" if flag else "none"


def _sender(text: str) -> str:
    checked(parse_address, text)
    return text


class SmtpSettings(Model):
    host: HostName
    port: Port | None = None
    """465 with `tls: implicit`, else 587 with `auth`, else 25."""
    tls: Annotated[Literal["auto", "required", "implicit", "none"], BeforeValidator(_tls_word)] = "auto"
    """`auto` uses TLS if the server offers it, and requires it before a password leaves this machine."""
    ca_certificate: Secret | None = None
    """Trust only this authority, in PEM form, instead of those that the system trusts."""
    auth: SmtpLogin | None = None
    from_: Annotated[str, AfterValidator(_sender)] = Field(alias="from")

    @property
    def begins_with_tls(self) -> bool:
        return self.tls == "implicit" or (self.port == TLS_PORT and self.tls != "none")

    @property
    def requires_tls(self) -> bool:
        if self.tls != "auto":
            return self.tls != "none"
        has_password = self.auth is not None and not is_this_machine(self.host)
        return has_password or self.ca_certificate is not None

    @property
    def endpoint(self) -> tuple[str, int]:
        usual = TLS_PORT if self.tls == "implicit" else LOGIN_PORT if self.auth else PLAIN_PORT
        return self.host, self.port or usual
