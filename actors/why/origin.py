"""Where a tag's value came from: back through runs and their events to a person, a device or the clock."""

from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from tagwright.actors.causes import RUNNERS, Cause, described, links
from tagwright.actors.expressions import shown
from tagwright.actors.inspector.wiring import Wiring
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.section import Entry
from tagwright.actors.tag_spec import TagSpec
from tagwright.actors.why.finding import Finding, at, listed, of_bad_quality, sentence, value_of

_SOURCES = {
    "user": "the user {}",
    "device": "the device {}",
    "python": "a Python program",
    "clock": "the clock",
    "cron": 'the schedule of the job "{}"',
    "message": 'the message "{}"',
    "failure": 'a failed run of "{}"',
    "pi": "the PI stream {}",
    "peer": 'the paired appliance "{}"',
    "backfill": "PI's archive, read to fill a gap",
    "network": "a check of the network",
    "startup": "the start of the service",
    "restart": "a restart of the service",
    "shutdown": "the stopping of the service",
    "loopGuard": "the stopping of a loop of runs",
}


async def explain_tag(plant: Plant, path: str, entry: Entry) -> dict[str, Any]:
    if entry.spec is None:
        broken = Finding("broken", sentence(f"It no longer fits the plant: {entry.problem}"), "bad")
        return {"findings": [broken.shown()], "cause": []}
    tag = plant.tag(path)
    value, quality, timestamp, cause, reason = tag.sample
    findings, state = list(of_bad_quality(tag)), tag.describe()
    if quality != "bad":
        doubt = ", of uncertain quality," if quality == "uncertain" else ""
        text = f"It has been {value_of(tag)}{doubt} since {at(plant, timestamp).removeprefix('at ')}."
        findings.append(Finding("value", text, "good"))
        if doubt and reason:
            findings.append(Finding("uncertain", sentence(f"It is uncertain: {reason}"), "warn"))
        findings += (
            [_of_total(tag.spec)] if tag.spec.totalled else [each async for each in _of_cause(plant, cause)]
        )
    elif value is not None:
        findings.append(Finding("value", f"Its last usable value was {value_of(tag)}."))
    writers = [
        each for each in await plant.service(Wiring).all_senders(tag) if not each.startswith("device/")
    ]
    if writers and not tag.spec.totalled:
        findings.append(Finding("writers", f"It can be written by {listed(writers)}."))
    facts = {name: state[name] for name in ("value", "quality", "timestamp")}
    return facts | {"findings": [finding.shown() for finding in findings], "cause": described(cause)}


def _of_total(spec: TagSpec) -> Finding:
    timed = spec.time_in_state
    what = (
        f"the seconds for which {timed.in_words()} has held" if timed else f"what {spec.totalled} has counted"
    )
    since = f', since the last time of "{spec.reset_on}"' if spec.reset_on else ""
    return Finding("total", f"It is the total of {what}{since}.")


async def _of_cause(plant: Plant, cause: Cause | None) -> AsyncIterator[Finding]:
    if cause is None:
        yield Finding("initial", "That is its initial value: nothing has written it.")
        return
    lead = "It was reported by" if cause[0].startswith("device/") else "It was written by"
    for who, number, _, _ in links(cause):
        kind, _, name = who.partition("/")
        if kind not in RUNNERS:
            source = _SOURCES.get(kind, f"{kind} {{}}").format(name).rstrip()
            yield Finding("source", f"{lead} {source}.")
            lead = "That came from"
            continue
        found = await plant.runs.newest(owner=who, before=number + 1, limit=1, detail=True) if number else []
        text = f'{lead} run {number} of the {kind} "{name}"'
        if found and found[0]["id"] == number:
            text += f", which began {at(plant, found[0]['startedAt'])} {''.join(_occasion(found[0]))}."
            yield Finding("run", text, run_id=number)
        else:
            yield Finding("run", f"{text}, whose record is no longer kept.")
        lead = "That came from"


def _occasion(run: Mapping[str, Any]) -> Iterator[str]:
    given = run["detail"]["input"]
    if run["requestedBy"] is not None or run["trigger"] == "manual":
        yield "on request"
    else:
        yield f"on its {run['trigger']}" + (" trigger" if run.keys().isdisjoint(("job", "alarm")) else "")
        if isinstance(given, dict) and run["trigger"] in ("tagValue", "tagChange", "tagEdge"):
            yield f", when {given['path']} went from {shown(given['previous'])} to {shown(given['value'])}"
        elif isinstance(given, dict) and run["trigger"] == "piWebApi":
            yield f", for the value {shown(given['result']['value'])} of {given['result']['timestamp']}"
