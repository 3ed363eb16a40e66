import re
from types import SimpleNamespace
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.actors.expressions import compile_condition, compile_text, compile_value, tags_named
from tagwright.actors.expressions.filters import FILTERS, TESTS, TIME_FILTERS
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze, thaw
from tagwright.runtime.virtual_clock import VirtualClock

VARIABLES = {
    "n": 7,
    "x": 2.5,
    "name": "Oven 2",
    "empty": "",
    "nothing": None,
    "items": [3, 1, 2],
    "lot": {"id": 41, "parts": [{"mass": 1.5}, {"mass": 2}]},
}


def context(**variables):
    world = SimpleNamespace(
        clock=VirtualClock("2027-03-27T11:00:00Z"),
        zone=ZoneInfo("Europe/Brussels"),
        value_of=lambda path: 250.0,
        quality_of=lambda path: "good",
    )
    frozen = {name: freeze(value) for name, value in (VARIABLES | variables).items()}
    return SimpleNamespace(variables=frozen, world=world, trigger=lambda: freeze({"result": {"value": 9}}))


def evaluate(field, **variables):
    return thaw(compile_value(freeze(field))(context(**variables)))


RESULTS = {
    "n + 1": 8,
    "n / 2": 3.5,
    "n // 2": 3,
    "-n % 4": 1,
    "2 ** 10": 1024,
    "4 ** 0.5": 2.0,
    "1 < x <= 2.5": True,
    "n > 9 or not empty": True,
    "nothing == null": True,
    "false and unknown": False,
    "'hot' if n > 5 else unknown": "hot",
    "2 in items and 'id' in lot and 'x' not in name": True,
    "name ~ ': ' ~ true ~ nothing ~ items": "Oven 2: truenull[3, 1, 2]",
    "items + [4]": [3, 1, 2, 4],
    "{'a': n, 2: (1, 2)}": {"a": 7, "2": [1, 2]},
    "lot.parts[-1].mass": 2,
    "lot['parts'].0.mass": 1.5,
    "items[4 / 2]": 2,
    "name[:4]": "Oven",
    "$trigger.result.value + trigger.result.value": 18,
    "'$trigger }}' ~ $trigger.result.value": "$trigger }}9",
    "tag('Oven.Temp')": 250.0,
    "quality('Oven.Temp')": "good",
    "range(1, 4)": [1, 2, 3],
    "now()": "2027-03-27T12:00:00.000+01:00",
    "unknown | default(3)": 3,
    "lot.colour.name | default('grey')": "grey",
    "nothing | default(3)": None,
    "empty | default('none', true)": "none",
    "empty | default('none', boolean=true)": "none",
    "-x | abs": 2.5,
    "x | round": 3,
    "2.675 | round(2)": 2.68,
    "2.11 | round(1, 'ceil')": 2.2,
    "2.19 | round(1, method='floor')": 2.1,
    "1250 | round(-2)": 1300,
    "123456789012.5 | round(20)": 123456789012.5,
    "-0.04 | round(1) | string": "0.0",
    "'42.9' | int": 42,
    "'9007199254740993' | int": 9007199254740993,
    "name | int(-1)": -1,
    "' 1e3 ' | float": 1000.0,
    "'NaN' | float(0)": 0,
    "9 | sqrt": 3.0,
    "[5 | bit(0), 5 | bit(1)]": [True, False],
    "[items | min, items | max, items | sum, items | length]": [1, 3, 6, 3],
    "[items | first, items | last]": [3, 2],
    "[] | first | default(0)": 0,
    "items | sort(reverse=true)": [3, 2, 1],
    "items | reverse": [2, 1, 3],
    "lot | list": ["id", "parts"],
    "lot | items | first": ["id", 41],
    "lot.parts | map(attribute='mass')": [1.5, 2],
    "[1, true, 'a'] | join(';')": "1;true;a",
    "(name | lower) ~ (name | upper)": "oven 2OVEN 2",
    "' a ' | trim": "a",
    "name | replace(' ', '_')": "Oven_2",
    "'a,b' | split(',')": ["a", "b"],
    "'%05.1f%% / 100' | format(x)": "002.5% / 100",
    "'%s %s %s %04X' | format(true, nothing, items, 255)": "true null [3, 1, 2] 00FF",
    "'a/b c&' | urlencode": "a%2Fb%20c%26",
    "{'é': [none]} | tojson": '{"é": [null]}',
    "'{\"a\": [1]}' | fromjson": {"a": [1]},
    "'2027-07-01T10:00:00Z' | date": "2027-07-01 12:00:00",
    "0 | date('%H:%M')": "01:00",
    "now() | shift(days=1)": "2027-03-28T12:00:00.000+02:00",
    "now() | shift(hours=24)": "2027-03-28T13:00:00.000+02:00",
    "'1970-01-01 01:00:10' | epoch": 10.0,
    "[n is defined, unknown is defined, lot.colour is undefined]": [True, False, True],
    "[nothing is none, 0 is none, true is boolean, 1 is boolean]": [True, False, True, False],
    "[true is true, 1 is true, false is false, 0 is false]": [True, False, True, False],
    "[x is number, true is number, n is integer, x is integer]": [True, False, True, False],
    "[name is string, lot is mapping, items is sequence, name is sequence]": [True, True, True, False],
    "[n is even, n is odd, n is divisibleby(7), n is not divisibleby(2)]": [False, True, True, True],
}


@pytest.mark.parametrize(("expression", "expected"), RESULTS.items())
def test_result(expression, expected):
    assert repr(evaluate(f"{{{{ {expression} }}}}")) == repr(expected)


def test_the_table_above_has_every_filter_and_test():
    text = " ".join(RESULTS)
    assert set(re.findall(r"\| (\w+)", text)) == {*FILTERS, *TIME_FILTERS, "default"}
    assert set(re.findall(r"is (?:not )?(\w+)", text)) == {*TESTS, "defined", "undefined"}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("{{ n }}\n", 7),
        ("{{ n }} ", "7 "),
        ("{{ n }}{{ n }}", "77"),
        ("G1 X{{ n }}\r\nM2\r", "G1 X7\r\nM2\r"),
        ("{{ n +\r\n 1 }}", 8),
        ("{# $trigger #} {{ n }}", "{# $trigger #} 7"),
        ("{{ '{{' }} n }}", "{{ n }}"),
        ({"a": ["{{ n }}", "n"], "{{ n }}": 1}, {"a": [7, "n"], "{{ n }}": 1}),
    ],
)
def test_only_a_lone_expression_keeps_its_type_and_text_stays_as_typed(field, expected):
    assert evaluate(field) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("nmae", 'there is no variable "nmae" (did you mean "name"?)'),
        ("'a' ~ unknown", 'there is no variable "unknown"'),
        ("lot.colour", 'there is no field "colour"; the fields are ["id", "parts"]'),
        ("items[3]", "there is no item 3 among 3"),
        ("name.__class__", 'has no field "__class__"'),
        ("lot.keys", 'there is no field "keys"'),
        ("x.real", 'has no field "real"'),
        ("[name] | map(attribute='__doc__')", 'has no field "__doc__"'),
        ("n / 0", "7 cannot be divided by zero"),
        ("name + n", "needs two numbers"),
        ("name > n", "cannot be compared"),
        ("name | int", '"Oven 2" is not a number'),
        ("nothing | float", "null is not a number"),
        ("-1 | sqrt", "cannot work with -1"),
        ("name | date", 'cannot work with "Oven 2"'),
        ("true | date", "cannot work with true"),
        ("now() | date('%s')", "use epoch"),
        ("'%c' | format(55296)", "a format takes"),
        ("'\"\\\\ud800\"' | fromjson", "broken Unicode"),
        ("'NaN' | fromjson", "not a finite number"),
        ("1e308 * 10", "not a finite number"),
        ("9 ** (9 ** 9)", "not a finite number"),
        ("2 ** 64", "does not fit in 64 bits"),
        ("name * 1000000000", "needs two numbers"),
        ("range(10 ** 9)", "a range may have 100,000 numbers"),
        ("'%999999999d' | format(1)", "widths up to 99"),
        ("now() | date('%999999999Y')", "widths up to 99"),
        ("big ~ big", "too large"),
        ("big + big", "too large"),
        ("[big, big]", "too large"),
        ("big | list", "too large"),
        ("big | replace('a', big)", "too large"),
        ("range(1000) | join(big)", "too large"),
        ("big" + " | upper" * 50, "goes through more than 4 MiB"),
        (" + ".join(["range(100000) | sum"] * 50), "goes through more than 4 MiB"),
    ],
    ids=lambda text: text[:40],
)
def test_refused_when_it_runs(expression, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        evaluate(f"{{{{ {expression} }}}}", big="a" * 600_000)


def test_work_is_counted_for_each_evaluation_and_not_for_a_look_at_a_large_value():
    run = context(big="a" * 600_000)
    field = compile_value("{{ (big | upper | length)" + " + (big | length)" * 20 + " }}")
    assert [field(run) for _ in range(10)] == [21 * 600_000] * 10


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ n", "cannot be read"),
        ("{{ n + }}", "cannot be read"),
        ("{{ n | rond }}", 'there is no filter "rond" (did you mean "round"?)'),
        ("{{ n is nummer }}", 'there is no test "nummer"'),
        ("{{ open('x') }}", 'there is no function "open"'),
        ("{{ name.upper() }}", "values have no methods"),
        ("{{ tag }}", "tag is a function"),
        ("{{ tag() }}", "called wrongly"),
        ("{{ n | round(places=1) }}", "called wrongly"),
        ("{{ n | default }}", "called wrongly"),
        ("{{ n | default(1, strict=true) }}", "called wrongly"),
        ("{{ range(*items) }}", "not available"),
        ("{{ 1 if n }}", "needs its `else`"),
        ("{% for i in items %}{% endfor %}", "statements"),
        ("{{ 1e999 }}", "not a finite number"),
        ("{{ \u0661.\u0665 }}", "a number that cannot be read"),
        ("{{ " + "9" * 5000 + " }}", "a number that cannot be read"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "too long or too deep"),
        ("{{ " + "n + " * 300 + "1 }}", "too long or too deep"),
        ("{{ $trigger " + "'\\" * 100_000, "cannot be read"),
    ],
    ids=lambda text: text[:40],
)
def test_refused_at_load(source, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        compile_value(source)


@pytest.mark.parametrize("link", [" + 1", " | abs", " | default(1)", " or 1", ".a"])
@pytest.mark.parametrize("length", [95, 490])
def test_a_long_chain_works_or_is_refused_without_overflowing_the_stack(link, length):
    try:
        evaluate("{{ n" + link * length + " }}")
    except (ValueError, Refusal) as error:
        assert "too long or too deep" in str(error) or (link == ".a" and "has no field" in str(error))


def test_a_condition_cannot_be_text_that_is_always_true():
    assert compile_condition(" {{ n > 9 }} ")(context()) is False
    with pytest.raises(ValueError, match="one expression"):
        compile_condition("{{ n }} > 9")


@pytest.mark.parametrize(
    "field", ["{{ given }}", "{{ given | trim }}", "{{ '' }}{{ given }}", "{{ [given][0] }}"]
)
def test_a_value_is_never_evaluated_again(field):
    assert evaluate({"in": [field]}, given="{{ 7 * 7 }}") == {"in": ["{{ 7 * 7 }}"]}


def test_values_are_escaped_once_and_the_text_around_them_is_not():
    text = compile_text("/a b/{{ name }}/{{ name | urlencode }}", quote)
    assert text(context()) == "/a b/Oven%202/Oven%202"


def test_tags_that_are_named_outright_are_known_at_load():
    field = freeze({"a": ["{{ tag('A') + tag(name) }}"], "b": "tag('B') {{ quality('C') }}"})
    assert list(tags_named(field)) == ["A", "C"]


ATOMS = [
    *VARIABLES,
    "0",
    "-1",
    "1e300",
    "99999999999",
    "'%s'",
    "'%Y'",
    "true",
    "now()",
    "$trigger",
    "unknown",
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in", "and"]
FORMS = [
    *(f"(A {operator} B)" for operator in OPERATORS),
    *(f"(A | {name}{given})" for name in FILTERS | TIME_FILTERS for given in ("", "(B)", "(B, A)")),
    *(f"(A is {name}{given})" for name in TESTS for given in ("", "(B)")),
    *("A[B]", "A[B:]", "A[::B]", "[A, B]", "{A: B}", "(-A)", "range(A, B)", "(A | map(attribute=B))"),
]


def gives_json_or_a_refusal(source, run):
    try:
        field = compile_value(source)
    except ValueError:
        return
    try:
        result = field(run)
    except Refusal as refusal:
        assert str(refusal).encode()
    else:
        assert freeze(result) == result


def filled(form, first, second):
    return re.sub("[AB]", lambda place: first if place[0] == "A" else second, form)


@pytest.mark.parametrize("form", FORMS)
def test_every_operation_on_every_kind_of_value_gives_json_or_a_refusal(form):
    values = [*VARIABLES.values(), 0, -1, 1e300, 1 << 63, "%s", "2027-01-01", True, [], [[1], "a"]]
    source, run = "{{ " + filled(form, "a", "b") + " }}", context()
    for first in values:
        for second in values if "B" in form else [0]:
            run.variables |= {"a": freeze(first), "b": freeze(second)}
            gives_json_or_a_refusal(source, run)


expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(filled, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)
pieces = st.sampled_from(
    [*ATOMS, *OPERATORS, *"()[]{}|.,:'\"\\ \r\n", "{{", "}}", "{%", "%}", "is", "if", "raw"]
)


@settings(max_examples=300)
@given(expressions | st.lists(pieces | st.text(max_size=2), max_size=8).map("".join))
def test_fuzzed_expressions_give_only_load_errors_refusals_and_json(expression):
    gives_json_or_a_refusal(f"{{{{ {expression} }}}}", context())
