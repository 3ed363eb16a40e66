"""Searching a definition for its parts."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, SecretStr


def parts_of(spec: Any) -> Iterator[Any]:
    """The models and typed-in secrets at any depth, and `spec` itself. Users' own data is left alone."""
    found = [spec]
    for part in found:
        if isinstance(part, BaseModel):
            yield part
            found += [
                value for value in part.__dict__.values() if value and type(value) not in (str, int, bool)
            ]
        elif isinstance(part, SecretStr):
            yield part
        elif type(part) in (tuple, list):
            found += part
        elif type(part) is dict:
            found += part.values()
