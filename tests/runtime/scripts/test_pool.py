"""A bad script fails alone, and workers come and go as they should."""

import asyncio
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from support import eventually
from tagwright.runtime.messages import FrozenMap, pack
from tagwright.runtime.scripts import batch, crew
from tagwright.runtime.scripts.process import WorkerProcess
from tagwright.runtime.scripts.script import Script

SPIN = "for (;;);"
# Its result shows whether it went on from where it was.
WAITER = """
const seen = [tag('Level'), Math.random(), Date.now()];
console.log('before');
writeTag('A', 1);
const echoed = await messages.sendRequest('echo', seen);
const answer = await workflows.run('slow');
console.log('after');
return [`${seen}` === `${echoed}`, seen[0], tag('Level'), answer];
"""


def slow_workers(sandbox):
    return [worker for worker in sandbox.pool.workers if worker.is_slow]


async def start_waiter(sandbox, source=WAITER):
    sandbox.set("Level", 1)
    waiting = sandbox.run(source)
    await eventually(lambda: len(sandbox.calls) == 2)
    sandbox.set("Level", 2)
    return waiting


async def assert_goes_on(sandbox, waiting):
    sandbox.calls[1].answer.set_result("done")
    assert await waiting == (None, (True, 1, 2, "done"), ("before", "after"), (("write", "A", 1),))
    assert len(sandbox.calls) == 2


async def test_workers_start_when_needed_and_end_with_the_pool(sandbox):
    assert not sandbox.pool.workers
    waiting = await start_waiter(sandbox)
    running = [sandbox.run(SPIN, turn="cron"), sandbox.run("", turn="cron")]
    (worker,) = await eventually(lambda: slow_workers(sandbox))
    await sandbox.pool.close()
    assert not psutil.pid_exists(worker.pid)
    for run in [waiting, *running, sandbox.run("")]:
        assert "stopping" in (await run).error


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (SPIN, "0.5 s of processing"),
        ("for (;;) try { for (;;) tags.Level } catch {}", "0.5 s of processing"),
        ("const again = () => { Promise.resolve().then(again) }; again()", "0.5 s of processing"),
        ("/(a+)+$/.test('a'.repeat(60) + 'b')", "0.5 s of processing"),
        ("const a = []; for (;;) a.push('x'.repeat(1e5) + a.length)", "8 MiB of memory"),
        ("let a; for (;;) a = {a}", "8 MiB of memory"),
        ("await 0; let a; for (;;) a = {a}", "8 MiB of memory"),
        ("await (async () => { await 0; const a = []; for (;;) a.push({a: [1]}) })()", "8 MiB of memory"),
        ("new ArrayBuffer(1e9)", "8 MiB of memory"),
        ("const f = () => f(); f()", "recurses too deeply"),
        ("JSON.parse('['.repeat(1e6))", "recurses too deeply"),
    ],
)
async def test_a_bad_script_fails_alone_and_keeps_its_log(make_sandbox, source, words):
    sandbox = make_sandbox(processing_s=0.5 if "processing" in words else 30, memory_bytes=8 << 20)
    waiting = await start_waiter(sandbox)
    before, bad, after = [sandbox.run(s) for s in ("return 1", f"console.log('é'); {source}", "return 2")]
    outcome = await bad
    assert words in outcome.error and outcome.logs == ("é",)
    assert [(await before).value, (await after).value] == [1, 2]
    await assert_goes_on(sandbox, waiting)


async def test_others_do_not_wait_for_a_script_that_spins(make_sandbox):
    sandbox = make_sandbox(processing_s=100, total_s=100)
    waiting = await start_waiter(sandbox)
    runs = [sandbox.run(SPIN if n == 150 else f"return {n}") for n in range(400)]
    spinning = runs.pop(150)
    assert [outcome.value for outcome in await asyncio.gather(*runs)] == [n for n in range(400) if n != 150]
    await assert_goes_on(sandbox, waiting)
    assert not spinning.done()


async def test_spinning_scripts_never_get_all_the_workers(make_sandbox):
    sandbox = make_sandbox(processing_s=100, total_s=100)
    script = Script(SPIN)
    spinning = [sandbox.run(script) for _ in range(200)]
    assert await sandbox.value("return 1") == 1
    assert len(sandbox.pool.workers) <= crew.MAX_WORKERS
    assert not any(run.done() for run in spinning)


async def test_more_slow_scripts_than_workers_all_end_and_call_once(sandbox):
    source = Script(
        "await messages.sendRequest('echo', n); const end = Date.now() + 400; while (Date.now() < end);"
    )
    outcomes = await asyncio.gather(*[sandbox.run(source, {"n": n}) for n in range(7)])
    assert [outcome.error for outcome in outcomes] == [None] * 7
    assert sorted(call.made[2] for call in sandbox.calls) == list(range(7))


async def test_processing_adds_up_across_waits(make_sandbox):
    sandbox = make_sandbox(processing_s=0.2)
    source = "for (;;) { for (let i = 0; i < 2e5; i++); await messages.sendRequest('echo') }"
    assert "0.2 s of processing" in await sandbox.error(source)


async def test_cancelling_a_spinning_script_ends_its_worker(make_sandbox):
    sandbox = make_sandbox(processing_s=100, total_s=100)
    spinning = sandbox.run(SPIN)
    (worker,) = await eventually(lambda: slow_workers(sandbox))
    spinning.job.cancel()
    await eventually(lambda: not psutil.pid_exists(worker.pid))
    assert not spinning.done()


async def test_a_killed_worker_fails_only_the_script_it_was_processing(sandbox):
    waiting = await start_waiter(sandbox)
    spinning, behind = sandbox.run(f"console.log('a'); {SPIN}"), sandbox.run("return 1")
    (worker,) = await eventually(lambda: [w for w in sandbox.pool.workers if w.board.logs(0) == ("a",)])
    psutil.Process(worker.pid).kill()
    assert await spinning == ("The script's worker was killed by signal 9", None, ("a",), ())
    assert (await behind).value == 1
    await assert_goes_on(sandbox, waiting)


@pytest.mark.parametrize("harm", ["kill", "suspend"])
async def test_a_worker_that_was_harmed_while_idle_costs_no_script(sandbox, monkeypatch, harm):
    await sandbox.run("")
    monkeypatch.setattr(crew, "START_TIMEOUT_S", 1)
    for worker in sandbox.pool.workers:
        getattr(psutil.Process(worker.pid), harm)()
    await asyncio.sleep(0.05)
    assert await sandbox.value("return 1") == 1


async def test_a_script_that_read_too_much_to_move_waits_for_its_own_worker(sandbox):
    waiting = await start_waiter(sandbox, f"for (let i = 0; i < 5e4; i++) Math.random(); {WAITER}")
    sandbox.run("const end = Date.now() + 300; while (Date.now() < end);")
    await eventually(lambda: slow_workers(sandbox))
    await assert_goes_on(sandbox, waiting)
    sandbox.calls.clear()
    waiting = await start_waiter(sandbox, f"for (let i = 0; i < 5e4; i++) Math.random(); {WAITER}")
    for worker in sandbox.pool.workers:
        psutil.Process(worker.pid).kill()
    assert "lost its worker" in (await waiting).error


async def test_memory_that_others_hold_does_not_fail_a_script(make_sandbox):
    sandbox = make_sandbox(memory_bytes=8 << 20)
    source = "const big = new Uint8Array(5e6); await messages.sendRequest('echo'); return big.length"
    outcomes = await asyncio.gather(*[sandbox.run(source) for _ in range(4)])
    assert [outcome.value for outcome in outcomes] == [5e6] * 4
    assert len(sandbox.calls) == 4


async def test_large_shared_variables_are_not_sent_again_for_each_script(sandbox, monkeypatch):
    packed = []
    monkeypatch.setattr(batch, "pack", lambda value: packed.append(1) or pack(value))
    shared = FrozenMap(n=1, rows=tuple(range(300_000)))
    outcomes = await asyncio.gather(*[sandbox.run("return n", shared) for _ in range(1000)])
    assert {outcome.value for outcome in outcomes} == {1}
    assert len(packed) < 100


async def test_the_cache_of_compiled_scripts_is_bounded(sandbox, monkeypatch):
    monkeypatch.setattr(batch, "CACHE_BYTES", 10_000)
    waiting = await start_waiter(sandbox)
    for n in [*range(50), *range(50)]:
        assert await sandbox.value(f"return {n}") == n
        assert all(len(worker.sources) < 12 for worker in sandbox.pool.workers)
    await assert_goes_on(sandbox, waiting)


async def test_a_spare_worker_is_ended(sandbox, monkeypatch):
    monkeypatch.setattr(crew, "SPARE_KEPT_S", 0.05)
    spinning = sandbox.run("while (tag('Go'));")
    sandbox.set("Go", True)
    await sandbox.run("")
    assert len(sandbox.pool.workers) >= 2
    sandbox.set("Go", False)
    assert (await spinning).error is None
    await eventually(lambda: len(sandbox.pool.workers) == 1)


@pytest.mark.parametrize("program", ["/nowhere/python", "false"])
async def test_a_worker_that_cannot_start_is_an_error(sandbox, monkeypatch, program):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", program)
        assert "No worker could be started" in await sandbox.error("")
    assert await sandbox.value("return 1") == 1


@pytest.mark.has_bugs
async def test_a_bug_in_one_callback_does_not_lose_other_outcomes(sandbox, caplog):
    sandbox.pool.submit(Script(""), {}, dict, sandbox, lambda _: 1 / 0)
    assert await sandbox.value("return 1") == 1
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("seed", range(2))
async def test_in_a_storm_of_faults_each_script_ends_rightly_and_calls_once(make_sandbox, seed):
    sandbox = make_sandbox(processing_s=1, memory_bytes=8 << 20)
    chance = random.Random(seed)
    good = Script("await messages.sendRequest('echo', n); return await messages.sendRequest('echo', -n)")
    bad = [SPIN, "new ArrayBuffer(1e9)", "const end = Date.now() + 70; while (Date.now() < end);"]
    runs, others = {}, []
    for n in range(1, 300):
        turn = chance.choice([None, None, "cron"])
        runs[n] = sandbox.run(good, {"n": n}, turn=turn)
        if chance.random() < 0.04:
            others.append(sandbox.run(chance.choice(bad), turn=turn))
        if chance.random() < 0.1:
            runs.pop(chance.choice(list(runs))).job.cancel()
        await asyncio.sleep(chance.choice([0, 0, 0.003]))
    await asyncio.gather(*others)
    assert {n: (await run).value for n, run in runs.items()} == {n: -n for n in runs}
    payloads = [call.made[2] for call in sandbox.calls]
    assert len(payloads) == len(set(payloads))


SERVICE = """
import asyncio
from support import eventually
from support.scripts import Sandbox

async def main():
    sandbox = Sandbox(processing_s=100, total_s=100)
    spinning = sandbox.run("/(a+)+$/.test('a'.repeat(60) + 'b')")
    await sandbox.run("")
    print(*[worker.pid for worker in sandbox.pool.workers], flush=True)
    await spinning

asyncio.run(main())
"""


async def test_no_worker_outlives_a_service_that_is_killed():
    tests = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", SERVICE], cwd=tests, stdout=subprocess.PIPE) as service:
        workers = [psutil.Process(int(pid)) for pid in service.stdout.readline().split()]
        service.kill()

    def is_gone(worker):
        try:
            return worker.status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    assert len(workers) >= 2
    await eventually(lambda: all(map(is_gone, workers)))


async def test_scripts_with_one_turn_share_round_trips(sandbox):
    runs = [sandbox.run(f"writeTag('T{number}', 0)", turn="cron") for number in range(500)]
    assert sandbox.pool.count_waiting() == 500
    await runs[0]
    with patch.object(WorkerProcess, "give", autospec=True, side_effect=WorkerProcess.give) as give:
        await asyncio.gather(*runs)
    assert 0 < give.call_count < 250


@pytest.mark.parametrize("seed", range(3))
async def test_scripts_that_share_a_batch_lose_no_update_and_call_once(sandbox, seed):
    chance, ended, expected = random.Random(seed), asyncio.Queue(), Counter()

    def apply(outcome):
        for _, path, value in outcome.notes:
            sandbox.set(path, value)
        ended.put_nowait(outcome.error)

    kinds = ["", "await messages.sendRequest('echo');", "for (let n = 0; n < 2e6; n++);"]
    starts = chance.choices(kinds, [100, 20, 1], k=150)
    for start in starts:
        path = f"T{chance.randrange(8)}"
        sandbox.set(path, 0)
        expected[path] += 1
        script = Script(f"{start} writeTag('{path}', tag('{path}') + 1)")
        sandbox.pool.submit(script, {}, dict, sandbox, apply, "cron")
    assert {await ended.get() for _ in starts} == {None}
    assert {path: sample[0] for path, sample in sandbox.tags.items()} == expected
    assert len(sandbox.calls) == starts.count(kinds[1])
