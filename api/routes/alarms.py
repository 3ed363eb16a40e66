"""Alarms: defining and acknowledging them, and their journal."""

from datetime import datetime
from typing import Any

from pydantic import Field

from tagwright.actors.alarm import journal
from tagwright.actors.alarm.section import acknowledge, find_alarm
from tagwright.actors.alarm.spec import Severity
from tagwright.api.answers import Answer, Definition
from tagwright.api.definition_routes import add_definition_routes
from tagwright.api.routes.runs import key_of
from tagwright.api.routes.why import add_why_route
from tagwright.api.web import Call, NumberedPage, Routes, numbered_page
from tagwright.runtime.model import Model

routes = Routes()


class Acknowledgement(Model):
    comment: str | None = Field(None, max_length=1000)


class JournalFilter(NumberedPage):
    alarm: str | None = Field(None, max_length=100)


class JournalEntry(Answer):
    id: int
    at: datetime
    alarm: str
    change: journal.Change | None
    name: str | None
    severity: Severity | None
    value: Any
    by: str | None
    comment: str | None


class JournalPage(Answer):
    entries: list[JournalEntry]
    next_before: int | None


@routes.add("POST", "/alarms/{key}/ack", "operator", answer=Definition, summary="Acknowledge an alarm")
async def ack(call: Call) -> Any:
    key = find_alarm(call.plant, call["key"]).key
    await acknowledge(call.plant, key, call.cause, (await call.body(Acknowledgement)).comment or None)
    return call.view("alarms", key)


@routes.add("GET", "/alarm-journal", "viewer", answer=JournalPage, summary="Read the journal of alarms")
async def read_journal(call: Call) -> Any:
    asked = call.query(JournalFilter)
    keys = [key_of(call.plant, "alarms", asked.alarm)] if asked.alarm else []
    entries = await journal.newest(call.plant, keys, asked.limit + 1, asked.before)
    return numbered_page("entries", entries, asked.limit)


add_why_route(routes, "/alarms/{key}", "alarms")
add_definition_routes(routes, "/alarms", "alarms", "engineer", pausable=True)
