"""What goes into the sandbox, what comes out, and what it needs from its surroundings."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tagwright.runtime.messages import MAX_DEPTH, MAX_VALUE_BYTES


class Script:
    """The body of a JavaScript function. Each worker compiles it when it first meets it."""

    __slots__ = ("last_read", "source", "uses_trigger")

    def __init__(self, source: str) -> None:
        self.source = source
        self.uses_trigger = "$trigger" in source
        # These tags are sent along with the next run, which saves a round trip for each.
        self.last_read: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """A note is `("write", path, value)` or `("send", name, payload, options)`."""

    error: str | None
    value: Any = None
    logs: tuple[str, ...] = ()
    notes: tuple[tuple[Any, ...], ...] = ()


@dataclass(frozen=True)
class Limits:
    """What one run may use. Values are measured in characters of JSON."""

    processing_s: float = 5.0
    total_s: float = 30.0
    memory_bytes: int = 64 << 20
    source_chars: int = 1 << 20
    value_chars: int = MAX_VALUE_BYTES
    value_depth: int = MAX_DEPTH
    output_chars: int = 4 << 20
    notes: int = 10_000
    calls: int = 1_000
    log_lines: int = 200
    log_chars: int = 16_000


class Plant(Protocol):
    def tag_info(self, path: str) -> tuple[Any, str, str | None, str | None]:
        """Value, quality, timestamp and reason. Raises `Refusal` for an unknown tag."""


class Caller(Protocol):
    """Does what a script awaits. A `Refusal` rejects the script's promise."""

    def send_request(self, name: str, payload: Any, options: Any) -> Awaitable[Any]: ...

    def run_workflow(self, name: str, parameters: Any) -> Awaitable[Any]: ...
