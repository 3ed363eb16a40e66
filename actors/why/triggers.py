"""What one trigger waits for, whether it is armed, and what it has seen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tagwright.actors.causes import RUNNERS
from tagwright.actors.condition import as_number
from tagwright.actors.cron.words import in_words
from tagwright.actors.inspector.wiring import Wiring
from tagwright.actors.messaging import Messages
from tagwright.actors.plant.known import id_from
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records import shape
from tagwright.actors.suggestions import nearest
from tagwright.actors.triggers.trigger import Trigger
from tagwright.actors.triggers.watching import Watching
from tagwright.actors.why.finding import Finding, at, listed, of_actor, of_offline, sentence, value_of
from tagwright.actors.why.history import counts_in_words, counts_of
from tagwright.actors.why.tag_triggers import of_watching
from tagwright.actors.wording import counted
from tagwright.actors.workflow.actor import WorkflowActor
from tagwright.runtime.store import Record

PASSIVE_KINDS = ("manual", "calledByWorkflow")
_RULES = {
    "tagValue": "on every update while {path} {operator} {threshold}",
    "tagChange": "on every update of {path}",
    "tagEdge": "once when {path} {operator} {threshold} becomes true",
    "tagStale": "once when {path} has had no good reading for {for_ms:,} ms",
    "machineOnline": "when the device {device} comes online",
    "machineOffline": "when the device {device} goes offline",
    "startup": "when the service starts",
    "shutdown": "when the service stops gracefully",
    "userLogin": "when someone signs in",
    "userLogout": "when someone signs out",
    "networkEvent": "when {url} starts or stops answering",
    "messageReceived": 'on the message "{name}"',
    "manual": "when a person, a script or the API runs it",
    "calledByWorkflow": "when another workflow or a job runs it",
    "piWebApi": "on each event of the PI stream {stream} of {connection}",
    "runFailed": "when another run fails",
}


def rule_of(spec: Any) -> str:
    if spec.kind != "schedule":
        held = f" and stays so for {spec.for_ms:,} ms" if spec.kind == "tagEdge" and spec.for_ms else ""
        return _RULES.get(spec.kind, "on its events").format_map(spec.__dict__) + held
    if spec.type == "interval":
        return f"every {spec.interval_ms:,} ms"
    words = in_words(spec.schedule())
    return words[0].lower() + words[1:] + (f" in {spec.time_zone}" if spec.time_zone else "")


async def explain_trigger(workflow: WorkflowActor, index: int, records: Sequence[Record]) -> dict[str, Any]:
    assert workflow.spec is not None
    plant, spec, trigger = workflow.plant, workflow.spec.triggers[index], workflow.triggers.get(index)
    state = trigger.describe() if trigger else {}
    is_live = trigger is not None and trigger.mailbox.state == "running"
    findings = [*of_actor(plant, trigger)] if trigger else []
    if not spec.enabled:
        findings.append(Finding("disabled", "This trigger is disabled, and sees nothing.", "warn"))
    elif trigger is not None and is_live:
        findings += await _of_live(trigger, state)
    elif trigger is not None and trigger.mailbox.waiting:
        findings.append(Finding("queued", f"It has {counted(trigger.mailbox.waiting, 'message')} waiting."))

    own, is_shared = _records_of(spec, workflow.spec.triggers, records)
    counts = counts_of(own)
    if own:
        whose = "It and the triggers like it have" if is_shared else "It has"
        newest = at(plant, own[0][shape.STARTED])
        text = f"{whose} on record: {counts_in_words(counts)}; the newest {newest}."
        findings.append(Finding("counts", text, run_id=own[0][shape.ID]))
    is_spent = spec.kind in PASSIVE_KINDS or any(each.code == "startIsOver" for each in findings)
    is_armed = is_live and not is_spent and bool(state.get("armed", True))
    stance = "" if spec.kind in PASSIVE_KINDS else ", is armed" if is_armed else ", is not armed"
    return {
        "index": index,
        "kind": spec.kind,
        "label": spec.label,
        "heading": f"Trigger {index} ({spec.label}), {rule_of(spec)}{stance}.",
        "armed": is_armed,
        "nextDueAt": state.get("nextRunAt") if is_live else None,
        "counts": counts,
        "findings": [finding.shown() for finding in findings],
    }


def _records_of(spec: Any, all_specs: Sequence[Any], records: Sequence[Record]) -> tuple[list[Record], bool]:
    """A record has only its trigger's kind, so its input has to tell triggers of one kind apart."""
    own = [record for record in records if record[shape.TRIGGER] == spec.kind]
    rivals = [other for other in all_specs if other is not spec and other.kind == spec.kind]
    if not rivals:
        return own, False
    inputs = ((record, shape.input_of(record).get("input")) for record in own)
    matches = [(record, given) for record, given in inputs if isinstance(given, dict) and _fits(spec, given)]
    is_shared = any(_fits(other, given) for _, given in matches[:10] for other in rivals)
    return [record for record, _ in matches], is_shared


def _fits(spec: Any, given: Mapping[str, Any]) -> bool:
    match spec.kind:
        case "tagValue" | "tagEdge":
            return bool(given.get("path") == spec.path and spec.holds_for(as_number(given.get("value"))))
        case "tagChange" | "tagStale":
            return bool(given.get("path") == spec.path)
        case "machineOnline" | "machineOffline":
            return bool(given.get("device") == spec.device)
        case "messageReceived":
            return bool(given.get("messageName") == spec.name)
        case "piWebApi":
            return (
                isinstance(about := given.get("_metadata"), dict) and about.get("functionId") == spec.stream
            )
    return True


async def _of_live(trigger: Trigger[Any], state: dict[str, Any]) -> list[Finding]:
    plant, spec = trigger.plant, trigger.spec
    if isinstance(trigger, Watching):
        findings = list(of_watching(trigger))
    elif spec.kind == "messageReceived":
        findings = list(_of_listener(trigger, await plant.service(Wiring).all_senders(trigger)))
    elif spec.kind == "calledByWorkflow":
        senders = await plant.service(Wiring).all_senders(trigger.workflow)
        findings = [_of_callers([path for path in senders if not path.startswith("trigger/")])]
    else:
        findings = list(_of_other(trigger, state))
    if spec.while_ is not None and not spec.while_.checker(plant)():
        tag = plant.tag(spec.while_.path)
        now = "has bad quality" if tag.sample[1] == "bad" else f"is {value_of(tag)}"
        text = f"A run would be cancelled at once: it needs {spec.while_.in_words()}, and that tag {now}."
        findings.append(Finding("whileFalse", text, "warn"))
    return findings


def _of_listener(trigger: Trigger[Any], senders: list[str]) -> Iterator[Finding]:
    plant, name, number = trigger.plant, trigger.spec.name, trigger.mailbox.handled
    if number:
        yield Finding("fired", f"It has had {counted(number, 'message')} since it was started.", "good")
    else:
        yield Finding("noMessage", "No message of that name has come since it was started.")
    if senders:
        yield Finding("senders", f"It is sent by {listed(senders)}.")
    elif not number:
        text = "No step or script here names it: it has to come from the API, a peer or a computed name."
        yield Finding("nobodySends", text, "warn")
    unheard = plant.service(Messages).unheard
    guess = nearest(name, [other for other in unheard if other != name])
    for other, moment in unheard.items():
        if other == name or f'"{other}"' in guess:
            exact = "" if other == name else " Names must be the same, in letter case too."
            yield Finding(
                "unheard", f'"{other}" was sent {at(plant, moment)}, and nothing listened.{exact}', "warn"
            )


def _of_callers(callers: list[str]) -> Finding:
    if callers:
        return Finding("byRequest", f"It never fires by itself. It is run by {listed(callers)}.")
    return Finding("nobodyCalls", "It never fires by itself, and no step, script or job names it.", "warn")


def _of_other(trigger: Trigger[Any], state: dict[str, Any]) -> Iterator[Finding]:
    plant, spec = trigger.plant, trigger.spec
    match spec.kind:
        case "schedule" if state["nextRunAt"]:
            yield Finding("nextDue", f"It is next due {at(plant, state['nextRunAt'])}.")
            if plant.started_at > plant.clock.now() - 24 * 3600:
                text = f"The service started {at(plant, plant.started_at)}"
                yield Finding("downtime", f"{text}, and times before that are not made up.")
        case "machineOnline" | "machineOffline":
            device = plant.devices[spec.device]
            now = "online" if device.online else f"offline: {device.reason}"
            yield Finding("waitingForChange", sentence(f"Only a change fires it, and {spec.device} is {now}"))
        case "startup" if trigger.mailbox.handled == 1:
            yield Finding(
                "holding", "The service has just started, and it is waiting for the devices' first values."
            )
        case "startup":
            verb = (
                "It fired after"
                if trigger.mailbox.handled
                else "Saving or resuming does not fire it, and came after"
            )
            yield Finding("startIsOver", f"{verb} the start {at(plant, plant.started_at)}.")
        case "shutdown":
            yield Finding("waitingForStop", "A crash or a power cut does not fire it.")
        case "userLogin" | "userLogout":
            who = listed(list(spec.users)) or "anyone"
            yield Finding("waitingForUser", f"It fires for {who}. Using an API token is not signing in.")
        case "networkEvent":
            last = {None: "It has not checked yet", True: "It last found it connected"}
            seen = last.get(state["connected"], "It last found it disconnected")
            wanted = "" if spec.fire_on == "any" else f", and the later one is {spec.fire_on}"
            text = (
                f"{seen}. It checks every {spec.interval_ms:,} ms, and fires when two checks differ{wanted}."
            )
            yield Finding("waitingForChange", text)
        case "runFailed":
            yield from _of_failures(plant, spec.of)
        case "manual":
            yield Finding("byRequest", "It never fires by itself.")
        case "piWebApi":
            yield from _of_stream(plant, spec, state)


def _of_failures(plant: Plant, names: Sequence[str]) -> Iterator[Finding]:
    whose = listed(list(names)) or "any other workflow, handler, job or alarm"
    yield Finding(
        "waitingForFailure", f"It fires when a run of {whose} fails. A skipped or missed one does not count."
    )
    sections = [plant.specs[f"{kind}s"] for kind in RUNNERS]
    unknown = [name for name in names if not any(name in of or id_from(name) in of for of in sections)]
    if unknown:
        yield Finding(
            "cannotFire", f"There is no workflow, handler, job or alarm called {listed(unknown)}.", "bad"
        )


def _of_stream(plant: Plant, spec: Any, state: dict[str, Any]) -> Iterator[Finding]:
    device = plant.devices[spec.connection]
    yield from of_offline(device)
    if not state["armed"]:
        reason = (
            (state["problem"] or "PI has not answered yet") if device.online else "that needs its connection"
        )
        yield Finding("notSubscribed", sentence(f"The stream is not subscribed: {reason}"), "bad")
    elif state["fired"]:
        text = f"The stream is subscribed, and {counted(state['fired'], 'event')} of it had a run."
        yield Finding("fired", text, "good")
    else:
        yield Finding(
            "noEvent", "The stream is subscribed, and no event has had a run since this trigger was started."
        )
    if state["backfilling"]:
        yield Finding(
            "backfilling", "It is filling a gap from PI's archive, and live events wait for that.", "warn"
        )
    elif state["waiting"]:
        yield Finding(
            "queued", f"It has {counted(state['waiting'], 'event')} waiting for the workflow.", "warn"
        )
