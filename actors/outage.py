"""Why a device was not written or read, where a run has to tell the reasons apart."""

from typing import TYPE_CHECKING

from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor


class DeviceTrouble(Refusal):
    """The device's return may mend it, which is what an owed `finally` waits for."""

    def __init__(self, message: str, device: "DeviceActor") -> None:
        super().__init__(message)
        self.device = device


class Outage(DeviceTrouble, Unavailable):
    """The device is away or overloaded, and nothing was sent."""


class Unconfirmed(DeviceTrouble, OutcomeUnknown):
    """A write went out, and the device did not say what became of it."""


class Withheld(Refusal):
    """A device write that is left out on purpose. It is recorded, and does not fail its run."""
