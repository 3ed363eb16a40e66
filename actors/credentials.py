"""Tokens that were typed into the headers of `http` steps, in place of a secret's name."""

import re
from collections.abc import Callable
from typing import Any

_TOKEN_HEADER = re.compile(r"auth|key|token|secret|passw|cookie|credential|signature", re.I)


def without_tokens(part: Any, replaced: Callable[[str], Any]) -> Any:
    """A definition, as data, with something else for each such header's text."""
    if isinstance(part, list | tuple):
        return [without_tokens(each, replaced) for each in part]
    if not isinstance(part, dict):
        return part
    if part.get("kind") == "http" and isinstance(headers := part.get("headers"), dict):
        typed = (name for name in headers if isinstance(headers[name], str) and _TOKEN_HEADER.search(name))
        return {**part, "headers": {**headers, **{name: replaced(headers[name]) for name in typed}}}
    return {key: without_tokens(value, replaced) for key, value in part.items()}
