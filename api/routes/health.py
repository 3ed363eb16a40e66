"""Whether the service is doing its job."""

from typing import Any

from aiohttp import web

from tagwright.api.answers import Health
from tagwright.api.changes import status_of
from tagwright.api.metrics import Metrics
from tagwright.api.web import Call, Routes

routes = Routes("")


@routes.add("GET", "/healthz", "anyone", answer=Health, summary="Whether the service is running, and well")
async def health(call: Call) -> Any:
    """200 even when degraded, since control goes on and a restart would not help."""
    return {"status": status_of(call.plant), "storeLagMs": round(call.plant.store.lag_s * 1000)}


@routes.add("GET", "/metrics", "viewer", media_type="text/plain")
async def metrics(call: Call) -> Any:
    """Figures for Prometheus."""
    text = await call.plant.service(Metrics).text()
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})
