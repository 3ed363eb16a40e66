"""Why something has run or not, and where a value came from."""

from datetime import datetime
from typing import Any

from pydantic import Field

from tagwright.actors.why import explain
from tagwright.actors.why.finding import Tone
from tagwright.api.answers import Answer
from tagwright.api.web import Call, Routes
from tagwright.runtime.model import Model

routes = Routes()


class Finding(Answer):
    code: str
    text: str
    tone: Tone
    run_id: int | None


class TriggerExplanation(Answer):
    index: int
    kind: str
    label: str
    heading: str
    armed: bool
    next_due_at: datetime | None
    counts: dict[str, int]
    findings: list[Finding]


class Explanation(Answer):
    kind: str
    id: str
    name: str
    sentences: list[str]
    """All that the findings say, in order."""
    findings: list[Finding]
    triggers: list[TriggerExplanation] | None = None
    counts: dict[str, int] | None = None
    next_due_at: datetime | None = None


class Question(Model):
    name: str = Field(min_length=1, max_length=300)


@routes.add(
    "GET", "/why", "viewer", answer=Explanation, summary="Ask why, of a workflow, job, handler, alarm or tag"
)
async def ask_by_name(call: Call) -> Any:
    return await call.appliance.why(call.query(Question).name)


async def why(call: Call, section: str) -> dict[str, Any]:
    return await explain(call.plant, call.appliance.definitions, section, call["key"])


def add_why_route(routes: Routes, one: str, section: str) -> None:
    @routes.add(
        "GET", f"{one}/why", "viewer", answer=Explanation, summary=f"Ask why, of one of the {section}"
    )
    async def ask(call: Call) -> Any:
        definitions, key = call.appliance.definitions, call["key"]
        # A tag's path may itself end so.
        if f"{key}/why" in definitions.entries[section] and key not in definitions.entries[section]:
            return call.view(section, f"{key}/why")
        return await why(call, section)
