"""The tag that tells a PLC or a panel whether a workflow's or a job's last run failed."""

import asyncio
import logging
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, ValidationInfo

from tagwright.actors.causes import Cause
from tagwright.actors.outage import DeviceTrouble
from tagwright.actors.plant.known import known
from tagwright.runtime.actor import Actor
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import checked

if TYPE_CHECKING:
    from tagwright.actors.device import DeviceActor
    from tagwright.actors.plant.plant import Plant
    from tagwright.actors.tag import TagActor

log = logging.getLogger(__name__)

RETRY_S = 5.0


def _takes_a_flag(path: str, info: ValidationInfo) -> str:
    if (spec := known(info).use("tags", path)) is not None:
        checked(spec.acceptor(), True)
    return path


FailureTagPath = Annotated[str, AfterValidator(_takes_a_flag)]


class FailureTag:
    """It is a state and not a command, so a device that was away is brought up to date when it returns."""

    def __init__(self, owner: Actor, plant: "Plant", path: str) -> None:
        self._owner = owner
        self._plant = plant
        self.path = path
        self._wanted: tuple[bool, Cause] | None = None
        self._task: asyncio.Task[None] | None = None

    def follow(self, failed: bool, cause: Cause) -> None:
        self._wanted = failed, cause
        tag = self._plant.tags.get(self.path)
        if tag is None or (self._task is not None and not self._task.done()):
            return
        if tag.device is not None:
            self._task = self._plant.supervisor.spawn(self._owner, self._update_device(tag, tag.device))
        elif _differs(tag, failed):
            try:
                self._plant.write(self.path, failed, cause)
            except Refusal as refusal:
                self._complain(refusal)

    async def _update_device(self, tag: "TagActor", device: "DeviceActor") -> None:
        while self._wanted is not None:
            await device.until_online()
            wanted, self._wanted = self._wanted, None
            try:
                if _differs(tag, wanted[0]) and (sent := self._plant.write(self.path, *wanted)) is not None:
                    await sent
            except DeviceTrouble:
                self._wanted = self._wanted or wanted
                await self._plant.clock.sleep(RETRY_S)
            except Refusal as refusal:
                self._complain(refusal)

    def _complain(self, refusal: Refusal) -> None:
        log.warning("The failure tag of %s was not written: %s", self._owner.path, refusal)


def _differs(tag: "TagActor", failed: bool) -> bool:
    return tag.sample[1] == "bad" or tag.sample[0] is not failed
