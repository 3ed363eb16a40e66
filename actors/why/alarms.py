"""Why an alarm is raised or is not, and whether it will remind."""

from collections.abc import Iterator

from tagwright.actors.alarm.actor import AlarmActor
from tagwright.actors.doubts.conditions import why_never_back, why_never_true
from tagwright.actors.why.finding import Finding, at, of_actor, of_bad_quality, value_of
from tagwright.actors.wording import counted, span


def of_alarm(actor: AlarmActor) -> Iterator[Finding]:
    plant, state = actor.plant, actor.state
    yield from of_actor(plant, actor)
    if state.raised_at is not None and state.active:
        yield Finding("active", f"It is active, and was raised {at(plant, state.raised_at)}.", "bad")
    elif state.cleared_at is not None:
        yield Finding("clear", f"It cleared {at(plant, state.cleared_at)}.", "good")
    else:
        yield Finding("clear", "It has never been raised.", "good")
    if state.acknowledged_at is not None:
        when = at(plant, state.acknowledged_at)
        yield Finding("acknowledged", f"Acknowledged by {state.acknowledged_by} {when}.")
    elif not state.acknowledged:
        due = actor.next_reminder_at
        reminder = "it does not remind" if due is None else f"it next reminds {at(plant, due)}"
        yield Finding("unacknowledged", f"Nobody has acknowledged it, and {reminder}.", "warn")
    if actor.alarm.enabled:
        yield from _of_condition(actor)
    if owed := len(actor.notices.owed):
        run_id = actor.waiting.run_id if actor.waiting else None
        yield Finding("busy", f"It has {counted(owed, 'run')} of its steps to finish.", "warn", run_id)


def _of_condition(actor: AlarmActor) -> Iterator[Finding]:
    spec, tag = actor.alarm, actor.plant.tags[actor.alarm.path]
    yield from of_bad_quality(tag)
    if tag.sample[1] == "bad":
        yield Finding("waitingForQuality", "Bad quality neither raises nor clears it.")
    elif tag.number(tag.sample) is None:
        yield Finding("notANumber", f"{spec.path} is {value_of(tag)}, which is no number to compare.", "warn")
    elif actor.state.active:
        never = " That is outside the tag's range." if why_never_back(spec, tag.spec) else ""
        yield Finding("notRearmed", f"It clears when {spec.way_back()}: it is {value_of(tag)} now.{never}")
    elif (left_s := actor.watch.left_s()) is not None:
        yield Finding("holding", f"It is raised if {spec.in_words()} stays true for another {span(left_s)}.")
    elif (never_true := why_never_true(spec, tag.spec)) is not None:
        yield Finding("cannotFire", f"{never_true}.", "bad")
    else:
        yield Finding("conditionFalse", f"{spec.path} is {value_of(tag)}, so {spec.in_words()} is false.")
