"""A definition's parts: finding them, and keeping them small."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NoReturn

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


class _SharedNames(set[str]):
    __slots__ = ()

    def add(self, _name: str) -> NoReturn:
        raise TypeError("a checked definition cannot be changed: use model_copy")

    def __copy__(self) -> set[str]:
        return set(self)


_shared = lru_cache(maxsize=1024)(_SharedNames)


def share_given_names(spec: Any) -> None:
    """Each model has a set of the fields that it was given. Those are a sixth of a plant, and repeat."""
    for part in parts_of(spec):
        if isinstance(part, BaseModel):
            object.__setattr__(part, "__pydantic_fields_set__", _shared(frozenset(part.model_fields_set)))
