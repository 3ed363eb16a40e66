"""Sending a message or a request."""

from typing import Any

from pydantic import Field

from tagwright.actors.mesh.actor import way_to_peers
from tagwright.actors.messaging import Messages
from tagwright.api.answers import Delivery
from tagwright.api.web import Call, Routes, Variables
from tagwright.runtime.model import Flag, Model

routes = Routes()


class Sending(Model):
    name: str = Field(max_length=200)
    payload: Variables = None
    wait: Flag = False
    to: str | None = Field(None, min_length=1, max_length=200)
    """A paired appliance, whose listeners get it instead of those here."""
    timeout_ms: int | None = Field(None, ge=1, le=600_000)


@routes.add("POST", "/messages", "operator", answer=Delivery, summary="Send a message, or a request")
async def send(call: Call) -> Any:
    message, messages = await call.body(Sending), call.plant.service(Messages)
    call.plant.check_running()
    if message.to is not None:
        return await _send_to_peer(call, message.to, message)
    if not message.wait:
        return {"recipients": messages.send(message.name, message.payload, call.cause), "reply": None}
    recipients, answer = messages.request(message.name, message.payload, call.cause, message.timeout_ms)
    return {"recipients": recipients, "reply": await answer}


async def _send_to_peer(call: Call, to: str, message: Sending) -> Any:
    counts: list[int] = []
    result = await call.plant.service(way_to_peers).send(
        to, message.name, message.payload, call.cause, message.timeout_ms, counts.append, wait=message.wait
    )
    return {"recipients": counts[-1], "reply": result if message.wait else None}
