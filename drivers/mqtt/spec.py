"""What users write to describe a broker and the tags on it."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tagwright.drivers.driver import DeviceSpec, Driver, Host, Port
from tagwright.drivers.hosts import HostName, is_this_machine
from tagwright.drivers.mqtt.fields import parse_field
from tagwright.drivers.mqtt.topics import check_topic
from tagwright.drivers.point import Point
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.model import Flag, Model, Name
from tagwright.runtime.secrets import Secret

PLAIN_PORT, TLS_PORT = 1883, 8883
_NUMBER_AS_TEXT = BeforeValidator(lambda given: f"{given:g}" if type(given) in (int, float) else given)


class Login(Model):
    kind: Literal["user"] = "user"
    username: Name
    password: Secret | None = None


class MqttDevice(DeviceSpec):
    point_fields: ClassVar[frozenset[str]] = frozenset({"address", "field", "write_address"})
    confirms_steady_values: ClassVar[bool] = False

    kind: Literal["mqtt"]
    host: HostName
    port: Port | None = None
    """1883, or 8883 with TLS."""
    version: Annotated[Literal["auto", "5", "3.1.1"], _NUMBER_AS_TEXT] = "auto"
    """`auto` is 5, or 3.1.1 if the broker answers that it does not know 5."""
    client_id: Name | None = None
    """A broker lets only one client use an id. Without one, a random one is made up."""
    keep_alive_ms: int = Field(10_000, ge=1000, le=65_535_000)
    """A broker that has fallen silent is noticed after about twice this."""
    auth: Login | None = None

    tls: Flag | None = None
    """If it is not given: on for port 8883, and with any certificate."""
    ca_certificate: Secret | None = None
    """Trust only this authority, in PEM form, instead of those that the system trusts."""
    certificate: Secret | None = None
    """The client's own certificate, in PEM form."""
    private_key: Secret | None = None
    private_key_password: Secret | None = None

    use_retained: Flag = True
    """Whether a message that the broker has kept gives a tag its first value."""
    retain_writes: Flag = False
    missing_field: Literal["bad", "keep"] = "bad"
    """What a message without its field does to a tag. `keep` is for devices that send only what changed."""

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        return self.port == TLS_PORT or bool(self.ca_certificate or self.certificate)

    @property
    def endpoint(self) -> tuple[str, int]:
        return self.host, self.port or (TLS_PORT if self.uses_tls else PLAIN_PORT)

    @model_validator(mode="after")
    def _check_connection(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            missing = "privateKey" if self.certificate else "certificate"
            raise BadField("a certificate and its privateKey go together: give both", missing)
        if self.tls is False and (self.ca_certificate or self.certificate):
            raise BadField("certificates need TLS: remove them, or write tls: true", "tls")
        has_password = self.auth is not None and self.auth.password is not None
        if has_password and self.tls is None and not self.uses_tls and not is_this_machine(self.host):
            raise BadField(
                "without TLS, others on the network can read the password. Write tls: true, or tls: false "
                "to send it all the same",
                "tls",
            )
        return self

    def check_point(self, point: Point) -> None:
        _blaming("address", check_topic, point.address or "")
        field = _blaming("field", parse_field, point.field)
        if point.write_address is not None:
            _blaming("writeAddress", check_topic, point.write_address)
            if not point.writable:
                raise BadField("a tag with a writeAddress needs writable: true", "writable")
        elif point.writable and field:
            raise BadField(
                f"a write to {point.address} would replace the device's whole message with this one field. "
                "Give the topic on which the device takes commands",
                "writeAddress",
            )
        if point.writable and any(isinstance(step, int) for step in field):
            raise BadField("one item of a list cannot be written: write the whole list", "field")

    def driver(self, points: Sequence[Point], host: Host) -> Driver:
        from tagwright.drivers.mqtt.driver import MqttDriver

        return MqttDriver(self, points, host)


def _blaming(key: str, check: Callable[[Any], Any], value: str | None) -> Any:
    try:
        return check(value)
    except Refusal as refusal:
        raise BadField(str(refusal), key) from None
