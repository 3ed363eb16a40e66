"""An appliance's public key as people copy it, and the short id that is made from it."""

import base64
import hashlib
import re

from tagwright.runtime.errors import Refusal

PREFIX = "tw1"
KEY_BYTES = 32


def key_text(key: bytes) -> str:
    """With a checksum, since a mistyped key would only look like an appliance that never answers."""
    return PREFIX + base64.b32encode(key + hashlib.sha256(key).digest()[:3]).decode().lower()


def parse_key(text: str) -> bytes:
    text = "".join(text.split()).lower()
    if not re.fullmatch(PREFIX + "[a-z2-7]{56}", text):
        raise Refusal(
            f"give what `tagwright identity` prints on that appliance: 59 characters that begin with {PREFIX}"
        )
    key = base64.b32decode(text.removeprefix(PREFIX), casefold=True)[:KEY_BYTES]
    if key_text(key) != text:
        raise Refusal("a character of this key is wrong: copy it again")
    return key


def id_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:16]


def subject_of(key: bytes) -> str:
    """Where on NATS that appliance listens."""
    return f"tagwright.{id_of(key)}"
