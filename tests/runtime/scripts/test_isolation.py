"""A script reaches nothing outside, and nothing that another run left behind."""

import subprocess
import sys

import psutil

from tagwright.runtime.scripts.script import Script

# Follows every property, getter and prototype from what two runs share.
FIND_UNFROZEN = """
const made = [
  function* () {}, async () => {}, async function* () {}, [].keys(), new Map().keys(), new Set().keys(),
  ""[Symbol.iterator](), "".matchAll(/x/g), [].keys().drop(1), [].keys().chunks(1), [].keys().windows(1),
  Iterator.from({next() {}}), Iterator.concat(), Iterator.zip([]), Iterator.zipKeyed({}), new Int8Array(),
  (function* () {}).prototype, (async function* () {}).prototype, new DOMException(), workflows.run("w"),
];
const callee = Object.getOwnPropertyDescriptor(arguments, "callee");
const seen = new Set([globalThis, callee.get, ...made.map(Object.getPrototypeOf)]);
const unfrozen = [];
for (const object of seen) {
  if (Object(object) !== object) continue;
  if (!Object.isFrozen(object)) unfrozen.push(Reflect.ownKeys(object).map(String).join());
  seen.add(Object.getPrototypeOf(object));
  for (const key of Reflect.ownKeys(object)) {
    const {value, get, set} = Object.getOwnPropertyDescriptor(object, key);
    seen.add(value).add(get).add(set);
    try { seen.add(object[key]) } catch {}
  }
}
return [seen.size, unfrozen];
"""


async def test_everything_that_runs_share_is_frozen(sandbox):
    count, unfrozen = await sandbox.value(FIND_UNFROZEN)
    assert count > 500 and unfrozen == ()


async def test_a_run_leaves_nothing_for_the_next(sandbox):
    for place in [
        "globalThis.x",
        "Object.prototype.x",
        "Object.prototype.toString",
        "Error.prototype.name",
        "Error.prototype.stack",
        "Error.stackTraceLimit",
        "Error.prepareStackTrace",
        "Iterator.prototype.constructor",
        "Iterator.prototype[Symbol.toStringTag]",
        "Math.floor",
        "writeTag.x",
        "console.log",
        "RegExp.input",
        "event.parameters.x",
        "$trigger.x",
        "lot.x",
        "tag('Recipe').x",
        "(s => s)`a`.x",
        "Function('return this')().x",
        "Function('return arguments.callee.caller')().x",
        "(lot = function () { return this }, lot()).x",
        "arguments.callee.x",
    ]:
        sandbox.set("Recipe", {"x": 0})
        script = Script(
            f"try {{ const was = {place} === 77; {place} = 77; return was }} catch {{ return false }}"
        )
        runs = [sandbox.run(script, {"lot": {}}) for _ in range(2)]
        assert [(await run).value for run in runs] == [False, False], place


async def test_no_declaration_or_match_outlives_its_run(sandbox):
    for source in [
        "x = 1",
        "var x = 1",
        "function x() {}",
        "(0, eval)('var x = 1')",
        "(0, eval)('let x = 1')",
        "(0, eval)('function x() {}')",
        "Function('x = 1')()",
        "}}); var x = 1; (function () {{",
        "}}); let x = 1; (function () {{",
        "/(secret)/.test('secret')",
    ]:
        await sandbox.run(source)
        assert await sandbox.value("return [typeof x, typeof RegExp.$1]") == ("undefined",) * 2, source


async def test_promise_jobs_stay_with_their_own_run(sandbox):
    late = "(async () => { for (let i = 0; i < 50; i++) await 0; console.log('late'); writeTag('A', 1) })();"
    runs = [sandbox.run(source) for source in (late, late + "throw 1", "await 0")]
    assert [(await run)[2:] for run in runs] == [(("late",), (("write", "A", 1),)), (("late",), ()), ((), ())]


async def test_there_is_no_way_out(sandbox):
    names = "require process fetch os std print readTag host run limits FinalizationRegistry Atomics".split()  # noqa: SIM905
    assert set(await sandbox.value(f"return [{','.join(f'typeof {name}' for name in names)}]")) == {
        "undefined"
    }
    for module in ["os", "qjs:std", __file__]:
        assert "cannot reach outside" in await sandbox.error(f"await import({module!r})")


async def test_a_worker_gets_no_secrets(sandbox, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_SECRET_PI", "hunter2")
    await sandbox.run("")
    assert "hunter2" not in str(psutil.Process(sandbox.pool.workers[0].pid).environ())


def test_each_side_imports_only_what_it_needs():
    for module, unwanted in [("worker", {"asyncio", "pydantic", "pykka"}), ("pool", {"quickjs", "_quickjs"})]:
        code = f"import sys, tagwright.runtime.scripts.{module}; print(*sys.modules)"
        loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
        assert "msgpack" in loaded and not loaded & unwanted
