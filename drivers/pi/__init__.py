"""PI historians, through the PI Web API. Importing this package does not load httpx."""

from tagwright.drivers.pi.spec import PiDevice

__all__ = ["PiDevice"]
