"""Who is paired: the plant file's peers, and those that the API has put into the store."""

import logging

from tagwright.actors.mesh.keys import id_of, parse_key
from tagwright.actors.mesh.spec import MAX_PEERS, PeerSpec
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.errors import Conflict

log = logging.getLogger(__name__)


class Pairings:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self.stored = plant.store.tables["peers"]
        """By id: `{name, key}`."""

    def _in_file(self) -> list[PeerSpec]:
        mesh = self._plant.settings.mesh
        return list((mesh and mesh.peers) or ())

    def by_key(self) -> dict[bytes, PeerSpec]:
        """The file replaces a stored pairing for good, or that would trust a retired key again one day."""
        specs = self._in_file()
        taken = {text for spec in specs for text in (spec.name, spec.key)}
        for peer_id, row in self.stored.items():
            if taken.isdisjoint((row["name"], row["key"])):
                specs.append(PeerSpec.model_validate(row))
            else:
                log.warning(
                    'The plant file replaces the pairing "%s" that was made through the API', row["name"]
                )
                self.stored.delete(peer_id)
        return {parse_key(spec.key): spec for spec in specs}

    def check(self, spec: PeerSpec, own_key: bytes, replacing: PeerSpec | None = None) -> str:
        """Gives the id under which to store it."""
        if (key := parse_key(spec.key)) == own_key:
            raise Conflict("this is the appliance's own key: give that of the other one")
        others = [other for other in self.by_key().values() if not replacing or other.key != replacing.key]
        for other in others:
            if other.key == spec.key:
                raise Conflict(f'this key is already paired, as "{other.name}"')
            if other.name == spec.name:
                raise Conflict(f'another appliance is already paired as "{spec.name}"')
        if len(others) >= MAX_PEERS:
            raise Conflict(f"an appliance can have {MAX_PEERS} peers")
        return id_of(key)
