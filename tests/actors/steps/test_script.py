"""Scripts as the plant runs them. The sandbox has tests of its own."""

import os
import signal

import pytest

from support import eventually
from support.workflows import ON_IN, OPENED, begin, delay, log, run, script, start, workflow
from tagwright.actors.scripting import script_pool
from tagwright.runtime.errors import Refusal

LISTENER = workflow(log("heard {{ n }}"), name="l", on="{kind: messageReceived, name: m}")


async def test_a_script_reads_tags_and_variables_and_leaves_its_log_and_value(plant):
    source = """
        console.log(tag('I' + 'n'), tags['Temp'], tagInfo('Temp').quality, $trigger.kind);
        return await (value + event.parameters.value);
    """
    (plant.folder / "double.js").write_text(source)
    await start(plant, workflow("{kind: script, file: double.js, as: twice}", log("{{ twice }}"), on=ON_IN))
    await plant.write("In", 21)
    [record] = await plant.runs("w")
    assert (record["detail"]["logs"], record["detail"]["value"]) == (["21 null bad tagChange", "42"], 42)


async def test_a_script_that_throws_writes_and_sends_nothing(plant):
    await start(
        plant, workflow(script(r"writeTag('In', 1); messages.send('m', {n: 1});\n tag(path)")), LISTENER
    )
    for path, cause in (("Temp", "bad"), ("Nope", "no tag")):
        error = (await run(plant, path=path))["error"]
        assert cause in error
        assert "line 2" in error
    assert (plant.value("In"), await plant.runs("l")) == (0, [])


@pytest.mark.parametrize("refused", ["writeTag('Nope', 1)", "writeTag('Valve', true)"])
async def test_notes_go_one_by_one_and_a_refusal_abandons_the_rest(plant, plc, refused):
    plc.write_error = Refusal("the device said no")
    notes = (
        f"writeTag('In', 1); messages.send('m', {{n: 1}}); {refused}; writeTag('In', 2); messages.send('m')"
    )
    await start(plant, workflow(script(notes)), LISTENER)
    record = await run(plant)
    assert [write["applied"] for write in record["detail"]["writes"]] == [True, False, False]
    assert (record["outcome"], plant.value("In"), await plant.logs("l")) == ("failed", 1, ["heard 1"])


async def test_requests_and_calls_are_awaited_and_hold_up_no_other_script(plant):
    slow = workflow(
        delay(5), "{kind: reply, value: '{{ n + 1 }}'}", name="slow", on="{kind: messageReceived, name: m}"
    )
    asking = "return await workflows.run('slow', {n: await messages.sendRequest('m', {n: 1})})"
    await start(plant, workflow(script(asking)), slow, workflow(script("return 7"), name="quick"))
    running = await begin(plant)
    assert (await run(plant, "quick"))["durationMs"] == 0
    await plant.advance(10)
    assert (await running)["detail"]["value"] == 3


async def test_a_script_that_is_cancelled_or_waits_too_long_writes_nothing(plant, plc):
    source = "writeTag('Valve', true); await workflows.run('slow', {ms})"
    await start(plant, workflow(script(source)), workflow("{kind: delay, ms: '{{ ms }}'}", name="slow"))
    assert "30 s" in (await run(plant, ms=40_000))["error"]
    running = await begin(plant, ms=1000)
    await plant.api("POST", f"/runs/{(await plant.runs('w'))[-1]['id']}/cancel")
    await plant.advance(5)
    assert ((await running)["error"], plc.writes) == ("cancelled by admin", [])
    assert await plant.outcomes("slow") == ["failed", "failed"]
    await run(plant, ms=1)
    assert plc.writes == [OPENED]


async def test_a_script_sees_nothing_outside_and_nothing_of_an_earlier_run(plant):
    outside = "[typeof require, typeof fetch, typeof process, typeof std, typeof os, typeof left]"
    source = f"const seen = {outside}; try {{ globalThis.left = 1 }} catch {{}} return seen"
    await start(plant, workflow(script(source)))
    for _ in range(2):
        assert set((await run(plant))["detail"]["value"]) == {"undefined"}


async def test_each_runaway_script_fails_one_run_while_other_workflows_go_on(plant):
    runaways = {
        "loop": ("for (;;) {}", "5 s of processing"),
        "bomb": ("const a = []; for (;;) a.push(new Array(1e6).fill(1))", "memory"),
        "deep": ("const f = () => f() + 1; f()", "stack"),
        "noisy": ("for (let i = 0; i < 1e4; i++) console.log('x'.repeat(1e3)); throw Error('loud')", "loud"),
        "never": ("await new Promise(() => {})", "promise"),
    }
    await start(
        plant,
        *(workflow(script(source), name=name) for name, (source, _) in runaways.items()),
        workflow(script("writeTag('Out', value)"), on=ON_IN),
        real_time=True,
    )
    running = {name: await begin(plant, name) for name in runaways}
    await plant.write("In", 5)
    await eventually(lambda: plant.value("Out") == 5)
    assert not running["loop"].done()
    for name, (_, cause) in runaways.items():
        record = await running[name]
        assert cause in record["error"]
        assert len("".join(record["detail"]["logs"])) < 20_000


async def test_a_killed_worker_fails_its_run_and_the_next_one_works(plant):
    await start(plant, workflow(script("while (spin) { tag('In') } return 1")), real_time=True)
    await run(plant, spin=False)
    running = await begin(plant, spin=True)
    workers = script_pool(plant.appliance.plant).workers
    [worker] = await eventually(lambda: [each for each in workers if each.is_slow])
    os.kill(worker.pid, signal.SIGKILL)
    assert "worker" in (await running)["error"]
    assert (await run(plant, spin=False))["detail"]["value"] == 1
