"""The outbox: what waits, for where, and why."""

from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field

from tagwright.actors.outbox.item import Item
from tagwright.actors.outbox.outbox import Outbox
from tagwright.api.answers import Answer
from tagwright.api.web import Call, Page, Routes
from tagwright.runtime.clock import rfc3339

routes = Routes()


class Destination(Answer):
    destination: str
    waiting: int
    bytes: int
    oldest: datetime | None
    problem: str | None
    since: datetime | None


class OutboxState(Answer):
    waiting: int
    delivered: int
    """Since the service started, as is `givenUp`."""
    given_up: int
    destinations: list[Destination]


class ItemFilter(Page):
    destination: str | None = None
    after: int = Field(0, ge=0)


class WaitingItem(Answer):
    id: str
    destination: str
    title: str
    run_id: int
    queued_at: datetime
    expires_at: datetime


class ItemPage(Answer):
    items: list[WaitingItem]
    next_after: int | None


@routes.add("GET", "/outbox", "viewer", answer=OutboxState)
async def describe_outbox(call: Call) -> Any:
    """How much waits for each destination, and why"""
    return call.plant.service(Outbox).describe()


@routes.add("GET", "/outbox/items", "viewer", query=ItemFilter, answer=ItemPage)
async def list_items(call: Call) -> Any:
    """The items that wait, oldest first"""
    wanted = call.query(ItemFilter)
    items = list(islice(call.plant.service(Outbox).items(wanted.destination, wanted.after), wanted.limit + 1))
    following = items[-2].number if len(items) > wanted.limit else None
    return {"items": [_shown(item) for item in items[: wanted.limit]], "nextAfter": following}


def _shown(item: Item) -> dict[str, Any]:
    return {
        "id": item.id,
        "destination": item.destination,
        "title": item.title,
        "runId": item.cause[1],
        "queuedAt": rfc3339(item.queued_at),
        "expiresAt": rfc3339(item.queued_at + item.lifetime_s),
    }


@routes.add("DELETE", "/outbox/items/{id}", "engineer", answer=OutboxState)
async def give_up_item(call: Call) -> Any:
    """Give an item up, so that those behind it can go"""
    plant, outbox = call.plant, call.plant.service(Outbox)
    courier, item = outbox.find(call["id"])
    plant.store.check_healthy()
    courier.give_up([item], f"{call.user} removed it")
    courier.hurry()
    plant.audit.note(call.cause, "outbox.remove", item.destination, title=item.title)
    await plant.store.commit()
    return outbox.describe()


@routes.add("POST", "/outbox/retry", "engineer", answer=OutboxState)
async def retry_now(call: Call) -> Any:
    """Try every destination now"""
    outbox = call.plant.service(Outbox)
    outbox.hurry()
    return outbox.describe()
