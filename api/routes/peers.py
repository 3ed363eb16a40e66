"""Pairing with other appliances."""

from datetime import datetime
from typing import Any

from tagwright.actors.mesh.actor import Mesh
from tagwright.actors.mesh.peer import Peer
from tagwright.actors.mesh.spec import PeerSpec
from tagwright.actors.plant.saving import save
from tagwright.api.answers import Answer
from tagwright.api.web import Call, NamedPage, Routes
from tagwright.runtime.errors import Conflict, Refusal

routes = Routes()


class PeerState(Answer):
    id: str
    name: str
    key: str
    source: str
    """`FILE:LINE`, or `api`."""
    online: bool
    reason: str | None
    since: datetime
    round_trip_ms: float | None
    sent: int
    received: int
    dropped: int


class MeshState(Answer):
    id: str | None
    key: str | None
    """This appliance's own, for others to pair with."""
    enabled: bool
    connected: bool
    url: str | None
    reason: str | None
    dropped: dict[str, int]


class PeersPage(Answer):
    peers: list[PeerState]
    next_after: str | None
    total: int
    mesh: MeshState


@routes.add("GET", "/peers", "admin", answer=PeersPage, summary="This appliance's key, and its peers")
async def list_peers(call: Call) -> Any:
    mesh, problem = call.plant.service(Mesh), {}
    try:
        await mesh.identify()
    except Refusal as refusal:
        problem = {"reason": str(refusal)}
    by_name = {peer.spec.name: peer for peer in mesh.peers.values()}
    page = call.query(NamedPage).of("peers", by_name, lambda name: by_name[name].describe())
    return page | {"mesh": mesh.describe() | problem}


@routes.add("POST", "/peers", "admin", status=201, answer=PeerState, summary="Pair with an appliance")
async def pair(call: Call) -> Any:
    spec, mesh = await call.body(PeerSpec), call.plant.service(Mesh)
    own_key = (await mesh.identify()).key
    async with call.appliance.definitions.lock:
        await _save(call, mesh.pairings.check(spec, own_key), spec, "create")
        return mesh.outgoing.find(spec.name).describe()


@routes.add("GET", "/peers/{key:.+}", "admin", answer=PeerState, summary="Read a peer, by its name or id")
async def read_peer(call: Call) -> Any:
    return call.plant.service(Mesh).outgoing.find(call["key"]).describe()


@routes.add("PUT", "/peers/{key:.+}", "admin", body=PeerSpec, answer=PeerState, summary="Rename a peer")
async def rename_peer(call: Call) -> Any:
    data, mesh = await call.json(), call.plant.service(Mesh)
    own_key = (await mesh.identify()).key
    async with call.appliance.definitions.lock:
        peer = _editable(call)
        if isinstance(data, dict):  # So that what was read can be sent back.
            status = peer.describe().keys() - PeerSpec.model_fields.keys()
            data = {"key": peer.spec.key} | {name: data[name] for name in data.keys() - status}
        spec = call.parse(PeerSpec, data)
        if spec.key != peer.spec.key:
            raise Conflict("another key is another appliance: delete this peer, and pair with that one")
        await _save(call, mesh.pairings.check(spec, own_key, peer.spec), spec, "change")
        return peer.describe()


@routes.add("DELETE", "/peers/{key:.+}", "admin", status=204, summary="End a pairing")
async def unpair(call: Call) -> None:
    async with call.appliance.definitions.lock:
        peer = _editable(call)
        await _save(call, peer.id, peer.spec, "delete")


def _editable(call: Call) -> Peer:
    peer = call.plant.service(Mesh).outgoing.find(call["key"])
    if peer.spec.source != "api":
        raise Conflict(
            f'the peer "{peer.spec.name}" belongs to the plant file: change it at {peer.spec.source}'
        )
    return peer


async def _save(call: Call, peer_id: str, spec: PeerSpec, verb: str) -> None:
    mesh, row = call.plant.service(Mesh), None if verb == "delete" else spec.model_dump()
    stored, action = mesh.pairings.stored, f"peer.{verb}"
    await save(call.plant, stored, peer_id, row, call.cause, action, spec.name, publicKey=spec.key)
    mesh.follow()
