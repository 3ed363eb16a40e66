"""Sending a message or a request."""

from typing import Any

from pydantic import Field

from tagwright.actors.messaging import Messages
from tagwright.api.answers import Delivery
from tagwright.api.web import Call, Routes, Variables
from tagwright.runtime.model import Flag, Model

routes = Routes()


class Sending(Model):
    name: str = Field(max_length=200)
    payload: Variables = None
    wait: Flag = False
    timeout_ms: int | None = Field(None, ge=1, le=600_000)


@routes.add("POST", "/messages", "operator", answer=Delivery, summary="Send a message, or a request")
async def send(call: Call) -> Any:
    message, messages = await call.body(Sending), call.plant.service(Messages)
    call.plant.check_running()
    if not message.wait:
        return {"recipients": messages.send(message.name, message.payload, call.cause), "reply": None}
    recipients, answer = messages.request(message.name, message.payload, call.cause, message.timeout_ms)
    return {"recipients": recipients, "reply": await answer}
