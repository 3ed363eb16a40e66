import pytest
import yaml

from support.workflows import CLOSE, ON_IN, OPEN, delay, log, run, script, start, workflow

EVERYTHING = workflow(
    OPEN,
    "{kind: write, path: In, value: '{{ lot }}'}",
    delay(3600),
    "{kind: waitFor, path: In2, threshold: 1}",
    "{kind: aggregate, count: 2, window: tumbling, value: 1}",
    "{kind: sendMessage, name: m, payload: {lot: \"{{ tag('In') }}\"}}",
    "{kind: sendMessage, name: ask, wait: true, as: said}",
    "{kind: http, url: 'http://127.0.0.1:9/', as: page}",
    "{kind: runWorkflow, workflow: l, as: got}",
    script("writeTag('Out', await messages.sendRequest('ask'))"),
    log("{{ said }} {{ page.body }} {{ got }}"),
    last=CLOSE,
    more="failureTag: Flag",
)
LISTENER = workflow(name="l", on=f"{ON_IN}, {{kind: messageReceived, name: m}}, {{kind: runFailed}}")
ANSWERS = {"ask": 1, "page": {"body": 2}, "l": 3}


async def trial(plant, definition, **options):
    return await plant.api("POST", "/workflows/test", {"workflow": definition, **options})


@pytest.mark.parametrize("definition", ["w", yaml.safe_load(EVERYTHING)], ids=["saved", "not saved"])
async def test_a_trial_lists_what_it_would_do_and_does_none_of_it(plant, plc, definition):
    await start(plant, EVERYTHING, LISTENER)
    record = await trial(plant, definition, parameters={"lot": 7}, answers=ANSWERS)
    detail = record["detail"]
    assert (record["trial"], record["error"], detail["logs"]) == (True, None, ["1 2 3"])
    assert [(each["path"], each["value"], each["applied"]) for each in detail["writes"]] == [
        ("Valve", True, False),
        ("In", 7, False),
        ("Out", 1, False),
        ("Valve", False, False),
    ]
    assert detail["messages"] == [{"name": "m", "payload": {"lot": 7}, "recipients": 0}]
    assert len(detail["requests"]) == 4

    assert 'answers["said"]' in (await trial(plant, definition, parameters={"lot": 7}))["error"]
    assert (plc.writes, plant.value("In"), plant.value("Flag")) == ([], 0, False)
    assert (await plant.runs("w"), await plant.runs("l")) == ([], [])


async def test_a_trial_leaves_windows_alone(plant):
    await start(plant, workflow("{kind: aggregate, count: 5, value: 1, as: w}", log("{{ w.count }}")))
    await trial(plant, "w")
    assert (await run(plant))["detail"]["logs"] == ["1"]


async def test_a_trial_checks_writes_as_a_run_does(plant):
    await start(plant, workflow("{kind: write, values: {In: 1, Out: 101}}"))
    tried, real = await trial(plant, "w"), await run(plant)
    assert (tried["error"], tried["detail"]["writes"]) == (real["error"], real["detail"]["writes"])


async def test_a_bare_definition_can_be_tried_through_one_trigger(plant):
    await start(plant)
    definition = yaml.safe_load(workflow(log("{{ path }}"), on=f"{ON_IN}, {{kind: tagChange, path: In2}}"))
    record = await plant.api("POST", "/workflows/test", definition | {"trigger": 1})
    assert record["detail"]["logs"] == ["In2"]
    await plant.api("POST", "/workflows/test", definition | {"trigger": 2}, status=400)
