"""Scenarios from Python. `pytest` finds the fixture `simulate` by itself once Tagwright is installed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tagwright.api.simulated import SimulatedPlant


@pytest.fixture
def simulate() -> Iterator[Callable[..., "SimulatedPlant"]]:
    """`plant = simulate("plant.yaml", start="2027-03-27T23:00")` has a method for each step."""
    from tagwright.api.simulated import SimulatedPlant

    with ExitStack() as plants:

        def start(*arguments: Any, **options: Any) -> SimulatedPlant:
            return plants.enter_context(SimulatedPlant(*arguments, **options))

        yield start
