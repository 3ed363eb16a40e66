"""A value crosses unchanged, or the script fails and says why."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from support.scripts import Sandbox
from tagwright.runtime.messages import MAX_INT, MIN_INT, freeze

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(MIN_INT, MAX_INT)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)


def test_any_json_value_survives_every_way_in_and_out():
    async def start():
        return Sandbox()

    async def cross(value):
        sandbox.set("In", value)
        return await sandbox.run(
            "writeTag('Out', tag('In'));"
            "return [value, $trigger, (await messages.sendRequest('echo', {value})).value]",
            {"value": value},
            trigger=lambda: value,
        )

    @settings(max_examples=200)
    @given(json_values.map(freeze))
    def survives(value):
        outcome = runner.run(cross(value))
        assert outcome == (None, (value, value, value), (), (("write", "Out", value),))

    with asyncio.Runner() as runner:
        sandbox = runner.run(start())
        try:
            survives()
        finally:
            runner.run(sandbox.pool.close())


async def test_whole_numbers_arrive_as_int_while_they_are_exact(sandbox):
    values = await sandbox.value("return [1.5 * 2, -0, 2 ** 40, 5n, 2n ** 64n - 1n, 0.5, 2 ** 60]")
    assert values == (3, 0, 2**40, 5, 2**64 - 1, 0.5, 2.0**60)
    assert [type(value) for value in values] == [int] * 5 + [float] * 2


async def test_a_64_bit_tag_is_never_rounded(sandbox):
    sandbox.set("Count", 2**53 + 1)
    assert await sandbox.value("return tag('Count') + 2n") == 2**53 + 3
    assert "BigInt" in await sandbox.error("return tag('Count') + 2")


async def test_what_json_cannot_hold_is_an_error_wherever_it_goes(sandbox):
    for value, words in [
        ("0 / 0", "NaN"),
        ("{a: [1, 1 / 0]}", "at a.1 is Infinity"),
        ("[undefined]", "undefined"),
        ("[1, , 2]", "undefined"),
        ("2n ** 64n", "64 bits"),
        ("() => 1", "function"),
        ("Symbol()", "symbol"),
        ("new Map([[1, 2]])", "Map"),
        ("new Number(NaN)", "Number"),
        ("new Date(NaN)", "invalid date"),
        ("[Promise.resolve(1)]", "await"),
        ("'\\ud800'", "broken Unicode"),
        ("{'\\ud800': 1}", "broken Unicode"),
        ("(a => a.a = a)({})", "contains itself"),
        ("Array(65).fill().reduce(a => [a], 1)", "nested more than 64"),
        ("'x'.repeat(2e6)", "larger than the limit"),
        ("Array(40).fill().reduce(a => [a, a], 'x'.repeat(999))", "larger than the limit"),
    ]:
        for use in ["writeTag('A', %s)", "return %s", "messages.send('m', %s)", "workflows.run('w', %s)"]:
            assert words in await sandbox.error(use % value), use % value
    assert 'The value for "A" is undefined' in await sandbox.error("writeTag('A')")
    assert "must be an object" in await sandbox.error("await workflows.run('w', [1])")
    assert not sandbox.calls


async def test_dates_and_typed_arrays_become_json(sandbox):
    assert await sandbox.value("return {at: new Date(0), words: new Uint16Array([1]), no: undefined}") == {
        "at": "1970-01-01T00:00:00.000Z",
        "words": (1,),
    }


async def test_a_limit_on_output_fails_the_script_even_if_it_is_caught(sandbox):
    for source, words in [
        ("for (;;) writeTag('A', 1)", "more than 10000 writes"),
        ("for (;;) messages.send('m', 'x'.repeat(1e6))", "pass the limit"),
        ("for (;;) workflows.run('w')", "more than 1000 requests"),
        ("writeTag('A', 1); writeTag('A', 'x'.repeat(2e6))", "larger than the limit"),
    ]:
        assert words in await sandbox.error(f"try {{ {source} }} catch {{}}")
