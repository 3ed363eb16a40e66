"""The steps that only decide what comes next, and what all steps share."""

import pytest

from support.workflows import OPEN, OPENED, begin, delay, log, run, script, start, workflow
from tagwright.actors import Invalid
from tagwright.runtime.errors import OutcomeUnknown, Refusal

A, B, C = log("a"), log("b"), log("c")
BAD = "{kind: write, path: Out, value: 101}"
TOO_HIGH = "101 is out of range: the max of Out is 100"


def each(items, *steps, more=""):
    return f"{{kind: forEach, items: {items}, steps: [{', '.join(steps)}], {more}}}"


def when(condition, *steps, more=""):
    return f'{{kind: if, condition: "{condition}", then: [{", ".join(steps)}], {more}}}'


def side_by_side(*branches, more=""):
    return f"{{kind: parallel, branches: [{', '.join(f'[{steps}]' for steps in branches)}], {more}}}"


def switch(value, more=""):
    cases = f'{{when: "{value} > 1", steps: [{delay(1)}, {A}]}}, {{when: "{value} > 2", steps: [{B}]}}'
    return f"{{kind: switch, cases: [{cases}], default: [{C}], {more}}}"


def setting(variables):
    return f"{{kind: set, variables: {{{variables}}}}}"


@pytest.mark.parametrize(
    ("steps", "logs", "error"),
    [
        ([setting('x: 2, y: "{{ x * 2 }}"'), log("{{ y + 1 }}")], "5", None),
        ([A, "{kind: stop}", B], "a", None),
        ([delay(1), each([1, 2], A, "{kind: stop}"), B], "a", None),
        ([A, '{kind: fail, message: "lot {{ 1 + 1 }}"}', B], "a", "lot 2"),
        ([when("1 < 2", A, more=f"else: [{B}]"), C], "a c", None),
        ([when("1 > 2", A, more=f"else: [{delay(1)}, {B}]"), C], "b c", None),
        ([switch(3)], "a", None),
        ([switch(3, "match: all")], "a b", None),
        ([switch(0, "match: all")], "c", None),
        ([each("[x, y]", delay(1), log("{{ index }}{{ item }}")), C], "0x 1y c", None),
        ([each([1, 2], each([7], A), log("{{ item }}{{ index }}"))], "a 10 a 21", None),
        ([each([1], log("{{ lot }}"), more="as: lot"), log("{{ lot is defined }}")], "1 false", None),
        ([each([], A), B], "b", None),
        ([each(5, A)], "", "forEach needs a list, not 5"),
        ([side_by_side(f"{delay(2)}, {A}", f"{delay(1)}, {B}"), C], "b a c", None),
        ([side_by_side(f"{delay(1)}, {setting('x: 1')}", setting("y: 2")), log("{{ x + y }}")], "3", None),
        ([side_by_side(f"{delay(2)}, {A}", f"{delay(1)}, {BAD}"), C], "", TOO_HIGH),
        ([side_by_side(f"{delay(2)}, {A}", BAD, B)], "", TOO_HIGH),
        ([side_by_side(f"{delay(2)}, {A}", more="timeoutMs: 500")], "", "the step timed out after 500 ms"),
        ([log("{{ nobody }}")], "", '"nobody"'),
        (['{kind: delay, ms: "{{ -1 }}"}'], "", "a delay is a number of milliseconds"),
        (["{kind: waitFor, path: In, threshold: 0, as: seen}", log("{{ seen }}")], "0", None),
        (["{kind: waitFor, path: In, threshold: 1, timeoutMs: 50}", A], "", "50 ms of waiting for In = 1"),
        # `onError` of a step that has steps is about that step as a whole.
        ([when("true", BAD, A, more="onError: continue"), B], "b", None),
        ([each([101, 1], BAD.replace("101", '"{{ item }}"'), A, more="onError: continue")], "a", None),
    ],
)
async def test_steps(plant, steps, logs, error):
    await start(plant, workflow(*steps))
    record = await run(plant)
    await plant.advance(10)
    assert await plant.logs("w") == logs.split()
    assert record["outcome"] == ("failed" if error else "succeeded"), record["error"]
    assert not error or error in record["error"]


@pytest.mark.parametrize("waits", [[], [delay(1)]])
@pytest.mark.parametrize(
    ("of_workflow", "of_trigger", "of_step", "goes_on"),
    [
        ("stop", "null", "null", False),
        ("continue", "null", "null", True),
        ("continue", "stop", "null", False),
        ("stop", "continue", "null", True),
        ("stop", "stop", "continue", True),
        ("continue", "continue", "stop", False),
    ],
)
async def test_on_error_is_the_steps_else_the_triggers_else_the_workflows(
    plant, of_workflow, of_trigger, of_step, goes_on, waits
):
    nested = when("true", *waits, BAD.replace("}", f", onError: {of_step}}}"), A)
    trigger = f"{{kind: manual, onError: {of_trigger}}}"
    await start(plant, workflow(nested, B, on=trigger, more=f"onError: {of_workflow}"))
    record = await run(plant)
    assert (record["detail"]["logs"], record["error"]) == ((["a", "b"], None) if goes_on else ([], TOO_HIGH))
    assert TOO_HIGH in [step.get("error") for step in record["detail"]["steps"]]


async def test_fail_ends_even_a_run_that_continues_after_errors(plant):
    await start(plant, workflow("{kind: fail, message: no}", A, more="onError: continue"))
    assert (await run(plant))["error"] == "no"


async def test_wait_for_sees_a_pulse_that_its_own_run_set_off(plant):
    pulse = ("{kind: write, path: In2, value: 7}", "{kind: write, path: In2, value: 0}")
    wait = "{kind: waitFor, path: In2, operator: '>', timeoutMs: 50, as: seen}"
    await start(
        plant,
        workflow("{kind: write, path: In, value: 1}", wait, log("{{ seen }}")),
        workflow(*pulse, name="pulse", on="{kind: tagChange, path: In}"),
    )
    assert (await run(plant))["detail"]["logs"] == ["7"]
    assert not plant.appliance.plant.tags["In2"].updates.receivers


async def test_a_long_list_has_a_bounded_record(plant):
    await start(plant, workflow(each('"{{ range(5000) }}"', "{kind: write, path: In, value: '{{ item }}'}")))
    record = await run(plant)
    assert (record["outcome"], plant.value("In")) == ("succeeded", 4999)
    assert len(record["detail"]["writes"]) < 2010


@pytest.mark.parametrize(
    ("error", "tries"), [(Refusal("the device said no"), 3), (OutcomeUnknown("no answer"), 1)]
)
async def test_retry_repeats_a_write_only_if_it_is_known_to_have_failed(plant, plc, error, tries):
    plc.write_error = error
    await start(plant, workflow(OPEN.replace("}", ", retry: {times: 2, delayMs: 100}}")))
    record = await run(plant)
    assert plc.writes == [OPENED] * tries
    assert (record["outcome"], record["durationMs"]) == ("failed", (tries - 1) * 100)


async def test_retry_ends_with_the_first_success(plant, plc):
    plc.go_offline()
    await start(plant, workflow(OPEN.replace("}", ", retry: {times: 20}}"), A))
    running = await begin(plant)
    plc.go_online()
    await plant.advance(30)
    assert ((await running)["outcome"], plc.writes) == ("succeeded", [OPENED])


async def test_a_write_that_timed_out_is_unknown_and_not_retried(plant, plc):
    plc.write_takes_s = 0.5
    await start(plant, workflow(OPEN.replace("}", ", timeoutMs: 100, retry: {times: 2}}")))
    record = await run(plant)
    await plant.advance(10)
    assert "unknown" in record["error"]
    assert (plc.writes, record["detail"]["writes"][0]["applied"]) == ([OPENED], False)


async def test_values_are_all_checked_before_any_is_sent_and_then_go_in_order(plant, plc):
    step = "{kind: write, values: {In: 1, Valve: true, Out: '{{ out }}'}}"
    await start(plant, workflow(step, log("{{ tag('Valve') }} {{ tag('Out') }}")))
    assert (await run(plant, out=101))["error"] == TOO_HIGH
    assert (plc.writes, plant.value("In")) == ([], 0)

    detail = (await run(plant, out=5))["detail"]
    assert [(each["path"], each["applied"]) for each in detail["writes"]] == [
        ("In", True),
        ("Valve", True),
        ("Out", True),
    ]
    assert detail["logs"] == ["true 5"]


async def test_values_stay_data(plant):
    await start(plant, workflow("{kind: write, path: Any, value: {said: '{{ text }}'}}", log("{{ text }}")))
    assert (await run(plant, text="{{ 1 + 1 }}"))["detail"]["logs"] == ["{{ 1 + 1 }}"]
    assert plant.value("Any") == {"said": "{{ 1 + 1 }}"}


async def test_no_parameter_hides_a_built_in_name(plant):
    seen = "{{ tag('In') }} {{ quality('In') }} {{ trigger.kind }} {{ fromPeer is defined }} {{ kind }}"
    await start(plant, workflow(log(seen), script("console.log(typeof writeTag, typeof tag, $trigger.kind)")))
    forged = dict.fromkeys(("tag", "quality", "writeTag", "fromPeer", "$trigger", "kind"), "x")
    record = await plant.api("POST", "/workflows/w/run", {"parameters": forged | {"trigger": "x"}})
    assert record["detail"]["logs"] == ["0 good manual false x", "function function manual"]


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (log("{{ 1 + }}"), "the expression cannot be read"),
        (log("{{ tag('Nope') }}"), 'there is no tag "Nope"'),
        (setting("tag: 1"), "is a built-in name"),
        ("{kind: write, path: Temp, value: 1}", "not writable"),
        ("{kind: write, path: In}", "this is required"),
        ("{kind: delay, ms: soon}", "a delay is a number"),
        ("{kind: runWorkflow, workflow: nope}", 'there is no workflow "nope"'),
        ("{kind: aggregate}", "either ms or count"),
        ("{kind: http, url: 'ftp://127.0.0.1'}", "a URL begins with"),
        ("{kind: script, file: nope.js}", "cannot be read"),
    ],
)
async def test_a_step_that_cannot_work_is_refused_at_load(plant, step, problem):
    with pytest.raises(Invalid, match=problem):
        await start(plant, workflow(step))


async def test_a_write_to_a_device_is_in_the_open_record_from_the_moment_it_is_sent(plant, plc):
    plc.write_takes_s = 1
    await plant.start("""
        devices: [{name: plc, kind: standIn}]
        tags: [{path: Go, type: int}, {path: Valve, device: plc, address: v, type: bool, writable: true}]
        workflows:
          - name: w
            triggers: [{kind: tagChange, path: Go}]
            steps: [{kind: write, path: Valve, value: true}]
    """)
    await plant.appliance.write("Go", 1)
    [record] = plant.appliance.plant.runs.open_records()  # as a commit would find it now
    assert "the outcome is unknown" in str(record)
