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
        self._task: asyncio.Task[None] | None = None
        # What a device has yet to be told is stored, since a run that a stop cancels ends too late for that.
        self._untold, self._row = plant.store.tables["failure tags"], f"{owner.path} {path}"
        if (wanted := self._untold.get(self._row)) is not None:
            self.follow(*wanted)

    def follow(self, failed: bool, cause: Cause) -> None:
        if (tag := self._plant.tags.get(self.path)) is None:
            return
        if tag.device is not None:
            self._untold.put(self._row, (failed, cause))
            if self._task is None or self._task.done():
                self._task = self._plant.supervisor.spawn(self._owner, self._update_device(tag, tag.device))
            return
        self._untold.delete(self._row)
        if _differs(tag, failed):
            try:
                self._plant.write(self.path, failed, cause)
            except Refusal as refusal:
                self._complain(refusal)

    async def _update_device(self, tag: "TagActor", device: "DeviceActor") -> None:
        while True:
            await device.until_online()
            if (wanted := self._untold.get(self._row)) is None:
                return
            try:
                if _differs(tag, wanted[0]) and (sent := self._plant.write(self.path, *wanted)) is not None:
                    await sent
            except DeviceTrouble:
                await self._plant.clock.sleep(RETRY_S)
                continue
            except Refusal as refusal:
                self._complain(refusal)
            if self._untold.get(self._row) is wanted:
                self._untold.delete(self._row)

    def _complain(self, refusal: Refusal) -> None:
        log.warning("The failure tag of %s was not written: %s", self._owner.path, refusal)


def _differs(tag: "TagActor", failed: bool) -> bool:
    return tag.sample[1] == "bad" or tag.sample[0] is not failed
