"""Which steps an event, Run now or a call goes through, and what the record says."""

import pytest

from support.workflows import ON_IN, OPEN, begin, delay, endings, log, run, script, start, workflow

SEVERAL = workflow(
    log("shared {{ value }}"),
    on=f"""
        {{kind: tagChange, path: In2, label: own, steps: [{log("{{ trigger.label }} {{ value }}")}]}},
        {ON_IN}, {{kind: tagChange, path: Out}}, {{kind: manual, enabled: false, steps: [{log("off")}]}}""",
)


def call(name, more=""):
    return f"{{kind: runWorkflow, workflow: {name}, {more}}}"


def write(path, value="'{{ value }}'"):
    return f"{{kind: write, path: {path}, value: {value}}}"


async def test_an_event_starts_its_own_chain_alone_and_run_now_all_of_them(plant):
    await start(plant, SEVERAL, workflow(call("w", "parameters: {value: 9}"), name="caller"))
    await plant.write("In", 1)
    await plant.write("In2", 2)
    await run(plant)
    await run(plant, "caller")
    await run(plant, trigger=2)
    assert [(each["trigger"], each["detail"]["logs"]) for each in await plant.runs("w")] == [
        ("tagChange", ["shared 1"]),
        ("tagChange", ["own 2"]),
        ("manual", ["own 2", "shared 1"]),
        ("manual", ["own 9", "shared 9"]),
        ("tagChange", ["shared 0"]),
    ]


async def test_the_shape_of_a_record(plant):
    await start(plant, workflow(delay(1.5), OPEN, log("open"), "{kind: reply, value: '{{ lot }}'}"))
    running = await begin(plant, lot=7)
    [opened] = await plant.runs("w")
    assert (opened["outcome"], opened["finishedAt"], opened["durationMs"]) == ("running", None, None)
    await plant.advance(2)
    kinds = ("delay", "write", "log", "reply")
    expected = {
        "id": opened["id"],
        "workflow": "w",
        "trigger": "manual",
        "requestedBy": "ada",
        "scheduledFor": None,
        "startedAt": "2027-01-04T08:00:00.000Z",
        "finishedAt": "2027-01-04T08:00:01.500Z",
        "durationMs": 1500,
        "outcome": "succeeded",
        "error": None,
        "detail": {
            "logs": ["open"],
            "value": 7,
            "writes": [{"path": "Valve", "value": True, "applied": True, "error": None}],
            "input": {"lot": 7},
            "cause": [{"kind": "user", "name": "ada"}],
            "steps": [{"step": f"steps[{at}]", "kind": kind} for at, kind in enumerate(kinds)],
        },
    }
    assert await running == expected
    await plant.restart(crash=True)
    assert await plant.runs("w") == [expected]


async def test_a_chatty_workflow_pushes_out_only_its_own_records(plant):
    await plant.start("""
        retention: {runs: 5, days: 1}
        tags: [{path: In, type: int}]
        workflows:
          - {name: chatty, triggers: [{kind: tagChange, path: In}]}
          - {name: quiet, triggers: [{kind: tagValue, path: In}]}
    """)
    await plant.write("In", *range(20))
    assert [each["detail"]["input"]["value"] for each in await plant.runs("chatty")] == [15, 16, 17, 18, 19]
    assert await plant.outcomes("quiet") == ["succeeded"]
    plant.clock.step_wall(86_401)
    assert await plant.runs("quiet") == []


async def test_a_call_gives_the_reply_or_the_failure_and_queues_if_the_callee_is_busy(plant):
    callee = workflow(delay(1), "{kind: reply, value: '{{ 6 // n }}'}", name="Share out")
    caller = workflow(call("Share out", "parameters: {n: '{{ n }}'}, as: got"), log("{{ got }}"))
    await start(plant, caller, callee)
    await begin(plant, "share-out", n=1)
    record = await run(plant, n=2)
    assert (record["detail"]["logs"], record["durationMs"]) == (["3"], 2000)
    assert (await run(plant, n=0))["error"].startswith('the workflow "Share out" failed: ')
    await plant.api("POST", "/workflows/share-out/pause")
    assert (await run(plant, n=1))["error"] == 'the workflow "Share out" is paused'


async def test_a_call_that_does_not_wait_outlives_its_caller(plant):
    await start(plant, workflow(call("slow", "wait: false")), workflow(delay(5), name="slow"))
    record = await run(plant)
    await plant.advance(5)
    [callee] = await plant.runs("slow")
    assert (record["durationMs"], callee["outcome"]) == (0, "succeeded")
    assert callee["detail"]["cause"][0] == {"kind": "workflow", "name": "w", "runId": record["id"]}


async def test_a_call_is_not_retried_if_a_write_of_the_callee_has_an_unknown_outcome(plant, plc):
    plc.write_takes_s = 0.5
    callee = workflow(OPEN.replace("}", ", timeoutMs: 100}"), name="open")
    await start(plant, workflow(call("open", "retry: {times: 3}")), callee)
    assert "unknown" in (await run(plant))["error"]
    assert len(plc.writes) == 1


ASKS = {
    "call": call,
    "call and go on": lambda name: call(name, "wait: false"),
    "request": lambda name: f"{{kind: sendMessage, name: {name}, wait: true}}",
    "script call": lambda name: script(f"await workflows.run('{name}')"),
    "script request": lambda name: script(f"await messages.sendRequest('{name}')"),
}


def asking(name, *steps):
    return workflow(*steps, name=name, on=f"{{kind: messageReceived, name: {name}}}")


@pytest.mark.parametrize("ask", ASKS.values(), ids=ASKS)
async def test_workflows_that_ask_each_other_or_themselves_fail_at_once(plant, ask):
    await start(plant, asking("a", ask("b")), asking("b", ask("a")), asking("c", ask("c")))
    await begin(plant, "a")
    await begin(plant, "c")
    [b], [c] = await endings(plant, "b"), await endings(plant, "c")
    assert "loop in the call chain: a -> b -> a" in b
    assert "loop in the call chain: c -> c" in c
    assert len(set(await plant.outcomes("a")) - {"running"}) == 1


@pytest.mark.parametrize("ask", [ASKS["call"], ASKS["request"]])
async def test_workflows_that_started_apart_and_then_ask_each_other_do_not_hang(plant, ask):
    queueing = "{kind: messageReceived, name: %s, whenBusy: queue}"
    await start(
        plant,
        workflow(delay(1), ask("b"), name="a", on=queueing % "a"),
        workflow(delay(2), ask("a"), name="b", on=queueing % "b"),
    )
    runs = [await begin(plant, "a"), await begin(plant, "b")]
    await plant.advance(4)
    assert ["loop" in (await each)["error"] for each in runs] == [True, True]


async def test_one_that_has_answered_may_call_back(plant):
    answer_first = asking("b", delay(1), "{kind: reply}", call("a", "parameters: {back: true}"))
    unless_back = f"{{kind: if, condition: not back, then: [{ASKS['request']('b')}]}}"
    await start(plant, asking("a", unless_back), answer_first)
    await run(plant, "a", back=False)
    assert (await endings(plant, "a"), await endings(plant, "b")) == (["succeeded"] * 2, ["succeeded"])


async def test_a_loop_of_writes_is_stopped_at_32_runs_and_named(plant):
    await start(
        plant,
        workflow(write("In2"), name="a", on=ON_IN),
        workflow(write("In"), name="b", on="{kind: tagChange, path: In2}"),
        workflow(log("{{ error }}"), name="told", on="{kind: runFailed}"),
    )
    await plant.write("In", 1)
    named = "stopped after 32 runs that started each other, in the loop a -> b -> a"
    assert await endings(plant, "a") == ["succeeded"] * 16 + [named]
    assert await endings(plant, "b") == ["succeeded"] * 16
    assert await plant.logs("told") == [named]


async def test_a_failure_tag_on_a_device_hears_of_a_run_that_a_stop_cancelled(plant, plc):
    plc.set("Valve", False)
    await start(plant, workflow(delay(9), on=ON_IN, more="failureTag: Valve"))
    await plant.write("In", 1)
    plc.go_offline()
    await plant.restart()
    plc.go_online()
    await plant.advance(10)
    await plant.restart()
    assert plc.writes == [("Valve", True)]


async def test_the_failure_tag_follows_the_last_finished_run(plant):
    await start(
        plant,
        workflow(
            delay(1), write("Out"), on="{kind: tagValue, path: In, operator: '>'}", more="failureTag: Flag"
        ),
        workflow(log("{{ value }}"), name="seen", on="{kind: tagChange, path: Flag}"),
    )
    for value in (1, 101, 101, 1, 1):
        await plant.write("In", value, value)
        await plant.advance(1)
    await plant.write("In", 1)
    await plant.restart(crash=True)
    assert await plant.logs("seen") == ["true", "false", "true"]
