"""Whether the service is doing its job."""

from typing import Any

from tagwright.api.web import Call, Routes

routes = Routes("")


@routes.add("GET", "/healthz", "anyone")
async def health(call: Call) -> Any:
    """200 even when degraded, since control goes on and a restart would not help."""
    store = call.plant.store
    status = "stopping" if call.plant.stopping else "degraded" if store.problem else "ok"
    return {"status": status, "storeLagMs": round(store.lag_s * 1000)}
