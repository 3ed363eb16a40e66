"""A plant, running: the interface for Python programs, and what the API and the commands stand on."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self

from tagwright.actors import lifecycle
from tagwright.actors.causes import Cause, root
from tagwright.actors.plant.definitions import Definitions
from tagwright.actors.plant.loader import LoadedPlant, load_plant
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.reloading import reload_plant
from tagwright.actors.records.runs import retention_by_class
from tagwright.actors.records.shape import OUTCOMES, shrunk
from tagwright.actors.tag import TagActor
from tagwright.runtime.actor import Actor
from tagwright.runtime.clock import Clock
from tagwright.runtime.collector import collector_paused, existing_objects_frozen
from tagwright.runtime.errors import Conflict, Refusal
from tagwright.runtime.messages import Message, freeze, thaw
from tagwright.runtime.store import Store

log = logging.getLogger(__name__)

PYTHON = root("python")
DEFAULT_DATA_FOLDER = "tagwright-data"


class Sample(NamedTuple):
    value: Any
    quality: str
    timestamp: datetime


class Appliance:
    """Use it as `async with Appliance("plant.yaml", data="state") as appliance`."""

    plant: Plant
    definitions: Definitions

    def __init__(
        self,
        plant: str | os.PathLike[str] | None = None,
        data: str | os.PathLike[str] = DEFAULT_DATA_FOLDER,
        *,
        clock: Clock | None = None,
    ) -> None:
        self.source = None if plant is None else Path(plant)
        self._data_folder = Path(data)
        self._clock = clock or Clock()
        self._watch_numbers = count(1)

    async def __aenter__(self) -> Self:
        loaded = LoadedPlant() if self.source is None else load_plant(self.source)
        for warning in loaded.warnings:
            log.warning("%s", warning)
        async with AsyncExitStack() as opened:
            with collector_paused():
                retention = retention_by_class(loaded.settings.retention)
                store = Store(self._data_folder, self._clock, retention, shrunk)
                opened.push_async_callback(store.close)
                strict = os.environ.get("TAGWRIGHT_STRICT") == "1"
                self.plant = Plant(loaded.settings, self._data_folder, store, self._clock, strict)
                self._furnish()
                self.definitions = Definitions(self.plant, loaded.entries)
                await lifecycle.prepare(self.plant)
                opened.push_async_callback(lifecycle.stop, self.plant)
                self.definitions.start()
                lifecycle.start(self.plant, self.definitions)
                opened.enter_context(existing_objects_frozen())
            self._opened = opened.pop_all()
        return self

    def _furnish(self) -> None:
        """For a subclass, when `plant` exists and nothing in it runs yet."""

    async def __aexit__(self, *_: object) -> None:
        await self._opened.aclose()

    async def reload(self, *, plan_only: bool = False, cause: Cause = PYTHON) -> dict[str, Any]:
        """Load the plant's files again, and restart only what has changed. Gives the plan.

        Raises `Invalid`, and changes nothing, if they have errors.
        """
        if self.source is None:
            raise Conflict("the service was started without a plant file, so there is nothing to reload")
        return await reload_plant(self.plant, self.definitions, self.source, cause, plan_only=plan_only)

    def read(self, path: str) -> Sample:
        value, quality, timestamp, _, _ = self.plant.tag(path).sample
        return Sample(thaw(value), quality, datetime.fromtimestamp(timestamp, UTC))

    async def write(self, path: str, value: Any) -> None:
        """Returns once the value is applied, and raises a `Refusal` if it is not."""
        self.plant.check_running()
        if (waiting := self.plant.write(path, freeze(value), PYTHON)) is not None:
            await waiting
        await self.plant.dispatcher.pace()

    def watch(self, path: str, callback: Callable[[Sample], object]) -> Callable[[], None]:
        """Call back on each update of a tag. Gives the function that ends this."""
        watcher = _Watcher(self.plant.tag(path), next(self._watch_numbers), callback)
        return self.plant.supervisor.start(watcher).stop

    async def settle(self) -> None:
        """Return when no message is waiting, and all records so far are on disk."""
        plant = self.plant
        while True:
            await plant.dispatcher.drain()
            await asyncio.sleep(0)
            if plant.file_work:
                await asyncio.wait(plant.file_work)
                continue
            await plant.store.commit()
            await asyncio.sleep(0)
            if not (plant.dispatcher.queue or plant.file_work):
                return

    async def runs(
        self,
        *,
        workflow: str | None = None,
        job: str | None = None,
        alarm: str | None = None,
        outcome: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[dict[str, Any]]:
        """Run records with their `detail`, newest first."""
        if outcome is not None and outcome not in OUTCOMES:
            raise Refusal(f"the outcomes are {', '.join(OUTCOMES)}")
        if limit < 1:
            raise Refusal("the limit must be at least 1")
        named = {"workflow": workflow, "job": job, "alarm": alarm}
        owner = next((f"{kind}/{key}" for kind, key in named.items() if key), None)
        return await self.plant.runs.newest(
            owner=owner, outcome=outcome, before=before, limit=limit, detail=True
        )

    async def why(self, name: str) -> dict[str, Any]:
        """Why a workflow, job, handler or alarm has run or not, or where a tag's value came from."""
        from tagwright.actors.why import explain_named  # Most programs never ask.

        return await explain_named(self.plant, self.definitions, name)


class _Watcher(Actor):
    """An actor, so that a callback that raises disturbs nothing else."""

    def __init__(self, tag: TagActor, number: int, callback: Callable[[Sample], object]) -> None:
        super().__init__(tag.supervisor, f"watch/{tag.spec.path}/{number}")
        self._updates = tag.updates
        self._callback = callback

    def on_start(self) -> None:
        self._updates.subscribe(self.mailbox)

    def on_stop(self) -> None:
        if self.mailbox.state == "stopped":
            self._updates.unsubscribe(self.mailbox)

    def on_receive(self, message: Message) -> None:
        update = message[2][0]
        self._callback(
            Sample(thaw(update["value"]), update["quality"], datetime.fromisoformat(update["timestamp"]))
        )
