"""E-mail addresses as people type them. What passes here cannot add a header or an SMTP command."""

import re
from typing import Any, NamedTuple

from tagwright.runtime.errors import Refusal

MAX_RECIPIENTS = 100
MAX_ADDRESS_LENGTH = 300

_MAILBOX = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~.-]+@[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*"
_ADDRESS = re.compile(rf'({_MAILBOX})|("[^"]*" *|[^"<>@]*)<({_MAILBOX})>')
_LISTED = re.compile(r'(?:"[^"]*"?|[^,;"])+')


class Address(NamedTuple):
    name: str
    mailbox: str


def parse_address(text: str) -> Address:
    text = text.strip()
    found = _ADDRESS.fullmatch(text) if len(text) <= MAX_ADDRESS_LENGTH and text.isprintable() else None
    if found is None:
        raise Refusal(f"{text[:80]!r} is not an address such as ada@example.com or Ada <ada@example.com>")
    return Address((found[2] or "").strip().strip('"'), found[1] or found[3])


def parse_recipients(given: Any) -> list[Address]:
    """From a list, or from text with commas or semicolons. Each mailbox counts once."""
    found: dict[str, Address] = {}
    for text in given if isinstance(given, tuple) else [given]:
        if not isinstance(text, str):
            raise Refusal("the recipients must be an address or a list of addresses")
        for listed in _LISTED.finditer(text):
            if listed[0].strip():
                address = parse_address(listed[0])
                found.setdefault(address.mailbox, address)
            if len(found) > MAX_RECIPIENTS:
                raise Refusal(f"an e-mail may have up to {MAX_RECIPIENTS} recipients")
    if not found:
        raise Refusal("the e-mail has no recipient")
    return list(found.values())
