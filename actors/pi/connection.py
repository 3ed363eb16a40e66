"""What triggers and steps need of a PI connection."""

from typing import TYPE_CHECKING, Annotated, cast

from pydantic import AfterValidator, Field, ValidationInfo

from tagwright.actors.plant.known import known
from tagwright.drivers.pi.spec import PiDevice

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant
    from tagwright.drivers.pi.driver import PiDriver

NO_CONNECTION = "PI Web API connection is required"


def check_connection(name: str | None, info: ValidationInfo) -> PiDevice | None:
    """Gives None for a device that has errors of its own."""
    if name is None or name not in known(info).specs["devices"]:
        raise ValueError(NO_CONNECTION)
    spec: object = known(info).use("devices", name)
    if spec is not None and not isinstance(spec, PiDevice):
        raise ValueError(NO_CONNECTION)
    return spec


def _checked_name(name: str, info: ValidationInfo) -> str:
    check_connection(name, info)
    return name


ConnectionName = Annotated[str, Field(validate_default=True), AfterValidator(_checked_name)]


def spec_of(plant: "Plant", name: str) -> PiDevice | None:
    device = plant.devices.get(name)
    return device.spec if device is not None and isinstance(device.spec, PiDevice) else None


async def pi_driver(device: "DeviceActor") -> "PiDriver":
    return cast("PiDriver", await device.current_driver())


async def when_online(device: "DeviceActor") -> "PiDriver":
    return cast("PiDriver", await device.driver_once_online())
