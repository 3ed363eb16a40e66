"""A scenario's steps as methods, for tests that are not async."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic.alias_generators import to_camel

from tagwright.actors import Sample
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.scenario.format import Opening, Step
from tagwright.actors.scenario.runner import checked_against, report
from tagwright.actors.scenario.simulation import Simulation, StepFailed


class SimulatedPlant:
    """`plant.advance("1m")` is the step `advance: 1m`, and `plant.restart(down_for="2h")` is
    `restart: {downFor: 2h}`. A failed expectation raises `AssertionError`, with the timeline."""

    def __init__(self, plant: str | os.PathLike[str], **opening: Any) -> None:
        self._loaded = load_plant(Path(plant))
        self._simulation = Simulation(
            Path(plant), self._loaded, checked_against(self._loaded, Opening, opening).start
        )
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        self._runner.run(self._simulation.__aenter__())
        for path in self._loaded.entries["tags"]:  # Which ones will be expected cannot be known here.
            self._simulation.watch(path)
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._simulation.__aexit__())

    def __getattr__(self, name: str) -> Callable[..., None]:
        if name not in Step.model_fields:
            raise AttributeError(f"{name} is no step; the steps are {', '.join(Step.model_fields)}")

        def take(given: Any = None, /, **fields: Any) -> None:
            __tracebackhide__ = True
            data = {to_camel(key): value for key, value in fields.items()} if given is None else given
            step = checked_against(self._loaded, Step, {to_camel(name): data})
            if (failure := self._runner.run(self._take(step))) is not None:
                raise AssertionError(failure)

        return take

    async def _take(self, step: Step) -> str | None:
        try:
            await self._simulation.take(step)
        except StepFailed as failed:
            return report(failed, self._simulation)
        # The loop stands still until the next step, which a commit under way would take for a dead disk.
        await self._simulation.plant.store.commit()
        return None

    def read(self, path: str) -> Sample:
        assert self._simulation.appliance is not None
        return self._simulation.appliance.read(path)

    def runs(self, **filters: Any) -> list[dict[str, Any]]:
        """As `Appliance.runs`."""
        assert self._simulation.appliance is not None
        return self._runner.run(self._simulation.appliance.runs(**filters))
