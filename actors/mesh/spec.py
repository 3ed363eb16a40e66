"""The `mesh` key of a plant file."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, model_validator

from tagwright.actors.mesh.keys import key_text, parse_key
from tagwright.drivers.nats.spec import NatsSpec
from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Model, Name, checked

MAX_PEERS = 200


class PeerSpec(Model):
    name: Name
    """What this appliance calls the other one, in `to` and `fromPeer.name`."""
    key: Annotated[str, AfterValidator(lambda text: key_text(checked(parse_key, text)))]
    """What `tagwright identity` prints there."""
    _source: str = "api"

    @model_validator(mode="wrap")
    @classmethod
    def _note_source(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        spec = validate(data)
        spec._source = str(getattr(data, "origin", spec._source))
        return spec

    @property
    def source(self) -> str:
        """`FILE:LINE`, or `api`."""
        return self._source


class MeshSpec(NatsSpec):
    peers: tuple[PeerSpec, ...] | None = Field(None, max_length=MAX_PEERS)

    @model_validator(mode="after")
    def _check_peers(self) -> Self:
        for field in ("name", "key"):
            values = [getattr(peer, field) for peer in self.peers or ()]
            for at, value in enumerate(values):
                if value in values[:at]:
                    raise BadField(f"another peer has this {field} too", "peers", at, field)
        return self
