"""Why a workflow, handler, job or alarm ran or stayed silent, and where a tag's value came from.

Nothing is noted for this while the plant runs. It is worked out when asked, from the actors and the records.
"""

from tagwright.actors.why.asking import explain, explain_named

__all__ = ["explain", "explain_named"]
