"""What an expression can see."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from tagwright.runtime.clock import Clock


class World(Protocol):
    clock: Clock
    zone: ZoneInfo

    def value_of(self, path: str) -> Any: ...

    def quality_of(self, path: str) -> str: ...


class Context(Protocol):
    @property
    def variables(self) -> Mapping[str, Any]: ...

    @property
    def world(self) -> World: ...

    def trigger(self) -> Mapping[str, Any]: ...


Evaluate = Callable[[Context], Any]
