"""What a driver gives the device actor, and what it gets.

A driver holds only its protocol. The device actor owns when to poll, reconnecting with backoff, the order
and the deadline of writes, turning tags bad while offline, and the audit log.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from tagwright.drivers.point import Point, Quality
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.model import Kinds, Model, Name, Period

# The tag's path, its frozen value in engineering units (None if bad), its quality, and why that is not good.
Reading = tuple[str, Any, Quality, str | None]


class Offline(Unavailable):
    """The device cannot be reached, or has stopped answering. The message says why."""

    def __init__(self, reason: str, *, retry_after_s: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after_s = retry_after_s  # for faults that hurrying makes worse, such as a wrong password


@dataclass(frozen=True)
class Host:
    clock: Clock
    data_folder: Path
    report: Callable[[Sequence[Reading]], None]
    """Takes readings in the order they happened. One that repeats the tag's value does no harm."""
    pace: Callable[[], Awaitable[None]]
    """A driver that is pushed values awaits this after reporting, so that a backlog slows it down."""
    count_loss: Callable[[str], None]
    """For each time that values were lost on their way, with a clause that says how."""
    shared: dict[Any, Any] = field(default_factory=dict)
    """The same for all devices of a plant: where those behind one gateway find their link."""


class Poll(NamedTuple):
    period_s: float
    read: Callable[[], Awaitable[None]]


class Driver(ABC):
    """One connection's life: `connect`, then polls, `listen` and writes side by side, then `close`.

    Each attempt gets a new driver. Any method may raise `Offline`, which ends that life, and each bounds
    its own waits for the network. The device is online once `connect` and each poll have returned once.
    """

    polls: Sequence[Poll] = ()
    """The host never has two of a driver's polls in flight, and skips times that it is late for."""

    @abstractmethod
    async def connect(self) -> None: ...

    async def listen(self) -> None:
        """Report pushed values until the connection is lost."""
        await asyncio.Event().wait()

    @abstractmethod
    async def write(self, point: Point, value: Any) -> Any:
        """Send a value once, and return it as the device now holds it, in engineering units.

        Raises `Refusal` if it surely had no effect, and `OutcomeUnknown` if it may have had. The host sends
        one write at a time and gives the tag the returned value, so no older reading may be reported later,
        and the device's value must be reported again if it differs, even if it is the one reported last.
        """

    @abstractmethod
    async def close(self) -> None:
        """Let go of everything, quickly and without raising. Also called after a failed `connect`."""

    async def browse(self, node: str | None) -> list[dict[str, Any]]:
        """What the device has below a node, or at its top."""
        raise Refusal("this kind of device cannot list what it has")


class DeviceSpec(Model):
    """A kind of device is a subclass in this package that fixes `kind`.

    Import the protocol's library inside `driver`, so that only plants that use it pay for it.
    """

    point_fields: ClassVar[frozenset[str]] = frozenset({"address"})
    """The fields of `Point` that only some protocols have, and this one does."""
    confirms_steady_values: ClassVar[bool] = True
    """False if being connected says nothing of whether a tag's source is alive."""

    kind: str
    name: Name
    description: str = ""
    timeout_ms: Period = 3000

    @abstractmethod
    def check_point(self, point: Point) -> None:
        """Raise `BadField` if a tag cannot work on this device."""

    @abstractmethod
    def driver(self, points: Sequence[Point], host: Host) -> Driver:
        """May raise `Refusal`, for a missing secret say, which counts as being offline."""


DEVICE_KINDS = Kinds(DeviceSpec, "tagwright.drivers")  # type: ignore[type-abstract]
AnyDevice = Annotated[DeviceSpec, DEVICE_KINDS]
Port = Annotated[int, Field(ge=1, le=65535)]
