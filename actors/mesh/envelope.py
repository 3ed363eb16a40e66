"""What goes between appliances: a mark, the sender's key, the recipient's key, a body and a signature."""

from collections.abc import Container
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta

from tagwright.actors.mesh.keys import KEY_BYTES
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_VALUE_BYTES, freeze, pack
from tagwright.runtime.model import MAX_WAIT_MS

if TYPE_CHECKING:
    from tagwright.actors.mesh.identity import Identity

MARK = b"TWM1"
SIGNATURE_BYTES = 64
TOKEN_BYTES = 16
MAX_ENVELOPE_BYTES = MAX_VALUE_BYTES + (64 << 10)
MAX_WAITERS = 32
MAX_TEXT = 5000

_RECIPIENT_AT = len(MARK) + KEY_BYTES
_BODY_AT = _RECIPIENT_AT + KEY_BYTES

Why = Literal["unsigned", "misaddressed", "unpaired", "altered", "malformed", "replayed", "late", "overflow"]
Token = Annotated[bytes, Meta(min_length=TOKEN_BYTES, max_length=TOKEN_BYTES)]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Count = Annotated[int, Meta(ge=0, le=1 << 53)]


class Dropped(Exception):
    def __init__(self, why: Why) -> None:
        self.why = why


class Body(msgspec.Struct, array_like=True):
    """Fields that a later version adds at the end are ignored."""

    id: Token
    """Random. A reply repeats that of what it replies to."""


class Ping(Body, tag="ping"):
    session: Token


class Pong(Body, tag="pong"):
    session: Token
    """What the pinger must put into its letters from now on."""
    clock_ms: Count


class Timed(Body):
    """Counts once, in one life of its recipient, and until a time on that recipient's monotonic clock."""

    session: Token
    deadline_ms: Count


class Goodbye(Timed, tag="goodbye"):
    pass


class Letter(Timed, tag="letter"):
    name: Text
    value: Any
    sender: Text
    """Such as `workflow/oven-hot`."""
    sender_name: Text
    hops: Annotated[int, Meta(ge=1, le=255)]
    depth: Annotated[int, Meta(ge=0, le=255)]
    is_backfill: bool
    wait_ms: Annotated[int, Meta(ge=1, le=MAX_WAIT_MS)] | None
    """Set for a request."""
    waiters: Annotated[tuple[Token, ...], Meta(max_length=MAX_WAITERS)]
    """The ids of the requests that are waiting for the sender."""


class Receipt(Body, tag="receipt"):
    """A request was admitted, and its answer will follow."""

    recipients: Count
    answerer: Text


class Answer(Body, tag="answer"):
    recipients: Count
    value: Any = None
    error: Text | None = None
    is_unknown: bool = False
    """Whether the error is one after which the request must not be repeated."""


_decode = msgspec.msgpack.Decoder(Ping | Pong | Goodbye | Letter | Receipt | Answer).decode


def seal(identity: "Identity", recipient: bytes, body: Body) -> bytes:
    signed = MARK + identity.key + recipient + pack(body)
    return signed + identity.sign(signed)


def sender_of(data: bytes) -> bytes:
    """The key that an envelope claims to be from."""
    return data[len(MARK) : _RECIPIENT_AT]


def unseal(identity: "Identity", paired: Container[bytes], data: bytes) -> Body:
    """Raises `Dropped`. Nothing is decoded unless a paired appliance has signed it for this one."""
    if not data.startswith(MARK) or len(data) <= _BODY_AT + SIGNATURE_BYTES:
        raise Dropped("unsigned")
    if data[_RECIPIENT_AT:_BODY_AT] != identity.key:
        raise Dropped("misaddressed")
    if (sender := sender_of(data)) not in paired:
        raise Dropped("unpaired")
    if len(data) > MAX_ENVELOPE_BYTES:
        raise Dropped("malformed")
    signed = data[:-SIGNATURE_BYTES]
    if not identity.is_signed_by(sender, data[-SIGNATURE_BYTES:], signed):
        raise Dropped("altered")
    try:
        body: Body = _decode(signed[_BODY_AT:])
        if isinstance(body, Letter | Answer) and body.value is not None:
            body.value = freeze(body.value)
    except (ValueError, TypeError, OverflowError, RecursionError, Refusal):
        raise Dropped("malformed") from None
    return body
