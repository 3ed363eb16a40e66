"""The mesh actor: it keeps the link to NATS up, knows the peers, and lets in only what they have signed."""

import asyncio
import importlib
import logging
from collections import Counter
from contextlib import suppress
from itertools import cycle
from typing import TYPE_CHECKING, Any, get_args

from tagwright.actors.mesh.envelope import (
    Answer,
    Body,
    Dropped,
    Goodbye,
    Letter,
    Ping,
    Pong,
    Receipt,
    Why,
    seal,
    sender_of,
    unseal,
)
from tagwright.actors.mesh.incoming import take_letter
from tagwright.actors.mesh.keys import id_of, key_text, subject_of
from tagwright.actors.mesh.outgoing import DELIVER_WITHIN_S, Outgoing
from tagwright.actors.mesh.pairings import Pairings
from tagwright.actors.mesh.peer import PING_EVERY_S, SILENT, Peer, new_token
from tagwright.actors.plant.plant import Plant
from tagwright.drivers.nats.spec import NatsSpec
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Timer
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.messages import Message

if TYPE_CHECKING:
    from tagwright.actors.mesh.identity import Identity
    from tagwright.drivers.nats.link import Link

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.1
MAX_RETRY_S = 2.0
STABLE_AFTER_S = 10.0
LOG_DROPS_EVERY_S = 3600.0

OFF = "the plant file has no mesh"
CONNECTING = "the connection to NATS is being made"


class Mesh(Actor):
    """Takes `("envelope", bytes)` and `("beat",)`. It runs only while the plant has a `mesh`."""

    identity: "Identity"
    """Set before the first connection."""

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant.supervisor, "mesh/nats")
        self.plant = plant
        self.pairings = Pairings(plant)
        self.outgoing = Outgoing(self)
        self.peers: dict[bytes, Peer] = {}
        self.reason: str | None = OFF
        """Why there is no connection, or None."""
        self.dropped: Counter[str] = Counter(dict.fromkeys(get_args(Why), 0))
        self._spec: NatsSpec | None = None
        self._link: Link | None = None
        self._beat: Timer | None = None
        self._logged_at: dict[str, float] = {}
        plant.settings_changed.append(self.follow)
        plant.on_close.callback(self._take_leave)
        self.follow()

    def follow(self) -> None:
        """Take up the settings and pairings as they are now. A change of peers leaves the link alone."""
        wanted, before = self.pairings.by_key(), self.peers
        for key in before.keys() - wanted.keys():
            self._say_goodbye(before[key], "it is no longer paired")
        self.peers = {key: before.get(key) or Peer(spec, self.clock) for key, spec in wanted.items()}
        for key, peer in self.peers.items():
            peer.spec = wanted[key]
            if key not in before:
                self._look_for(peer)
        mesh = self.plant.settings.mesh
        fields = NatsSpec.model_fields
        spec = mesh and NatsSpec.model_construct(**{name: getattr(mesh, name) for name in fields})
        if spec != self._spec:
            self._take_leave()
            self.stop()
            self._spec = spec
            if spec is not None:
                self.supervisor.start(self)

    def on_start(self) -> None:
        assert self._spec is not None
        self._set_link(None, CONNECTING)
        self.supervisor.spawn(self, self._keep_up(self._spec))
        self._beat = self.remind(PING_EVERY_S, ("beat",))

    def on_stop(self) -> None:
        if self._beat is not None:
            self._beat.cancel()
        self._set_link(None, OFF if self.plant.settings.mesh is None else CONNECTING)

    async def _keep_up(self, spec: NatsSpec) -> None:
        # In a thread, since loading the libraries would hold up the plant.
        await asyncio.to_thread(importlib.import_module, "tagwright.drivers.nats.link")
        retry_s, is_logged = FIRST_RETRY_S, False
        for attempt, url in enumerate(cycle(spec.url), 1):
            began = self.clock.monotonic()
            try:
                await self._serve_one_link(spec, url)
            except Refusal as refusal:
                if self.reason is None or not is_logged:
                    log.warning("Paired appliances cannot be reached: %s", refusal)
                    is_logged = True
                if self.reason != CONNECTING or attempt >= len(spec.url):
                    self._set_link(None, str(refusal))
            if self.clock.monotonic() - began > STABLE_AFTER_S:
                retry_s = FIRST_RETRY_S
            if attempt % len(spec.url) == 0:
                await self.clock.sleep(retry_s)
                retry_s = min(retry_s * 2, MAX_RETRY_S)

    async def _serve_one_link(self, spec: NatsSpec, url: str) -> None:
        from tagwright.drivers.nats.link import Link

        subject, link = subject_of((await self.identify()).key), Link(url, lambda: self._count("overflow"))
        try:
            await link.open(spec, self.plant.data_folder, subject, self._receive)
            log.info("Connected to NATS at %s", url)
            self._set_link(link, None)
            await link.serve()
        finally:
            await link.close()

    async def identify(self) -> "Identity":
        from tagwright.actors.mesh.identity import load_identity

        if not hasattr(self, "identity"):
            self.identity = await asyncio.to_thread(load_identity, self.plant.data_folder)
        return self.identity

    def _set_link(self, link: "Link | None", reason: str | None) -> None:
        self._link, self.reason = link, reason
        for peer in self.peers.values():
            self._look_for(peer)

    def _look_for(self, peer: Peer) -> None:
        peer.set_reason(self.reason or SILENT, quietly=True)
        peer.expect(self.reason in (None, CONNECTING))
        self.try_to_send(peer, peer.ping())

    def _take_leave(self) -> None:
        for peer in self.peers.values():
            self._say_goodbye(peer, "this appliance has left the mesh")

    def _say_goodbye(self, peer: Peer, reason: str) -> None:
        if peer.reason is None:
            self.try_to_send(peer, Goodbye(new_token(), peer.session, peer.deadline_ms(DELIVER_WITHIN_S)))
        peer.set_reason(reason, quietly=True)

    def send(self, peer: Peer, body: Body) -> None:
        if self._link is None:
            raise Unavailable(self.reason)
        self._link.send(peer.subject, seal(self.identity, peer.key, body))

    def try_to_send(self, peer: Peer, body: Body) -> None:
        with suppress(Unavailable):  # The other side has a deadline for it.
            self.send(peer, body)

    async def _receive(self, data: bytes) -> None:
        self.mailbox.tell(("envelope", data))
        await self.plant.dispatcher.pace()

    def on_receive(self, message: Message) -> None:
        if message[0] == "beat":
            self._beat = self.remind(PING_EVERY_S, message)
            for each in self.peers.values():
                each.age()
                self.try_to_send(each, each.ping())
            return
        try:
            body = unseal(self.identity, self.peers, message[1])
            self._take(self.peers[sender_of(message[1])], body)
        except Dropped as dropped:
            if (claimed := self.peers.get(sender_of(message[1]))) is not None:
                claimed.dropped += 1
            self._count(dropped.why)

    def _take(self, peer: Peer, body: Body) -> None:
        match body:
            case Letter():
                peer.admit(body)
                peer.received += 1
                take_letter(self, peer, body)
            case Answer() | Receipt():
                self.outgoing.take(peer, body)
            case Ping():
                self.try_to_send(peer, peer.pong(body))
                if peer.needs_greeting(body):
                    self.try_to_send(peer, peer.ping())
            case Pong():
                session = peer.session
                peer.take_pong(body)
                if peer.session != session:
                    self.outgoing.give_up_on(peer, session, "it has restarted")
            case Goodbye():
                peer.admit(body)
                peer.set_reason("it has stopped, left the mesh or ended the pairing")
                self.outgoing.give_up_on(peer, peer.session, "it has gone")

    def on_dropped(self, message: Message, reason: str) -> None:
        if message[0] == "envelope":
            self.dropped["overflow"] += 1

    def _count(self, why: Why) -> None:
        self.dropped[why] += 1
        now = self.clock.monotonic()
        if why not in self._logged_at or now > self._logged_at[why] + LOG_DROPS_EVERY_S:
            self._logged_at[why] = now
            log.warning("Dropped a message from NATS as %s (%d so far)", why, self.dropped[why])

    def describe(self) -> dict[str, Any]:
        key = self.identity.key if hasattr(self, "identity") else None
        return {
            "id": key and id_of(key),
            "key": key and key_text(key),
            "enabled": self._spec is not None,
            "connected": self.reason is None,
            "url": self._link and self._link.url,
            "reason": self.reason,
            "dropped": dict(self.dropped),
        }


def way_to_peers(plant: Plant) -> Outgoing:
    """Every message with a `to` leaves through this service, so a simulation can stand in for it."""
    return plant.service(Mesh).outgoing
