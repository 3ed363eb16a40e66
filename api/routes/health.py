"""Whether the service is doing its job."""

from typing import Any

from tagwright.api.changes import status_of
from tagwright.api.web import Call, Routes

routes = Routes("")


@routes.add("GET", "/healthz", "anyone")
async def health(call: Call) -> Any:
    """200 even when degraded, since control goes on and a restart would not help."""
    return {"status": status_of(call.plant), "storeLagMs": round(call.plant.store.lag_s * 1000)}
