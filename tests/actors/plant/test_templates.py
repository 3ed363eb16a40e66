import json
import re
import textwrap
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tagwright.actors import Invalid
from tagwright.actors.plant.loader import load_plant
from tagwright.api.schema import plant_schema

MANUAL = (Path(__file__).parents[3] / "docs" / "templates.md").read_text(encoding="utf-8")
OVENS = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
MIXERS = """\
templates:
  - name: mixer
    parameters: [id, limit]
    tags:
      - {path: Mixer<id>.Limit, type: float, initial: <limit>}
      - {path: Mixer<id>.Level, type: float, initial: 0}
instances:
  - {template: mixer, id: 1, limit: 80}
  - {template: mixer, id: 2, limit: 95}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text):
        Path("plant.yaml").write_text(textwrap.dedent(text), encoding="utf-8")
        entries = load_plant(Path("plant.yaml")).entries
        return {key: entry.spec for of in entries.values() for key, entry in of.items()}

    return load


@pytest.fixture
def errors(load):
    def errors(text):
        with pytest.raises(Invalid) as caught:
            load(text)
        return [str(problem) for problem in caught.value.problems]

    return errors


def one_tag(fields, values="id: 7", parameters="id"):
    return f"""
        templates: [{{name: t, parameters: [{parameters}], tags: [{{path: T, {fields}}}]}}]
        instances: [{{template: t, {values}}}]
    """


def test_the_manuals_plant_makes_forty_ovens(load):
    made = load(OVENS)
    assert (len(made), made["oven7"].port, made["Oven7.Fan"].address) == (160, 5007, "00001")
    assert [made[f"oven-{id}-hot"].triggers[0].threshold for id in (39, 40)] == [250, 180]


def test_the_manuals_placeholders_and_errors_are_the_real_ones(load, errors):
    rows = re.findall(r"^\| `(.*<.*)` \| `(.*)` \|", MANUAL, re.MULTILINE)
    assert len(rows) == 8
    for typed, filled in rows:
        assert load(one_tag(f"description: '{typed}'"))["T"].description == filled
    for right, wrong in ((".Temp, operator", ".Tmp, operator"), ("limit: 180", "limt: 180")):
        [error] = errors(OVENS.replace(right, wrong))
        assert error in MANUAL


@pytest.mark.parametrize(
    ("fields", "value", "initial"),
    [
        ("type: string, initial: <id>", "1.10", "1.10"),
        ("type: float, initial: <id>", "1.10", 1.1),
        ("type: float, initial: '<id>'", "80", 80.0),
        ("type: bool, initial: <id>", "on", True),
        ("initial: <id>", "'12'", "12"),
        ("initial: <id>0", "12", 120),
        ("initial: '<id>0'", "12", "120"),
        ("initial: <id>", "[a, 2]", ("a", 2)),
        ("initial: {n<id>: <id * 2>}", "0x10", {"n0x10": 32}),
    ],
)
def test_the_field_decides_the_type(load, fields, value, initial):
    made = load(one_tag(fields, f"id: {value}"))["T"].initial
    assert (made, isinstance(made, float)) == (initial, isinstance(initial, float))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"<>{}[],:#&*'\"\n\\ a", "<id>", ", min: 1", "- "])).map("".join))
def test_a_value_stays_text(load, text):
    made = load(one_tag("description: <id>, unit: a<id>z", f"id: {json.dumps(text)}"))["T"]
    assert (made.description, made.unit, made.min) == (text, f"a{text}z", None)


@pytest.mark.parametrize(
    "text",
    [
        "a < id > b",
        "for (i=0;i<id;i++) if (x>1) y",
        "x<id && y>2",
        "<b>bold</b><br><td>",
        "<ids>1</ids>",
        "<id.example.org> <...> if (i<id.length>0)",
        "v<<16>>16, v<<n>>n",
        "Ada <ada@example.org>",
        "a <class> b <a href> <1>",
    ],
)
def test_code_and_markup_are_left_alone(load, text):
    assert load(one_tag(f"description: '{text}'"))["T"].description == text


def test_placeholders_next_to_comparisons_and_markup(load):
    made = load(one_tag("description: 'x<<id> y><id> <b><id></b> <<id>><id></id>'"))
    assert made["T"].description == "x<7 y>7 <b>7</b> <id>7</id>"


def test_defaults_use_earlier_parameters_and_ranges_keep_zeros(load):
    made = load("""
        templates: [{name: t, parameters: [id, unit: <id + 1>], tags: [{path: T<id>, unit: <unit>}]}]
        instances: [{template: t, id: {from: 08, to: 10}}, {template: t, id: x, unit: y}]
    """)
    assert {path: tag.unit for path, tag in made.items()} == {
        "T08": "09",
        "T09": "10",
        "T10": "11",
        "Tx": "y",
    }


@pytest.mark.parametrize(
    ("right", "wrong", "line", "said"),
    [
        ("Mixer<id>.Limit", "Mixer<nr>.Limit", 5, 'no parameter "nr"'),
        ("<limit>", "<top>", 5, 'no parameter "top"'),
        ("initial: 0", "description: up to <Limit> l", 6, 'did you mean "limit"'),
        ("<limit>", "<limit / 2>", 5, "cannot be worked out"),
        ("<limit>", "<limit // (id - 1)>", 5, "divides by zero (in the instance mixer id=1 at plant.yaml:8)"),
        ("limit: 95", "limit: lots", 5, "(in the instance mixer id=2 at plant.yaml:9)"),
        ("initial: 0", "inital: 0", 6, "id=1 at plant.yaml:8; likewise in mixer id=2 at plant.yaml:9"),
        ("Mixer<id>.Level", "Level", 6, 'two instances make the tag "Level"'),
        ("id: 2", "id: 1", 5, "mixer id=1 at plant.yaml:8 does too"),
        ("id: 2, limit: 95", "id: 1, limit: 80", 9, "repeats the instance mixer id=1 at plant.yaml:8"),
        (", limit: 95", "", 9, "needs limit"),
        ("limit: 95", "limit: 95, speed: 1", 9, "no such parameter; it has id, limit"),
        ("limit: 95", "limit: 95, limit: 96", 9, "already given"),
        ("limit: 95", "limit: ", 9, "has no value"),
        ("limit: 95", "limit: [{a: 1}]", 9, "must be text"),
        ("id: 2", "id: {from: 3, to: 2}", 9, "must be a range"),
        ("id: 2", "id: [2]", 5, "is a list"),
        ("mixer, id: 2", "mixr, id: 2", 9, 'did you mean "mixer"'),
        ("template: mixer, id: 2", "id: 2", 9, "required"),
        ("[id, limit]", "[id, limit, id]", 3, "already a parameter"),
        ("[id, limit]", "[id, limit, a-b]", 3, "letters, digits"),
        ("[id, limit]", "id", 3, "must be a list"),
        ("[id, limit]", "[id: <limit>, limit]", 3, 'no parameter "limit"'),
        ("    tags:", "    instances:", 4, "no such key"),
        ("instances:", "  - {name: mixer}\ninstances:", 7, "already defined at plant.yaml:2"),
        ("id: 2", "id: {from: 2, to: 999999999}", 9, "20,000 instances"),
    ],
)
def test_one_mistake_gives_one_error(errors, right, wrong, line, said):
    [error] = errors(MIXERS.replace(right, wrong))
    assert error.startswith(f"plant.yaml:{line}: ")
    assert said in error


def test_a_broken_instance_hides_only_errors_that_may_follow_from_it(errors):
    rest = """
workflows: [{name: W, triggers: [{kind: tagChange, path: Mixer2.Level}], steps: [{kind: lgo}]}]"""
    missing, kind = errors(MIXERS.replace(", limit: 95", "") + rest)
    assert "needs limit" in missing
    assert 'no kind "lgo"' in kind


def test_an_instance_is_named_by_what_goes_into_names_and_never_by_a_password(errors):
    [error] = errors("""
        templates:
          - name: t
            parameters: [word, id]
            devices: [{name: b<id>, kind: mqtt, host: h, auth: {username: u, password: <word>}, port: x}]
        instances: [{template: t, word: hush, id: 4}]
    """)
    assert error.endswith("(in the instance t id=4 at plant.yaml:6)")


def test_what_would_grow_too_large_is_refused_before_it_is_made(errors):
    [error] = errors(one_tag(f"description: {'<id>' * 10_000}", f"id: {'x' * 16_000}"))
    assert "more than 2,000,000 values" in error
    doubling = ", ".join(f"p{n + 1}: <p{n}><p{n}>" for n in range(60))
    [error] = errors(one_tag("unit: <p60>", "p0: x", f"p0, {doubling}"))
    assert "longer than 16,384" in error


def test_templates_instances_and_scripts_may_be_in_any_file(tmp_path):
    (tmp_path / "kinds").mkdir()
    (tmp_path / "kinds" / "hello.js").write_text("return 1")
    handler = {"name": "H<id>", "message": "m<id>", "file": "hello.js"}
    template = {"name": "t", "parameters": ["id"], "handlers": [handler], "tags": [{"path": "T<id>"}]}
    (tmp_path / "kinds" / "t.json").write_text(json.dumps({"templates": [template]}))
    (tmp_path / "a.yaml").write_text(
        "instances: [{template: t, id: 1}]\nworkflows: [{name: W, triggers: [{kind: tagChange, path: T1}]}]"
    )
    assert load_plant(tmp_path).entries["handlers"]["h1"].spec.script == "return 1"


async def test_reload_edit_and_export(plant, load):
    await plant.start(MIXERS)
    plant.file.write_text("\n" + MIXERS.replace("95", "96") + "  - {template: mixer, id: 3, limit: 1}")
    changes = (await plant.appliance.reload())["changes"]
    assert [(each["action"], each["id"]) for each in changes] == [
        ("change", "Mixer2.Limit"),
        ("add", "Mixer3.Limit"),
        ("add", "Mixer3.Level"),
    ]
    refusal = await plant.api("PUT", "/tags/Mixer1.Level", {"type": "int"}, status=409)
    assert refusal["error"].endswith(f"{plant.file}:7 for the instance mixer id=1 at {plant.file}:9")
    exported = load(json.dumps(await plant.api("GET", "/plant")))
    assert exported == plant.appliance.plant.specs["tags"]


def test_the_schema_takes_placeholders_in_templates_only():
    validator = jsonschema.Draft202012Validator(plant_schema())
    plant = yaml.safe_load(OVENS)
    validator.validate(plant)
    assert not validator.is_valid({"devices": plant["templates"][0]["devices"]})
    for right, wrong in (("threshold", "treshold"), ("<5000 + id>", "high"), ("to: 39", "til: 39")):
        assert not validator.is_valid(yaml.safe_load(OVENS.replace(right, wrong)))
