"""Requests, workflow calls, turns and the limit on a script's whole time."""

import asyncio

import pytest

from support import eventually
from tagwright.runtime.errors import Refusal
from tagwright.runtime.virtual_clock import VirtualClock


async def test_calls_happen_at_once_and_a_waiting_script_holds_up_no_other(sandbox):
    waiting = sandbox.run(
        "writeTag('A', 1); return Promise.all([messages.sendRequest('ask', {n: 1}, {timeoutMs: 5}),"
        "workflows.run('mix', {kg: 2})])",
        turn="cron",
    )
    request, workflow = await eventually(lambda: sandbox.calls)
    assert request.made == ("request", "ask", {"n": 1}, {"timeoutMs": 5})
    assert workflow.made == ("workflow", "mix", {"kg": 2})
    assert await sandbox.value("return 1", turn="cron") == 1
    workflow.answer.set_result("second")
    request.answer.set_result({"first": True})
    assert await waiting == (None, ({"first": True}, "second"), (), (("write", "A", 1),))


async def test_a_refusal_rejects_the_promise(sandbox):
    caught = sandbox.run("try { await workflows.run('w') } catch (e) { return e.message }")
    uncaught = sandbox.run("console.log('a');\nawait workflows.run('w')")
    for call in await eventually(lambda: len(sandbox.calls) == 2 and sandbox.calls):
        call.answer.set_exception(Refusal("Nobody listens"))
    assert (await caught).value == "Nobody listens"
    assert await uncaught == ("Nobody listens (line 2)", None, ("a",), ())


async def test_a_call_that_is_not_awaited_begins_and_is_cancelled(sandbox):
    outcome = await sandbox.run("workflows.run('mix')")
    assert outcome.logs == ('Warning: the script ended without awaiting the workflow "mix"',)
    await eventually(lambda: sandbox.calls and sandbox.calls[0].answer.cancelled())


async def test_cancelling_a_waiting_script_cancels_its_calls(sandbox):
    waiting = sandbox.run("await workflows.run('mix')")
    (call,) = await eventually(lambda: sandbox.calls)
    waiting.job.cancel()
    await eventually(call.answer.cancelled)
    assert await sandbox.value("return 1") == 1
    assert not waiting.done()


async def test_many_waiting_scripts_each_get_their_own_answers(sandbox):
    source = (
        "let sum = 0; for (let i = 0; i < 3; i++) sum += await messages.sendRequest('echo', n); return sum"
    )
    outcomes = await asyncio.gather(*[sandbox.run(source, {"n": n}) for n in range(500)])
    assert [outcome.value for outcome in outcomes] == [3 * n for n in range(500)]
    assert len(sandbox.calls) == 1500


async def test_a_promise_that_never_settles_fails_at_once(sandbox):
    assert "nothing can settle" in await sandbox.error("writeTag('A', 1); await new Promise(() => {})")


async def test_all_waits_together_may_take_30_s_on_the_clock(make_sandbox):
    clock = VirtualClock()
    sandbox = make_sandbox(clock)
    waiting = sandbox.run("console.log('a'); await workflows.run('one'); await workflows.run('two')")
    await clock.advance(20)
    sandbox.calls[0].answer.set_result(None)
    await clock.advance(9.9)
    assert not waiting.done()
    await clock.advance(0.1)
    assert waiting.result() == ("The script did not end within its limit of 30 s", None, ("a",), ())
    assert sandbox.calls[1].answer.cancelled()


async def test_virtual_time_stands_still_while_a_script_is_processed(make_sandbox):
    clock = VirtualClock()
    sandbox = make_sandbox(clock)
    ended_at = []
    running = sandbox.run("for (let i = 0; i < 3e6; i++); await messages.sendRequest('echo')")
    running.add_done_callback(lambda _: ended_at.append(clock.monotonic()))
    await clock.advance(60)
    assert ended_at == [0] and running.result().error is None


async def test_scripts_with_one_turn_go_one_at_a_time_and_waiting_costs_nothing(make_sandbox):
    sandbox = make_sandbox(processing_s=0.6, total_s=0.6)
    ended = []
    runs = [sandbox.run("for (;;);", turn="cron") for _ in range(2)]
    runs += [sandbox.run("return 1", turn="cron"), sandbox.run("return 2")]
    for number, run in enumerate(runs):
        run.add_done_callback(lambda _, number=number: ended.append(number))
    assert [outcome.value for outcome in await asyncio.gather(*runs)] == [None, None, 1, 2]
    assert [number for number in ended if number != 3] == [0, 1, 2]


async def test_a_script_sees_the_writes_of_the_turn_before(sandbox):
    sandbox.set("Count", 0)
    runs = [sandbox.run("writeTag('Count', tag('Count') + 1)", turn="cron") for _ in range(20)]
    for run in runs:
        run.add_done_callback(lambda run: sandbox.set(*run.result().notes[0][1:]))
    await asyncio.gather(*runs)
    assert sandbox.tags["Count"][0] == 20


async def test_a_cancelled_script_gives_up_its_turn(sandbox):
    spinning, queued, last = [sandbox.run(source, turn="cron") for source in ("for (;;);", "", "return 1")]
    await eventually(lambda: any(worker.is_slow for worker in sandbox.pool.workers))
    queued.job.cancel()
    spinning.job.cancel()
    assert (await last).value == 1
    assert not spinning.done() and not queued.done()


@pytest.mark.parametrize(
    "source",
    [
        "async function main() { writeTag('A', 1); throw new Error('jam') }\nmain()",
        "[1, 2].forEach(async (n) => { writeTag('A', n); await null; throw new Error('jam') })",
        "writeTag('A', 1); Promise.reject(new Error('jam')); await messages.sendRequest('echo')",
        "writeTag('A', 1); Promise.resolve().then(() => { throw new Error('jam') }); return 1",
    ],
)
async def test_an_error_that_nobody_awaits_fails_the_script_and_no_other(sandbox, source):
    error, value = await asyncio.gather(sandbox.error(source), sandbox.value("return 1"))
    assert ("jam" in error, "line 1" in error, value) == (True, True, 1)


async def test_a_rejection_may_be_caught_later(sandbox):
    source = """const early = Promise.reject(new Error('jam'));
        await messages.sendRequest('echo');
        try { await early } catch (error) { return error.message }"""
    assert await sandbox.value(source) == "jam"
