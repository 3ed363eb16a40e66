"""What a script can say, and how its mistakes are told."""

import pytest

from support.scripts import STAMP
from tagwright.runtime.messages import freeze
from tagwright.runtime.scripts.script import Outcome, Script
from tagwright.runtime.virtual_clock import VirtualClock


async def test_a_script_gives_its_value_logs_and_notes_in_order(sandbox):
    outcome = await sandbox.run(
        """
        writeTag("A", value * 2);
        messages.send("lot", {n: 1}, {to: "Paint shop"});
        console.log("lot", {n: [1, NaN]}, undefined);
        writeTag("B", "on");
        messages.send("bare");
        return {sum: await Promise.resolve(3)}  // a comment on the last line""",
        {"value": 21},
    )
    notes = (
        ("write", "A", 42),
        ("send", "lot", {"n": 1}, {"to": "Paint shop"}),
        ("write", "B", "on"),
        ("send", "bare", {}, {}),
    )
    assert outcome == Outcome(None, {"sum": 3}, ('lot {"n":[1,NaN]} undefined',), notes)
    with pytest.raises(TypeError):
        outcome.value["sum"] = 4


async def test_a_script_that_throws_keeps_its_log_and_writes_nothing(sandbox):
    outcome = await sandbox.run('console.warn("low");\nwriteTag("A", 1);\nthrow new Error("jam")')
    assert outcome == Outcome("jam (line 3)", logs=("Warning: low",))


async def test_ordinary_javascript_works(sandbox):
    for source, expected in [
        ("", None),
        ("\ufeffconst a = 1;\r\nreturn a", 1),
        ("class J extends Error { name = 'J' }; return String(new J('x'))", "J: x"),
        ("const e = new TypeError(); e.name = 'A'; e.message = 'b'; return `${e}`", "A: b"),
        ("function P() {}; P.prototype.toString = () => 'p'; return `${new P()}`", "p"),
        ("const n = {}; n.constructor = 1; n.valueOf = 2; return n", {"constructor": 1, "valueOf": 2}),
        ("const a = [1]; a.toString = () => 'a'; return `${a}`", "a"),
        ("class L extends Array { #n = 1; n() { return this.#n } }; return new L().n()", 1),
        (
            "class D extends Date {}; return [new D(5) instanceof Date, +new D(5), Date.UTC(1970)]",
            (True, 5, 0),
        ),
        ("function* g() { yield 1; yield 2 }; return g().map(x => x * 2).toArray()", (2, 4)),
        ("async function* g() { yield 1 }; for await (const x of g()) return x", 1),
        ("return Object.groupBy([1, 2], x => x % 2)", {"0": (2,), "1": (1,)}),
        ("return /(?<n>\\d+)/.exec('a12')?.groups.n ?? 0", "12"),
        ("return Promise.resolve(4).then(x => x + 1)", 5),
        ("const f = n => n ? f(n - 1) + 1 : 0; return f(2000)", 2000),
        ("Error.stackTraceLimit = 50; const r = Math.random(); return r >= 0 && r < 1", True),
    ]:
        assert await sandbox.value(source) == expected, source


async def test_an_error_gives_the_line_of_the_script(sandbox):
    for source, words, line in [
        ("\n\nnull.x", "TypeError", 3),
        ("await 1;\r\nmissing()", "missing is not defined", 2),
        ("\ntotal = 1", "declared with let", 2),
        ("function f() {\n  throw new RangeError('far')\n}\nf()", "RangeError: far", 2),
        (
            "class J extends Error {\nconstructor() { super('x'); this.name = 'J' } }\nthrow new J()",
            "J: x",
            3,
        ),
        ("\n\nJSON.parse('{')", "SyntaxError", 3),
        ("\ntag('Nope')", 'There is no tag "Nope"', 2),
        ("\nwriteTag('A', [[[[[[[[[[[[NaN]]]]]]]]]]]])", "NaN", 2),
        ("\nwriteTag(undefined, 1)", "path must be text", 2),
        ("\ntags.A = 1", "use writeTag", 2),
        ("\nsetTimeout(() => {}, 1)", "no timers", 2),
        ("\nqueueMicrotask(() => null.x)", "TypeError", 2),
        ("\nfunction f() { f() }\nf()", "recurses too deeply", 2),
    ]:
        error = await sandbox.error(source)
        assert words in error and error.endswith(f"(line {line})"), (source, error)


async def test_anything_can_be_thrown(sandbox):
    assert await sandbox.error("throw 'jam'") == "The script threw jam"
    assert await sandbox.error("throw null") == "The script threw null"
    assert await sandbox.error("throw {code: 7}") == 'The script threw {"code":7}'
    assert "cannot be shown" in await sandbox.error("throw {get a() { throw 1 }}")
    assert len(await sandbox.error("throw new Error('\\ud800\\0'.repeat(1e6))")) < 2100


async def test_check_finds_syntax_errors_and_runs_nothing(sandbox):
    assert await sandbox.pool.check(Script("await workflows.run('x'); for (;;);")) is None
    for source, line in [
        ("let a;\nlet b = (;\n1", 2),
        ("if (a) {\n  b()\n\n", 2),
        ("1;\n2;\n/(/;\n4;\n5", 3),
    ]:
        error = await sandbox.pool.check(Script(source))
        assert error.startswith("SyntaxError") and error.endswith(f"(line {line})"), error
    for source in ["}, function () {", "}}); (function () {{", "(" * 100_000]:
        assert "SyntaxError" in await sandbox.pool.check(Script(source))
    assert "longer than the limit" in await sandbox.pool.check(Script(" " * 2_000_000))
    assert "broken Unicode" in await sandbox.pool.check(Script("'\ud800'"))
    assert not sandbox.calls


async def test_tags_give_live_values(sandbox):
    sandbox.set("Oven.1", 20.5, "uncertain")
    sandbox.set("Dead", 7, "bad", "the device is offline")
    script = Script("return [tag('Oven.' + 1), tags['Oven.1'], tags.Dead, 'Dead' in tags, 'No' in tags]")
    assert await sandbox.value(script) == (20.5, 20.5, None, True, False)
    sandbox.set("Oven.1", 30)
    assert (await sandbox.value(script))[:2] == (30, 30)
    assert await sandbox.value("return tagInfo('Dead')") == {
        "value": 7,
        "quality": "bad",
        "timestamp": STAMP,
        "reason": "the device is offline",
    }
    assert "bad quality: the device is offline" in await sandbox.error("tag('Dead')")
    assert "no tag" in await sandbox.error("tags.No")


async def test_variables_are_there_by_name_and_as_parameters(sandbox):
    script = Script("return [typeof größe === 'undefined' ? 'none' : größe, event.parameters]")
    assert await sandbox.value(script, {"größe": 1}) == (1, {"größe": 1})
    assert await sandbox.value(script) == ("none", {})
    assert await sandbox.value("const value = 2; return [value, event.parameters.value]", {"value": 1}) == (
        2,
        1,
    )
    assert await sandbox.value("value += 1; return value", {"value": 1}) == 2


async def test_no_variable_hides_a_built_in_or_does_harm(sandbox):
    names = ["tag", "tags", "tagInfo", "writeTag", "messages", "workflows", "console", "event", "$trigger"]
    names += ["Math", "JSON", "undefined"]
    variables = dict.fromkeys([*names, "a b", "x){", "", "class", "this", "__proto__"], "mine")
    assert "mine" not in await sandbox.value(
        f"return [{','.join(names)}].map(x => x === 'mine' && x)", variables
    )
    assert await sandbox.value("return event.parameters", variables) == variables


async def test_scripts_that_share_variables_do_not_see_each_others_changes(sandbox):
    shared = freeze({"n": 1, "lot": {"parts": [1]}})
    sources = ["n++; lot.parts.push(2)", "event.parameters.lot.parts.push(3); event.parameters.n = 9"]
    runs = [sandbox.run(f"{source}; return [n, lot.parts]", shared) for source in [*sources, ""]]
    assert [(await run).value for run in runs] == [(2, (1, 2)), (1, (1, 3)), (1, (1,))]


@pytest.mark.has_bugs
async def test_the_trigger_is_made_only_for_a_script_that_names_it(sandbox):
    assert await sandbox.value("return $trigger.result", trigger=lambda: {"result": 5}) == 5
    assert await sandbox.value("return 1", trigger=lambda: 1 / 0) == 1
    assert "could not be started" in (await sandbox.run("$trigger", trigger=lambda: 1 / 0)).error


async def test_dates_follow_the_clock_and_the_plants_zone(make_sandbox):
    clock = VirtualClock("2027-07-01T10:00:00Z")
    sandbox = make_sandbox(clock)
    sandbox.pool.time_zone = "Europe/Brussels"
    await clock.advance(1.001)
    assert await sandbox.value("return [new Date(), Date.now() % 1e4, new Date().getHours()]") == (
        "2027-07-01T10:00:01.001Z",
        1001,
        12,
    )


async def test_on_the_real_clock_time_passes_within_a_script(sandbox):
    assert await sandbox.value("const end = Date.now() + 20; while (Date.now() < end); return 1") == 1


async def test_a_huge_log_is_cut_and_says_so(sandbox):
    for source in [
        "for (let i = 0; i < 1e5; i++) console.log(i)",
        "for (let i = 0; i < 1e3; i++) console.log('')",
        "console.log('€'.repeat(1e7))",
        "let a = [1]; for (let i = 0; i < 5; i++) a = Array(1000).fill(a); console.log(a)",
    ]:
        outcome = await sandbox.run(source)
        assert outcome.error is None
        assert outcome.logs[-1].startswith("The log was cut here")
        assert len(outcome.logs) <= 201 and sum(map(len, outcome.logs[:-1])) <= 16_000


async def test_any_value_can_be_logged(sandbox):
    outcome = await sandbox.run(
        "const a = {}; a.a = a; console.log(a, 1n, new Set([1]), new Error('x'), new Date(0), 'a\\0b');"
        "console.log('%s is at %d%%', 'tank', 80, '!')"
    )
    assert outcome.logs == (
        '{"a":[circular]} 1 Set [1] Error: x 1970-01-01T00:00:00.000Z a\ufffdb',
        "tank is at 80% !",
    )
