"""The plant: its definitions, its actors, and the `Appliance` that assembles them."""

from tagwright.actors.appliance import Appliance, Sample
from tagwright.actors.plant.problems import Invalid
from tagwright.runtime.errors import Refusal

__all__ = ["Appliance", "Invalid", "Refusal", "Sample"]
