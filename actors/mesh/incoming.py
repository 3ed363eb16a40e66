"""Handing a paired appliance's message to the listeners here, and telling it what came of that."""

from typing import TYPE_CHECKING, Any

from tagwright.actors.mesh.envelope import MAX_TEXT, Answer, Letter, Receipt
from tagwright.actors.mesh.origin import PeerOrigin
from tagwright.actors.mesh.peer import Peer
from tagwright.actors.messaging import Answerer, Messages, check_message, event_of
from tagwright.runtime.clock import Timer
from tagwright.runtime.errors import OutcomeUnknown, Refusal
from tagwright.runtime.messages import FrozenMap
from tagwright.runtime.store import Record

if TYPE_CHECKING:
    from tagwright.actors.mesh.actor import Mesh


def take_letter(mesh: "Mesh", peer: Peer, letter: Letter) -> None:
    requests = (letter.id, *letter.waiters) if letter.wait_ms else ()
    origin = PeerOrigin(peer.spec.name, peer.id, letter.sender, letter.sender_name, requests)
    messages = mesh.plant.service(Messages)
    try:
        if mesh.plant.stopping:
            raise Refusal(f'Message "{letter.name}" was not taken: the paired appliance is stopping')
        check_message(letter.name, letter.value, letter.hops)
        cause = origin.link(letter.depth, letter.is_backfill)
        from_peer = FrozenMap(name=origin.peer, id=origin.peer_id)
        event = event_of(letter.name, letter.value, letter.hops, cause, fromPeer=from_peer)
        if letter.wait_ms is None:
            return _answer(mesh, peer, Answer(letter.id, messages.deliver(letter.name, event)))
        answerer = _AnswererForPeer(mesh, peer, letter)
        waiting = [origin.run, *mesh.outgoing.senders_of(letter.waiters)]
        answerer.admitted(messages.ask(letter.name, event, answerer, waiting), letter.wait_ms)
    except Refusal as refusal:
        _answer(mesh, peer, _failure(letter, 0, refusal))


class _AnswererForPeer(Answerer):
    """Answers at once, and not from a callback: the run's next request must not overtake its answer."""

    def __init__(self, mesh: "Mesh", peer: Peer, letter: Letter) -> None:
        super().__init__(letter.name)
        self._mesh, self._peer, self._letter = mesh, peer, letter
        self._recipients = 0
        self._timer: Timer | None = None

    def admitted(self, recipients: int, wait_ms: int) -> None:
        self._recipients = recipients
        if self.answer.done():
            return self._pass_on()
        self._mesh.try_to_send(self._peer, Receipt(self._letter.id, recipients, self.path))
        self._timer = self._mesh.clock.call_later(wait_ms / 1000, self.answer.cancel)

    def on_reply(self, value: Any) -> None:
        super().on_reply(value)
        self._pass_on_once()

    def on_end(self, record: Record, handled: bool) -> None:
        super().on_end(record, handled)
        self._pass_on_once()

    def _pass_on_once(self) -> None:
        timer, self._timer = self._timer, None
        if timer is not None and not self.answer.cancelled():
            timer.cancel()
            self._pass_on()

    def _pass_on(self) -> None:
        letter, recipients = self._letter, self._recipients
        if (error := self.answer.exception()) is None:
            _answer(self._mesh, self._peer, Answer(letter.id, recipients, self.answer.result()))
        else:
            _answer(self._mesh, self._peer, _failure(letter, recipients, error))


def _failure(letter: Letter, recipients: int, error: BaseException) -> Answer:
    return Answer(letter.id, recipients, None, str(error)[:MAX_TEXT], isinstance(error, OutcomeUnknown))


def _answer(mesh: "Mesh", peer: Peer, answer: Answer) -> None:
    if peer.key not in mesh.peers:
        return
    try:
        mesh.try_to_send(peer, answer)
    except Refusal as too_large:
        error = f"the request was handled, but its answer cannot be sent: {too_large}"
        mesh.try_to_send(peer, Answer(answer.id, answer.recipients, None, error, is_unknown=True))
