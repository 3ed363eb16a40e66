"""What a trigger that watches a tag last saw, and what it made of it."""

from collections.abc import Iterator
from typing import Any

from tagwright.actors.doubts.conditions import why_never_back, why_never_true
from tagwright.actors.tag import TagActor
from tagwright.actors.triggers.tag_edge import TagEdge, TagEdgeSpec
from tagwright.actors.triggers.tag_stale import TagStale
from tagwright.actors.triggers.tag_value import TagValue
from tagwright.actors.triggers.watching import Watching
from tagwright.actors.why.finding import Finding, at, of_bad_quality, value_of
from tagwright.actors.wording import span


def of_watching(trigger: Watching[Any]) -> Iterator[Finding]:
    tag = trigger.tag
    yield from of_bad_quality(tag)
    if isinstance(trigger, TagStale):
        yield _of_stale(trigger)
        return
    if isinstance(trigger, TagValue | TagEdge):
        yield from _of_condition(trigger)
    elif trigger.mailbox.handled:
        yield Finding("fired", f"{_last_seen(trigger)}, and fired.", "good")
    elif tag.sample[1] != "bad":
        yield Finding("noUpdate", f"{_no_update(tag)}.")
    if tag.spec.deadband:
        yield Finding("deadband", f"A change of less than the deadband, {tag.spec.deadband:g}, is no update.")
    if tag.updates.dropped:
        text = f"Updates of {tag.spec.path} that came too fast, and were dropped: {tag.updates.dropped:,}."
        yield Finding("dropped", text, "warn")


def _last_seen(trigger: Watching[Any]) -> str:
    tag = trigger.tag
    value = "bad quality" if tag.sample[1] == "bad" else value_of(tag)
    return f"It last saw {value} {at(tag.plant, tag.sample[2])}"


def _no_update(tag: TagActor) -> str:
    return f"{tag.spec.path} is {value_of(tag)}, and has had no update since this trigger was started"


def _of_condition(trigger: TagValue | TagEdge) -> Iterator[Finding]:
    spec, tag = trigger.spec, trigger.tag
    number, condition = tag.number(tag.sample), spec.in_words()
    never = why_never_true(spec, tag.spec)
    if never is not None and not spec.holds_for(number):
        yield Finding("cannotFire", f"{never}.", "bad")
    if isinstance(trigger, TagEdge) and not trigger.describe()["armed"]:
        yield _of_spent_edge(trigger.spec, tag)
    elif tag.sample[1] == "bad":
        yield Finding("waitingForQuality", "Bad quality does not fire it.")
    elif number is None:
        yield Finding("notANumber", f"{spec.path} is {value_of(tag)}, which is no number to compare.", "warn")
    elif not spec.holds_for(number):
        seen = _last_seen(trigger) if trigger.mailbox.handled else _no_update(tag)
        yield Finding("conditionFalse", f"{seen}, so {condition} is false.")
    elif not trigger.mailbox.handled:
        yield Finding(
            "noUpdate", f"{_no_update(tag)}. {condition} is true, but only an update fires it.", "warn"
        )
    elif isinstance(trigger, TagValue):
        yield Finding("fired", f"{_last_seen(trigger)}, so {condition} was true, and it fired.", "good")
    elif (left_s := trigger.left_s()) is not None:
        text = f"{_last_seen(trigger)}, so {condition} is true. It is waiting out forMs, and fires if that"
        yield Finding("holding", f"{text} stays so for another {span(left_s)}.")
    else:
        text = f"{condition} is true, but the run for that was skipped or cut off."
        yield Finding("rearmed", f"{text} The next update fires it again.", "warn")


def _of_spent_edge(spec: TagEdgeSpec, tag: TagActor) -> Finding:
    if (never := why_never_back(spec, tag.spec)) is not None:
        return Finding("notRearmed", f"It has fired, and {never.removeprefix('it fires once and ')}.", "bad")
    now = "bad quality does not re-arm it" if tag.sample[1] == "bad" else f"it is {value_of(tag)} now"
    return Finding(
        "notRearmed", f"It has fired, and is not armed again until {spec.way_back()}: {now}.", "warn"
    )


def _of_stale(trigger: TagStale) -> Finding:
    path = trigger.spec.path
    if (left_s := trigger.left_s()) is None:
        return Finding("fresh", f"{path} is good and its device is live, so a steady value is not stale.")
    if not trigger.describe()["armed"]:
        return Finding(
            "notRearmed", f"It has fired, and is not armed again until {path} has a good reading.", "warn"
        )
    return Finding("holding", f"It fires if {path} has no good reading for another {span(left_s)}.")
