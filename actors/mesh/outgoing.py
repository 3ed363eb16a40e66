"""Sending to a paired appliance, and waiting for its word."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tagwright.actors.causes import Cause, is_backfilled
from tagwright.actors.mesh.envelope import MAX_WAITERS, Answer, Dropped, Letter, Receipt
from tagwright.actors.mesh.origin import origin_in, run_elsewhere
from tagwright.actors.mesh.peer import Peer, new_token
from tagwright.actors.messaging import REQUEST_TIMEOUT_MS, next_hop
from tagwright.actors.suggestions import nearest
from tagwright.actors.workflow.calls import Waits
from tagwright.runtime.errors import NotFound, OutcomeUnknown, Refusal, Unavailable
from tagwright.runtime.model import MAX_WAIT_MS

if TYPE_CHECKING:
    from tagwright.actors.mesh.actor import Mesh

DELIVER_WITHIN_S = 3.0
RECEIPT_WITHIN_S = DELIVER_WITHIN_S + 1.0
MAX_UNANSWERED = 10_000
MAX_NAME_LENGTH = 200


@dataclass(slots=True)
class _Sent:
    peer: Peer
    letter: Letter
    answer: asyncio.Future[Any]
    on_count: Callable[[int], object]
    is_admitted: bool = False

    def fail_unsure(self, why: str) -> None:
        if not self.answer.done():
            about = f'Message "{self.letter.name}" to "{self.peer.spec.name}"'
            what = "has no answer" if self.is_admitted else "may or may not have arrived"
            self.answer.set_exception(OutcomeUnknown(f"{about} {what}: {why}"))

    def fail_unless_admitted(self) -> None:
        if not self.is_admitted:
            self.fail_unsure("the appliance does not answer")


class Outgoing:
    def __init__(self, mesh: "Mesh") -> None:
        self._mesh = mesh
        self._sent: dict[bytes, _Sent] = {}

    def find(self, name: str) -> Peer:
        """By name, or else by id."""
        peers = self._mesh.peers.values()
        found = next((peer for peer in peers if peer.spec.name == name), None)
        if found := found or next((peer for peer in peers if peer.id == name), None):
            return found
        guess = nearest(name, [peer.spec.name for peer in peers])
        off = "" if self._mesh.plant.settings.mesh else ", and the plant file has no mesh"
        raise NotFound(f'there is no paired appliance "{name[:MAX_NAME_LENGTH]}"{guess}{off}')

    def check(self, to: str, name: str, payload: Any, cause: Cause) -> tuple[Peer, int]:
        """Gives the peer, and the message's hop count."""
        if len(name) > MAX_NAME_LENGTH:
            raise Refusal(f"a message's name has at most {MAX_NAME_LENGTH} characters")
        hops = next_hop(name, payload, cause)
        return self.find(to), hops

    async def send(
        self,
        to: str,
        name: str,
        payload: Any,
        cause: Cause,
        timeout_ms: float | None,
        on_count: Callable[[int], object],
        *,
        wait: bool,
    ) -> Any:
        """Gives a request's answer, or else the number of recipients. `on_count` always learns that."""
        clock, (peer, hops) = self._mesh.clock, self.check(to, name, payload, cause)
        timeout_ms = min(timeout_ms or REQUEST_TIMEOUT_MS, MAX_WAIT_MS)
        left_s = timeout_ms / 1000
        if peer.reason is not None:
            ends_at = clock.monotonic() + left_s
            await peer.await_if_expected(left_s)
            left_s = ends_at - clock.monotonic()
        try:
            letter = self._post(peer, name, payload, cause, hops, left_s, wait)
        except Refusal as refusal:
            raise type(refusal)(f'Message "{name}" was not sent to "{peer.spec.name}": {refusal}') from None
        peer.sent += 1
        self._sent[letter.id] = sent = _Sent(peer, letter, asyncio.Future(), on_count)
        timers = [
            clock.call_later(left_s, sent.fail_unsure, f"it timed out after {timeout_ms:g} ms"),
            clock.call_later(RECEIPT_WITHIN_S, sent.fail_unless_admitted),
        ]
        try:
            return await sent.answer
        finally:
            del self._sent[letter.id]
            for timer in timers:
                timer.cancel()

    def _post(
        self, peer: Peer, name: str, payload: Any, cause: Cause, hops: int, left_s: float, wait: bool
    ) -> Letter:
        if peer.reason is not None:
            raise Unavailable(f"the appliance cannot be reached, as {peer.reason}")
        if len(self._sent) >= MAX_UNANSWERED:
            raise Unavailable(f"{MAX_UNANSWERED:,} messages already wait for paired appliances")
        letter = Letter(
            new_token(),
            peer.session,
            peer.deadline_ms(min(left_s, DELIVER_WITHIN_S)),
            name=name,
            value=payload,
            sender=cause[0],
            sender_name=self._name_of(cause[0]),
            hops=hops,
            depth=cause[2],
            is_backfill=is_backfilled(cause),
            wait_ms=max(int(left_s * 1000), 1) if wait else None,
            waiters=self._waiting_for(cause) if wait else (),
        )
        self._mesh.send(peer, letter)
        return letter

    def _name_of(self, who: str) -> str:
        kind, _, key = who.partition("/")
        spec = self._mesh.plant.specs.get(f"{kind}s", {}).get(key)
        return str(spec.name) if spec is not None else key

    def _waiting_for(self, cause: Cause) -> tuple[bytes, ...]:
        """The requests from elsewhere that led to this run, and cannot be answered before it goes on."""
        origin, waits = origin_in(cause), self._mesh.plant.service(Waits)
        return origin.requests[:MAX_WAITERS] if origin and waits.route(origin.run, cause[0]) else ()

    def senders_of(self, requests: tuple[bytes, ...]) -> list[str]:
        """The runs here that still wait for any of these."""
        found = (self._sent.get(request) for request in requests)
        return [sent.letter.sender for sent in found if sent is not None and not sent.answer.done()]

    def take(self, peer: Peer, word: Answer | Receipt) -> None:
        sent = self._sent.get(word.id)
        if sent is None or sent.peer.key != peer.key or sent.answer.done():
            raise Dropped("late")
        if isinstance(word, Receipt):
            self._take_receipt(sent, word)
        elif word.error is None:
            sent.answer.set_result(word.value if sent.letter.wait_ms else word.recipients)
        else:
            kind = OutcomeUnknown if word.is_unknown else Refusal
            sent.answer.set_exception(kind(word.error))
        sent.on_count(word.recipients)

    def _take_receipt(self, sent: _Sent, receipt: Receipt) -> None:
        if sent.is_admitted:
            raise Dropped("replayed")
        sent.is_admitted = True
        answerer = run_elsewhere(sent.peer.spec.name, receipt.answerer)
        try:
            self._mesh.plant.service(Waits).add(sent.letter.sender, answerer, sent.answer)
        except Refusal as circle:  # Two requests have crossed, and each is queued behind the other's sender.
            sent.fail_unsure(str(circle))

    def give_up_on(self, peer: Peer, session: bytes, why: str) -> None:
        """No answer can come from that life of the peer any more."""
        for sent in self._sent.values():
            if sent.peer is peer and sent.letter.session == session:
                sent.fail_unsure(why)
