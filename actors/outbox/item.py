"""One thing that waits in the outbox."""

import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

from tagwright.actors.causes import Cause


class Item(NamedTuple):
    """Stored as an array of these fields."""

    id: str
    """Random, since it is also the Message-ID or the idempotency key."""
    number: int
    """Gives the order."""
    destination: str
    queued_at: float
    lifetime_s: float
    cause: Cause
    """That of the run which made it."""
    title: str
    """What people know it by, such as `POST https://mes/lots`."""
    content: Mapping[str, Any]
    size: int

    @property
    def owner(self) -> str:
        """The path of its workflow or alarm."""
        return self.cause[0]


def new_id() -> str:
    return str(uuid.uuid4())
