"""The link in a chain of causes that says a message came from a paired appliance."""

from typing import NamedTuple

from tagwright.actors.causes import BACKFILL, Cause, links, root

PEER = "peer/"
_SENDERS = {"handler": "script", "job": "script"}


class PeerOrigin(NamedTuple):
    peer: str
    peer_id: str
    sender: str
    sender_name: str
    requests: tuple[bytes, ...]
    """If it is a request: its id, and the ids of the requests that wait for its sender."""

    def link(self, depth: int, is_backfill: bool) -> Cause:
        """The sender is no link of its own, since a user or job over there is none of this appliance."""
        return (PEER + self.peer, self[1:], depth, root(BACKFILL) if is_backfill else None)

    @property
    def run(self) -> str:
        return run_elsewhere(self.peer, self.sender)

    def sentence(self, message_name: str) -> str:
        kind = self.sender.partition("/")[0]
        return (
            f'Message "{message_name}" from paired appliance "{self.peer}" ({self.peer_id}), '
            f'sent by {_SENDERS.get(kind, kind)} "{self.sender_name}"'
        )


def origin_in(cause: Cause) -> PeerOrigin | None:
    """There is at most one, since a chain begins anew on each appliance."""
    link = next((link for link in links(cause) if link[0].startswith(PEER)), None)
    return link and PeerOrigin(link[0].removeprefix(PEER), *link[1])


def run_elsewhere(peer: str, path: str) -> str:
    """What `Waits` calls a workflow of another appliance."""
    return f"{PEER}{path.replace('/', ' ', 1)} on {peer}"
