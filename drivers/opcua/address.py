"""Node addresses as users write them: `nsu=urn:packer;s=Speed`, `ns=2;i=7` or `i=2258`."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote
from uuid import UUID

from tagwright.runtime.errors import NotFound, Refusal

Identifier = int | str | UUID | bytes

_ADDRESS = re.compile(
    r"\s*(?:(?:nsu=(?P<uri>[^;]+?)|ns=(?P<index>[0-9]{1,5}))\s*;\s*)?(?P<form>[isgb])=(?P<text>.+)", re.DOTALL
)


class Address(NamedTuple):
    namespace: str | int
    identifier: Identifier

    def namespace_index(self, namespaces: Sequence[str]) -> int:
        """Holds for one session only: a server may number its namespaces differently at each start."""
        if isinstance(self.namespace, int):
            return self.namespace
        for uri in (self.namespace, unquote(self.namespace)):
            if uri in namespaces:
                return namespaces.index(uri)
        raise NotFound(
            f"the server has no namespace {self.namespace}; it has {', '.join(namespaces[1:21]) or 'none'}"
        )


def parse_address(address: str) -> Address:
    match = _ADDRESS.fullmatch(address)
    if not match:
        raise Refusal(
            f'"{address}" is not an OPC UA address: write nsu=NAMESPACE;s=NAME or nsu=NAMESPACE;i=NUMBER'
        )
    index = int(match["index"] or 0)
    if index > 0xFFFF:
        raise Refusal(f'the namespace index in "{address}" is above 65535')
    return Address(match["uri"] or index, _identifier(match["form"], match["text"]))


def _identifier(form: str, text: str) -> Identifier:
    try:
        if form == "s":
            return text
        if form == "g":
            return UUID(text.strip())
        if form == "b":
            return b64decode(text.strip(), validate=True)
        if 0 <= int(text) <= 0xFFFFFFFF:
            return int(text)
    except ValueError:
        pass
    expected = {"i": "a number from 0 to 4294967295", "g": "a GUID", "b": "base64"}[form]
    raise Refusal(f'{form}= takes {expected}, not "{text}"; a name follows s=')


def format_address(index: int, identifier: Identifier, namespaces: Sequence[str]) -> str:
    """The address that stays right when the server renumbers its namespaces."""
    if isinstance(identifier, bytes):
        node = f"b={b64encode(identifier).decode()}"
    else:
        form = "i" if isinstance(identifier, int) else "g" if isinstance(identifier, UUID) else "s"
        node = f"{form}={identifier}"
    if index == 0:
        return node
    if index >= len(namespaces) or not namespaces[index]:
        return f"ns={index};{node}"
    uri = namespaces[index]
    return f"nsu={uri.replace('%', '%25').replace(';', '%3B') if ';' in uri else uri};{node}"
