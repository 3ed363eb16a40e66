"""Looking into the running actors and acting on them, for the API, the console and the terminal."""

from tagwright.actors.inspector.control import Control
from tagwright.actors.inspector.inspector import Inspector
from tagwright.actors.inspector.listing import Selection

__all__ = ["Control", "Inspector", "Selection"]
