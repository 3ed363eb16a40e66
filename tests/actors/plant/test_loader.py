import json
import textwrap

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tagwright.actors import Invalid
from tagwright.actors.plant.loader import load_plant

GOOD = """\
name: Presserij één
timeZone: Europe/Brussels
retention: {days: 30}
devices:
  - {name: plc, kind: modbus, host: 127.0.0.1, port: 5020}
tags:
  - {path: Oven.Temp, device: plc, address: 40001, type: float32, unit: °C}
  - {path: Oven.Fan, device: plc, address: 00001, type: bool, writable: true}
  - {path: Count, type: int, initial: 0, min: 0}
workflows:
  - name: Oven hot
    triggers:
      - {kind: tagEdge, path: Oven.Temp, operator: ">", threshold: 250}
    steps:
      - {kind: write, path: Oven.Fan, value: true}
      - kind: if
        condition: "{{ value > 300 }}"
        then:
          - kind: log
            message: |
              Oven at {{ value }} °C
"""


@pytest.fixture
def load(tmp_path):
    def load(content, name="plant.yaml"):
        file = tmp_path / name
        file.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return load_plant(file)

    return load


@pytest.fixture
def errors(load):
    def errors(content, name="plant.yaml"):
        with pytest.raises(Invalid) as caught:
            load(content, name)
        return [f"{each.origin.line}: {each._replace(origin=None)}" for each in caught.value.problems]

    return errors


def dumped(plant):
    specs = [entry.spec for entries in plant.entries.values() for entry in entries.values()]
    return [model.model_dump() for model in (plant.settings, *specs)]


def test_a_definition_knows_its_id_its_line_and_what_it_uses(load):
    entry = load(GOOD).entries["workflows"]["oven-hot"]
    assert entry.origin.line == 11
    assert set(entry.uses) == {("tags", "Oven.Temp"), ("tags", "Oven.Fan")}


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "---\n", "tags:\nworkflows: []\n"])
def test_every_section_is_optional(load, content):
    assert not any(load(content).entries.values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_the_same_plant(load, errors, encoding):
    assert dumped(load(GOOD.replace("\n", "\r\n").encode(encoding))) == dumped(load(GOOD))
    [error] = errors(GOOD.replace("min:", "mni:").replace("\n", "\r\n").encode(encoding))
    assert error.startswith("9: tags[2].mni")


def test_a_file_in_a_windows_code_page_is_refused_at_its_line(errors):
    [error] = errors(GOOD.replace("één", "1").encode("cp1252"))
    assert error.startswith("7: ") and "save the file with the encoding UTF-8" in error


@pytest.mark.parametrize(
    "options", [{}, {"indent": "\t"}, {"separators": (",", ":")}, {"ensure_ascii": False}]
)
def test_json_is_read_as_json_means_it(load, options):
    initial = {
        "<<": {"a": 1},
        "text": ["🔥 \\ud83d\\udd25 / \b", "007", "true"],
        "n": [1e-7, 1e22, -0.5, None],
    }
    text = json.dumps({"tags": [{"path": "T", "initial": initial}]}, **options)
    spec = load(text.encode("utf-8-sig"), "Plant.JSON").entries["tags"]["T"].spec
    assert json.dumps(spec.initial) == json.dumps(initial)


@pytest.mark.parametrize(
    ("kind", "typed", "expected"),
    [
        *(
            ("string", text, text)
            for text in ("22:00", "08:00", "1.10", "NO", "on", "010", "true", "2027-01-04")
        ),
        *(("json", text, text) for text in ("22:00", "NO", "010", "1_000", ".inf", "2027-01-04")),
        ("json", "[1.10, true, null, '5', 0x1F]", (1.1, True, None, "5", 31)),
        ("bool", "on", True),
        ("bool", "NO", False),
        ("float", "1e3", 1000.0),
        ("float", "5", 5.0),
    ],
)
def test_the_schema_decides_types_and_not_yaml(load, kind, typed, expected):
    plant = load(f"tags:\n  - path: T\n    type: {kind}\n    initial: {typed}\n")
    assert repr(plant.entries["tags"]["T"].spec.initial) == repr(expected)


def test_names_and_addresses_stay_as_typed(load):
    tags = load(GOOD.replace("Count", "1.10")).entries["tags"]
    assert tags["Oven.Fan"].spec.address == "00001"
    assert tags["1.10"].spec.path == "1.10"


def test_anchors_and_merges(load):
    tags = load("tags:\n  - &a {path: A, type: int, max: 5}\n  - {<<: *a, path: B}\n").entries["tags"]
    assert (tags["B"].spec.type, tags["B"].spec.max) == ("int", 5)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name: a\nname: b", '2: "name" is already given on line 1'),
        ("name: a\n---\nname: b", "3: name: this is already given at"),
        ("name: a\ntgas: []", '2: tgas: there is no such key (did you mean "tags"?)'),
        ("timeZone: Europe", '1: timeZone: The gateway doesn\'t know the time zone "Europe"'),
        ("retention:\n  days: 5\n  runs: 0", "3: retention.runs: must be greater than or equal to 1"),
        ("- path: A", "1: a plant file is a mapping"),
        ("tags:\n  path: A", '1: tags: must be a list, with "- " before each item'),
        ("tags:\n  - A", "2: tags[0]: must be a mapping"),
        ("tags:\n  - path: A\n  - path: A", '3: tags[1]: the tag "A" is already defined at'),
        ("tags:\n  - type: int", "2: tags[0].path: this is required"),
        ("tags:\n  - path: 'A '", "2: tags[0].path: must not be blank, or begin or end with a space"),
        ("tags:\n  - path: A\n    max: 0,5", "3: tags[0].max: must be a number, with a point for decimals"),
        ("tags:\n  - {path: A, max: 0,5}", "2: tags[0].5: there is no such key (a value with a comma"),
        (
            "tags:\n  - path: A\n    intial: 1",
            '3: tags[0].intial: there is no such key (did you mean "initial"?)',
        ),
        ("tags:\n  - path: A\n    type: int\n    initial: 1.5", "4: tags[0].initial: A takes a whole number"),
        ("tags:\n  - path: A\n    max: 1\n    initial: 2", "4: tags[0].initial: 2 is out of range"),
        ("tags:\n  - path: A\n    max: 1\n    min: 2", "4: tags[0].min: is above max"),
        ("tags:\n  - path: A\n    address: 40001", "3: tags[0].address: this needs a device"),
        ("tags:\n  - path: A\n    device: plc", '3: tags[0].device: there is no device "plc"'),
        (
            "devices:\n  - name: a\n    kind: modbs",
            '3: devices[0].kind: there is no kind "modbs" (did you mean',
        ),
        ("workflows:\n  - name: W", "2: workflows[0].triggers: No trigger node found in workflow"),
        ("tags:\n\t- path: A", "2: indent with spaces, not tabs"),
        ("tags:\n\xa0\xa0- path: A", "2: this line has no-break spaces"),
        ("retention:\n\xa0\xa0days: 5", "2: this line has no-break spaces"),
        ("\nname: \u201cOven\u201d", "2: these are a word processor's quotes"),
        ("\nname:\xa0a", "2: this line has no-break spaces"),
        ("name: a\ntimeZone:\xa0UTC\n", "2: this line has no-break spaces"),
        ("tags:\n  -\xa0path: A", "2: this line has no-break spaces"),
        ("tags:\n  - {path: A, type: int\xa0}", "2: this line has no-break spaces"),
        ("```yaml\nname: a\n```", "1: this is a fence from a Markdown page"),
        ("name: a\n```\n", "2: this is a fence from a Markdown page"),
        ("name: a\n<<<<<<< HEAD\ntags: []\n=======\n", "3: this file has a merge conflict"),
        ("name: a\n\0\0\0", "2: this line has zero bytes"),
        ("alarms:\n  - operator: >=\n", "2: put quotes around an operator"),
        ("alarms:\n  - {operator: >, threshold: 1}", "2: put quotes around an operator"),
        (
            "tags: [{path: A}]\nalarms:\n  - name: a\n    path: A\n    operator: >\n",
            "5: alarms[0].operator: put quotes",
        ),
        (
            "tags: [{path: A}]\nalarms: [{name: a, path: A, threshold: }]",
            "2: alarms[0].threshold: give a number",
        ),
        (
            'handlers:\n  - {name: h, message: m, file: "js\\new.js"}',
            "2: handlers[0].file: a backslash between",
        ),
        ("tags:\n  - {path: null}", "2: tags[0].path: this is required"),
        ("\nname: a\x1a", "2: this line has the invisible character U+001A"),
        ("\nname: */5 * * * *", "2: put quotes around a value that begins with * or @"),
        ("\nname: @daily", "2: put quotes around a value that begins with * or @"),
        ("\nname: {{ value }}", "2: put quotes around a value that has an expression"),
        ("\nname: {{ value }} kg", "2: put quotes around a value that has an expression"),
        ("\nname: !!python/name:os.getcwd a", "2: put quotes around a value that begins with !"),
        ("\nname: !%c0%80 a", "2: put quotes around a value that begins with !"),
        ("\nname: Note: hot", '2: check the indentation, and put quotes around a value that has ": "'),
        ('\nname: "\\\\AF01\\Plant"', "2: a backslash between double quotes starts an escape"),
        ('\nname: "\\\\AF01\\Works"', "2: a backslash between double quotes starts an escape"),
        ("\ntags: [{path: A}\n", "2: did not find expected ',' or ']'"),
        ("\nname: *a", "2: there is no anchor &a above this line"),
        ("\n<<: [1]", "2: << takes mappings"),
        ("\nname: " + "[" * 5000, "2: this is nested more than 100 deep"),
    ],
    ids=lambda text: text[:40],
)
def test_an_error_names_its_line_and_what_to_do(errors, content, expected):
    [error] = errors(content.encode())
    assert error.startswith(expected)


@pytest.mark.parametrize("comment", ["// note", "/* note */"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_comment_in_json_is_named(load, errors, comment, encoding):
    text = '{"name": "a // b",\r\n"retention": {"days": 5 COMMENT\r\n}}'
    [error] = errors(text.replace("COMMENT", comment).encode(encoding), "plant.json")
    assert error.startswith("2: JSON has no comments")
    assert load(text.replace("COMMENT", "").encode(encoding), "plant.json").settings.name == "a // b"


def test_a_hint_is_the_same_in_utf_16(errors):
    text = "name: a\r\njobs:\r\n  - schedule: @daily\r\n"
    assert errors(text.encode("utf-16")) == errors(text.encode())


def test_letter_case_and_empty_keys_that_can_mean_one_thing_only(load):
    sloppy = GOOD.replace("modbus,", "Modbus, unitId: null, description: ,").replace("float32", "FLOAT32")
    sloppy = sloppy.replace("kind: if", "kind: IF").replace("kind: log", "label:\n            kind: Log")
    assert dumped(load(sloppy.replace("days: 30", "days: 30, runs: ~"))) == dumped(load(GOOD))


def test_an_empty_value_of_the_user_s_own_is_not_dropped(errors):
    step = "{kind: http, url: 'http://127.0.0.1/', headers: {X-Lot: }}"
    found = errors(f"workflows: [{{name: w, triggers: [{{kind: manual}}], steps: [{step}]}}]")
    assert "1: workflows[0].steps[0].headers.X-Lot: must be text, not empty" in found


def test_the_errors_of_one_definition_are_capped(errors):
    steps = "      - {kind: log, mesage: a, message: a}\n" * 3000
    found = errors(f"workflows:\n  - name: w\n    triggers: [{{kind: manual}}]\n    steps:\n{steps}")
    assert len(found) == 51 and found[-1].endswith("there are 2,950 more errors from here on")


def test_a_script_s_syntax_error_is_at_the_line_where_it_was_typed(tmp_path):
    (tmp_path / "next.js").write_bytes("// é\r\nlet a;\r\nlet b = (;\r\n".encode("utf-8-sig"))
    (tmp_path / "plant.yaml").write_text("""\
handlers:
  - {name: a, message: m, file: next.js}
  - name: b
    message: m
    script: |
      let a = await workflows.run("w");
      return a +* 2;
  - {name: c, message: m, script: "let a;\\nlet a;"}
  - {name: d, message: m, script: "for (;;);"}
tags: [{path: A, typ: int}]
""")
    with pytest.raises(Invalid) as caught:
        load_plant(tmp_path / "plant.yaml")
    found = [str(each).removeprefix(f"{tmp_path}/") for each in caught.value.problems]
    assert [text.split(": ")[0] for text in found] == [
        "next.js:3",
        "plant.yaml:7",
        "plant.yaml:8",
        "plant.yaml:10",
    ]
    assert "handlers[1].script: SyntaxError" in found[1] and found[2].endswith("(line 2 of the script)")


def test_a_key_of_some_other_model_is_not_suggested(errors):
    assert errors("tags: [{path: A, name: B, hots: C}]") == [
        "1: tags[0].name: there is no such key",
        "1: tags[0].hots: there is no such key",
    ]


def test_all_errors_come_together_in_order_and_none_follows_from_another(errors):
    changes = {
        "5020": "fifty",
        "initial: 0": "initial: none",
        "threshold": "treshold",
        "> 300": ">",
        "30}": "x}",
    }
    content = GOOD
    for old, new in changes.items():
        content = content.replace(old, new, 1)
    assert [error.split(": ")[:2] for error in errors(content)] == [
        ["3", "retention.days"],
        ["5", "devices[0].port"],
        ["9", "tags[2].initial"],
        ["13", "workflows[0].triggers[0].treshold"],
        ["17", "workflows[0].steps[1].condition"],
    ]


@pytest.mark.parametrize(
    ("first", "link", "links", "message"),
    [
        ("[1]", "[" + "*a, " * 9 + "]", 12, "aliases repeat more than"),
        ("x" * 100_000, "[" + "*a, " * 9 + "]", 4, "aliases repeat more than"),
        ("[1]", "[" * 80 + "*a" + "]" * 80, 30, "nested more than 100 deep"),
    ],
    ids=["many", "long", "deep"],
)
def test_aliases_cannot_get_round_the_limits(errors, first, link, links, message):
    items = "".join(f"      - &a {item}\n" for item in [first, *[link] * links])
    [error] = errors(f"tags:\n  - path: A\n    initial:\n{items}")
    assert message in error


def test_a_folder_is_one_plant(tmp_path):
    plant = tmp_path / "plant"
    files = {
        "plant/a.yaml": "tags: [{path: A, device: plc}]",
        "plant/line 1/b.YML": "tags: [{path: B}]\n---\ntags: [{path: C}]",
        "plant/z.json/z.json": '{"devices": [{"name": "plc", "kind": "standIn"}]}',
        "shared/d.yaml": "tags: [{path: D}]",
        **dict.fromkeys(
            ["plant/notes.txt", "plant/.a.yaml", "plant/.git/x.yaml", "plant/scenarios/x.yaml"], "["
        ),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (plant / "linked").symlink_to(tmp_path / "shared")
    assert list(load_plant(plant).entries["tags"]) == ["A", "B", "C", "D"]

    (plant / "copy.yaml").write_text("\ntags: [{path: A}]")
    with pytest.raises(Invalid, match=r"copy\.yaml:2: .* already defined at .*a\.yaml:1$"):
        load_plant(plant)
    (plant / "line 1" / "loop").symlink_to(plant)
    with pytest.raises(Invalid, match="is a link to a folder that it is in"):
        load_plant(plant)


def test_what_refers_to_an_unreadable_file_is_not_blamed(tmp_path):
    (tmp_path / "a.yaml").write_text("tags: [{path: A, device: plc}]")
    (tmp_path / "b.yaml").write_text("devices: [{name: plc")
    with pytest.raises(Invalid) as caught:
        load_plant(tmp_path)
    assert [problem.origin.file for problem in caught.value.problems] == [str(tmp_path / "b.yaml")]


@pytest.mark.parametrize(
    ("name", "message"), [("", "has no .yaml"), ("absent.yaml", "No such file"), ("x" * 300, "too long")]
)
def test_a_path_that_is_no_plant(tmp_path, name, message):
    with pytest.raises(Invalid, match=message):
        load_plant(tmp_path / name)


def loads_or_gives_lines(load, content):
    try:
        load(content)
    except Invalid as invalid:
        assert invalid.problems
        for problem in invalid.problems:
            assert problem.message and problem.origin.line >= 1


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@pytest.mark.parametrize(
    "wrong", [None, "", "x", "-1", "1e999", "{{ x }}", [], [[]], [None], {}, {"kind": []}]
)
def test_any_value_in_any_place_loads_or_is_an_error_with_a_line(load, wrong):
    plant = yaml.load(GOOD, yaml.BaseLoader)
    for node, key in places(plant):
        right, node[key] = node[key], wrong
        loads_or_gives_lines(load, json.dumps(plant).replace('"true"', "true").encode())
        node[key] = right


noise = st.binary(max_size=3) | st.sampled_from(
    [
        text.encode()
        for text in [*"{}[]:,-&*!|>'\"%@`#?\\\t\n\r ", "<<: ", "&a ", "*a", "---\n", "%TAG ! %ff", "!%ff "]
    ]
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.integers(0, 12), noise), min_size=1, max_size=3))
def test_a_damaged_file_loads_or_gives_errors_with_lines(load, damage):
    content = GOOD.encode()
    for at, lost, added in damage:
        content = content[:at] + added + content[at + lost :]
    loads_or_gives_lines(load, content)
