"""A PI Web API on a real socket, for trying a plant without a historian. It has a switch for each fault."""

from tagwright.drivers.simulators.pi.points import state, system_state
from tagwright.drivers.simulators.pi.quirks import Quirks
from tagwright.drivers.simulators.pi.server import PiSimulator

__all__ = ["PiSimulator", "Quirks", "state", "system_state"]
