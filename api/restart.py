"""How a route asks the service to restart."""

from collections.abc import Callable

from tagwright.actors.plant.plant import Plant


class Restart:
    def __init__(self, _plant: Plant) -> None:
        self.begin: Callable[[], None] | None = None
        """Set by the service that runs the plant, if there is one."""
