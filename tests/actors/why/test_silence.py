"""Each way in which a workflow or job can stay silent, and that `why` names it."""

import pytest

from support.workflows import (
    CLOSE,
    ON_IN,
    OPEN,
    TAGS,
    delay,
    log,
    plant_with,
    run,
    save,
    script,
    start,
    workflow,
)
from tagwright.actors.triggers.trigger import TRIGGER_KINDS
from tagwright.actors.why.triggers import _RULES
from tagwright.runtime.errors import Conflict, NotFound

HOT = "{kind: tagValue, path: Temp, operator: '>', threshold: 250}"
SAY = log("ran")


def edge(more="", path="Temp"):
    return f"{{kind: tagEdge, path: {path}, operator: '>', threshold: 250, {more}}}"


async def said(plant, name="w"):
    """The text of each finding by its code. A trigger's come last."""
    await plant.advance(0)
    answer = await plant.appliance.why(name)
    findings = [each for part in (answer, *answer.get("triggers", ())) for each in part["findings"]]
    assert [each["text"] for each in findings if each["text"] not in answer["sentences"]] == []
    return {each["code"]: each["text"] for each in findings}


async def armed(plant):
    await plant.advance(0)
    return [trigger["armed"] for trigger in (await plant.appliance.why("w"))["triggers"]]


async def report(plant, plc, *values):
    for value in values:
        plc.set("Temp", value)
        await plant.advance(0)


def test_every_kind_of_trigger_is_put_in_words():
    assert {*_RULES, "schedule"} == set(TRIGGER_KINDS.models)


async def test_a_false_condition_and_then_a_true_one(plant, plc):
    await start(plant, workflow(SAY, on=HOT))
    await report(plant, plc, 249.5)
    await plant.advance(300)
    found = await said(plant)
    assert found["conditionFalse"].startswith("It last saw 249.5 at 2027-01-04 ")
    assert found["conditionFalse"].endswith("(5 min ago), so Temp > 250 is false.")
    assert "neverRan" in found and await armed(plant) == [True]
    await report(plant, plc, 251, 252)
    found = await said(plant)
    assert "252" in found["fired"] and "2 succeeded" in found["counts"] and "conditionFalse" not in found


async def test_bad_quality_and_an_offline_device(plant, plc):
    await start(plant, workflow(SAY, on=HOT))
    plc.set("Temp", 300, "bad")
    found = await said(plant)
    assert found["badQuality"] == "The quality of Temp is bad: so it says." and "deviceOffline" not in found
    plc.go_offline()
    assert "The device plc is offline" in (await said(plant))["deviceOffline"]


async def test_a_value_that_is_no_number(plant):
    await start(plant, workflow(SAY, on="{kind: tagValue, path: Any, operator: '>', threshold: 1}"))
    await plant.write("Any", "2,5")
    assert '"2,5", which is no number' in (await said(plant))["notANumber"]


@pytest.mark.parametrize("kind", ["tagValue", "tagEdge", "tagChange"])
async def test_a_true_condition_without_an_update(plant, kind):
    await start(plant, workflow(SAY, on=f"{{kind: {kind}, path: In}}"))
    assert "In is 0, and has had no update" in (await said(plant))["noUpdate"]
    assert await plant.runs("w") == []


async def test_a_change_within_the_deadband(plant, plc):
    await plant.start(
        plant_with(workflow(SAY, on=HOT)).replace("address: temp", "address: temp, deadband: 5")
    )
    await report(plant, plc, 249, 251)
    found = await said(plant)
    assert "249" in found["conditionFalse"] and "deadband, 5" in found["deadband"]


async def test_a_threshold_that_the_tag_cannot_reach(plant):
    await start(plant, workflow(SAY, on=edge(path="Out")))
    assert "Out > 250 is never true" in (await said(plant))["cannotFire"]


async def test_an_edge_waits_out_its_time_and_must_be_armed_again(plant, plc):
    await start(plant, workflow(SAY, on=edge("forMs: 60000, hysteresis: 5")))
    await report(plant, plc, 260)
    await plant.advance(20)
    await report(plant, plc, 261)
    assert (await said(plant))["holding"].endswith("for another 40 s.")
    await plant.advance(40)
    await report(plant, plc, 247, 270)
    assert "until Temp <= 245: it is 270" in (await said(plant))["notRearmed"]
    assert await armed(plant) == [False]
    await report(plant, plc, 245)
    assert await armed(plant) == [True]


async def test_an_edge_whose_event_was_skipped(plant, plc):
    await start(plant, workflow(delay(5), on=f"{ON_IN}, {edge('whenBusy: skip')}"))
    await plant.write("In", 1)
    await report(plant, plc, 260)
    assert "skipped or cut off" in (await said(plant))["rearmed"]


async def test_a_tag_that_is_not_stale_yet_or_was_reported(plant, plc):
    await start(plant, workflow(SAY, on="{kind: tagStale, path: Temp, forMs: 60000}"))
    await report(plant, plc, 1)
    await plant.advance(100)
    assert "fresh" in await said(plant)
    plc.go_offline()
    await plant.advance(0)
    await plant.advance(10)
    assert (await said(plant))["holding"].endswith("another 50 s.")
    await plant.advance(60)
    assert "notRearmed" in await said(plant) and await armed(plant) == [False]


async def test_busy_with_skips_and_a_queue(plant):
    await start(
        plant,
        workflow(SAY, delay(60), on="{kind: tagValue, path: In, threshold: 1}, {kind: tagChange, path: In2}"),
    )
    await plant.write("In", 1, 1, 1)
    await plant.write("In2", 1)
    found = await said(plant)
    assert "is at steps[1] (delay)" in found["busy"] and "1 event waiting" in found["queued"]
    assert "skipped 2 times" in found["skipped"] and "was busy with its run" in found["skipped"]
    counts = (await plant.appliance.why("w"))["counts"]
    assert counts == {"succeeded": 0, "failed": 0, "skipped": 2, "missed": 0, "running": 1}


async def test_finally_is_owed(plant, plc):
    await start(plant, workflow(OPEN, delay(5), on=ON_IN, last=CLOSE))
    await plant.write("In", 1)
    await plant.advance(1)
    plc.go_offline()
    await plant.advance(10)
    assert "the device plc is offline" in (await said(plant))["finallyOwed"]


async def test_disabled_paused_and_a_disabled_trigger(plant):
    off = "{kind: tagChange, path: In2, enabled: false}"
    await start(plant, workflow(SAY, on=f"{ON_IN}, {off}"), "{name: draft, enabled: false}")
    assert "This trigger is disabled" in (await said(plant))["disabled"]
    assert await armed(plant) == [True, False]
    await plant.api("POST", "/workflows/w/pause")
    assert "paused" in await said(plant) and await armed(plant) == [False, False]
    found = await said(plant, "draft")
    assert "plant.yaml:" in found["disabled"] and {"noTrigger", "noSteps"} < found.keys()


async def test_a_stored_workflow_that_no_longer_fits(plant):
    await start(plant)
    await save(plant, workflow(SAY, on=ON_IN))
    await plant.restart("tags: [{path: Other}]")
    assert 'there is no tag "In"' in (await said(plant))["broken"]


@pytest.mark.parametrize("path", ["workflow/w", "trigger/w/0"])
async def test_a_suspended_actor(plant, path):
    await start(plant, workflow(SAY, on=ON_IN))
    await plant.api("POST", f"/actors/{path}/suspend")
    await plant.write("In", 1, 2)
    found = await said(plant)
    assert found["suspended"].startswith("Suspended by") and "It has 2 " in found["queued"]


@pytest.mark.has_bugs
async def test_a_trigger_that_is_restarting(plant):
    await start(plant, workflow(SAY, on=HOT))
    plant.appliance.plant.supervisor.actors["trigger/w/0"].mailbox.tell(("nonsense",))
    assert "internal error" in (await said(plant))["restarted"] and await armed(plant) == [False]


async def test_nobody_sends_the_message_or_not_by_that_name(plant):
    await start(plant, workflow(SAY, on="{kind: messageReceived, name: lot/closed}"))
    assert {"noMessage", "nobodySends"} < (await said(plant)).keys()
    await plant.api("POST", "/messages", {"name": "Lot/Closed"})
    assert '"Lot/Closed" was sent' in (await said(plant))["unheard"]
    await save(plant, workflow(script("messages.send('lot/closed')"), name="sender"))
    found = await said(plant)
    assert found["senders"] == "It is sent by workflow/sender." and "nobodySends" not in found


async def test_nobody_calls_it(plant):
    await start(plant, workflow(SAY, on="{kind: calledByWorkflow}"))
    assert "nobodyCalls" in await said(plant)
    await save(plant, workflow("{kind: runWorkflow, workflow: w}", name="caller"))
    assert "workflow/caller" in (await said(plant))["byRequest"]


@pytest.mark.parametrize(
    ("trigger", "code", "words"),
    [
        ("{kind: manual}", "byRequest", "never fires by itself"),
        ("{kind: shutdown}", "waitingForStop", "crash"),
        ("{kind: machineOffline, device: plc}", "waitingForChange", "plc is online"),
        ("{kind: userLogin, users: ada@example.com}", "waitingForUser", "ada@example.com"),
        ("{kind: runFailed}", "waitingForFailure", "any other"),
        ("{kind: runFailed, of: nobody}", "cannotFire", "nobody"),
        ("{kind: networkEvent, url: 'http://127.0.0.1:9/'}", "waitingForChange", "two checks differ"),
        ("{kind: schedule, intervalMs: 600000}", "nextDue", "(in 10 min)"),
        ("{kind: schedule, type: cron, cron: '0 9 * * *', timeZone: UTC}", "nextDue", "(in 60 min)"),
        ("{kind: schedule}", "downtime", "not made up"),
        ("{kind: startup}", "holding", "just started"),
        ("{kind: tagChange, path: In, while: {path: Flag, threshold: 1}}", "whileFalse", "is false"),
    ],
)
async def test_a_trigger_says_what_it_waits_for(plant, trigger, code, words):
    await start(plant, workflow(SAY, on=trigger))
    assert words in (await said(plant))[code]


async def test_a_startup_trigger_that_was_saved_after_the_start(plant):
    await start(plant)
    await save(plant, workflow(SAY, on="{kind: startup}"))
    assert "Saving or resuming does not" in (await said(plant))["startIsOver"]
    assert await armed(plant) == [False]


@pytest.mark.parametrize(
    ("step", "code", "words"),
    [
        ("{kind: fail, message: jammed}", "failed", "jammed"),
        (f"{{kind: if, condition: '{{{{ value > 5 }}}}', then: [{SAY}]}}", "didNothing", "steps[0] (if)"),
        ("{kind: log, message: '{{ nope }}', onError: continue}", "stepFailed", "nope"),
        ("{kind: write, path: Out, value: 101, onError: continue}", "writeNotApplied", "out of range"),
    ],
)
async def test_a_run_that_had_no_effect(plant, step, code, words):
    await start(plant, workflow(step, on=ON_IN))
    await plant.write("In", 1)
    assert words in (await said(plant))[code]


async def test_triggers_of_one_kind_have_counts_of_their_own(plant):
    on = ", ".join(
        f"{{kind: tagValue, path: {path}, threshold: {n}}}" for path, n in [("In", 1), ("In", 2), ("In2", 1)]
    )
    await start(plant, workflow(SAY, on=on))
    await plant.write("In", 1, 1, 2)
    assert [each["counts"]["succeeded"] for each in (await plant.appliance.why("w"))["triggers"]] == [2, 1, 0]


def with_job(action="{kind: write, path: In, value: 1}", *workflows):
    job = f"{{name: j, schedule: '0 * * * *', action: {action}}}"
    return f"{plant_with(*workflows)}timeZone: UTC\njobs: [{job}]\n"


async def test_a_job_is_due_misses_times_and_is_paused(plant):
    await plant.start(with_job())
    assert "next due at 2027-01-04 09:00:00 (in 60 min)" in (await said(plant, "j"))["nextDue"]
    await plant.restart(down_s=3.5 * 3600)
    missed = (await said(plant, "j"))["missed"]
    assert "3 times" in missed and "The service was not running" in missed
    answer = await plant.appliance.why("j")
    assert (answer["counts"]["missed"], answer["nextDueAt"]) == (3, "2027-01-04T12:00:00.000Z")
    await plant.api("POST", "/cron/jobs/j/pause")
    found = await said(plant, "j")
    assert "paused" in found and "nextDue" not in found


async def test_a_suspended_job_is_overdue(plant):
    await plant.start(with_job())
    await plant.api("POST", "/actors/cron/j/suspend")
    await plant.advance(3700)
    found = await said(plant, "j")
    assert {"suspended", "overdue"} < found.keys() and "nextDue" not in found


async def test_a_job_that_is_still_busy_or_whose_workflow_is_paused(plant):
    await plant.start(with_job("{kind: workflow, workflow: w}", workflow(delay(5000))))
    await plant.advance(7300)
    found = await said(plant, "j")
    assert "busy" in found and "still busy" in found["skipped"]
    await plant.api("POST", "/workflows/w/pause")
    assert 'the workflow "w" is paused' in (await said(plant, "j"))["actionRefused"]


async def test_a_job_whose_write_cannot_work(plant, plc):
    await plant.start(with_job("{kind: write, path: Valv, value: true}"))
    assert 'did you mean "Valve"' in (await said(plant, "j"))["actionRefused"]
    plc.go_offline()
    await plant.restart(with_job("{kind: write, path: Valve, value: true}"))
    assert "deviceOffline" in await said(plant, "j")


async def test_a_value_is_followed_back_to_its_device(plant, plc):
    await start(
        plant,
        workflow("{kind: write, path: In, value: 7}", name="first", on=HOT),
        workflow("{kind: sendMessage, name: go}", name="second", on=ON_IN),
        workflow("{kind: write, path: Out, value: 9}", name="third", on="{kind: messageReceived, name: go}"),
    )
    assert "initial" in await said(plant, "Out")
    await report(plant, plc, 200, 260)
    sentences = (await plant.appliance.why("Out"))["sentences"]
    expected = [
        "It has been 9 since",
        'of the workflow "third"',
        'from the message "go"',
        "when In went from 0 to 7",
        "when Temp went from 200 to 260",
        "from the device plc",
        "can be written by workflow/third",
    ]
    assert [part for part, text in zip(expected, sentences, strict=True) if part not in text] == []
    assert (await said(plant, "Temp"))["source"] == "It was reported by the device plc."
    await report(plant, plc, 200)
    await plant.restart()
    assert (await plant.appliance.why("Out"))["sentences"][1:] == sentences[1:]


async def test_a_value_is_followed_back_to_a_person_even_without_the_record(plant):
    steps = "{kind: if, condition: '{{ go }}', then: [{kind: write, path: Out, value: 9}]}"
    await plant.start(plant_with(workflow(steps)) + "retention: {runs: 1}")
    await run(plant, go=True)
    found = await said(plant, "Out")
    assert found["run"].endswith("on request.") and found["source"] == "That came from the user ada."
    await run(plant, go=False)
    found = await said(plant, "Out")
    assert "no longer kept" in found["run"] and "ada" in found["source"]


async def test_things_are_found_by_id_name_or_kind(plant):
    await plant.start(
        with_job(
            "{kind: write, path: In, value: 1}", workflow(name="j"), workflow(name="Oven hot", more="id: x")
        )
    )
    why = plant.appliance.why
    assert [(await why(name))["kind"] for name in ("oven HOT", "job/j", "In")] == ["workflow", "job", "tag"]
    with pytest.raises(Conflict, match="workflow/j or job/j"):
        await why("j")
    with pytest.raises(NotFound, match='did you mean "Valve"'):
        await why("Valv")


async def test_the_routes(plant):
    text = with_job("{kind: write, path: In, value: 1}", workflow(SAY))
    text = text.replace("handlers: []", "handlers: [{name: h, message: m, script: return 1}]")
    await plant.start(text.replace(TAGS, f"{TAGS}  - {{path: a/why}}\n  - {{path: b/c}}\n"))
    for path, key in [
        ("/workflows/w/why", "w"),
        ("/handlers/h/why", "h"),
        ("/cron/jobs/j/why", "j"),
        ("/modules/io.scadex.cron/jobs/j/why", "j"),
        ("/tags/b/c/why", "b/c"),
        ("/tags/a/why/why", "a/why"),
        ("/why?name=w", "w"),
    ]:
        answer = await plant.api("GET", path)
        assert answer["id"] == key and answer["sentences"]
    assert (await plant.api("GET", "/tags/a/why"))["path"] == "a/why"
    await plant.api("GET", "/workflows/nope/why", status=404)


async def test_an_uncertain_value_comes_with_its_reason(plant):
    await plant.start("tags: [{path: Total, counter: {path: Level}}, {path: Level}]")
    await plant.write("Level", 1, "none")
    assert "It is uncertain: Level is bad or no number" in str(await plant.appliance.why("Total"))
