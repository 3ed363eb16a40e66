"""Warnings: what loads, and is probably not what was meant."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from support.workflows import ON_IN, TAGS, log, plant_with, script, workflow
from tagwright.actors import Invalid
from tagwright.actors.condition import OPERATORS
from tagwright.actors.doubts.conditions import why_never_back, why_never_true
from tagwright.actors.doubts.variables import GIVEN_BY
from tagwright.actors.edge import Edge
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.tag_spec import TagSpec
from tagwright.api.cli import app

SAY = log("ran")
MORE_TAGS = """\
  - {path: Count, device: plc, address: count, type: uint16, writable: true}
  - {path: Level, device: plc, address: level, type: int16, scale: 0.1}
  - {path: Lot, type: string}
"""


@pytest.fixture
def doubts(tmp_path):
    def doubts(*workflows, handlers="", more=""):
        text = plant_with(*workflows, handlers=handlers).replace(TAGS, TAGS + MORE_TAGS) + more
        (tmp_path / "plant.yaml").write_text(text)
        return [str(each._replace(origin=None)) for each in load_plant(tmp_path / "plant.yaml").warnings]

    return doubts


def on(path, operator, threshold, kind="tagValue", more=""):
    return f"{{kind: {kind}, path: {path}, operator: '{operator}', threshold: {threshold}, {more}}}"


def write(path, value):
    return f"{{kind: write, path: {path}, value: {value}}}"


def send(name):
    return f"{{kind: sendMessage, name: {name}}}"


def hear(name):
    return f"{{kind: messageReceived, name: {name}}}"


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        (
            on("Count", ">", 65535),
            "threshold: Count > 65535 is never true: Count is at least 0 and at most 65535",
        ),
        (on("Count", "<", 0), "threshold: Count < 0 is never true"),
        (on("Level", ">", 5000), "threshold: Level > 5000 is never true: Level is at least -3276.8"),
        (on("In", "=", 1.5), "threshold: In = 1.5 is never true: In holds whole numbers"),
        (on("Out", ">", 100), "threshold: Out > 100 is never true"),
        (on("Flag", ">", 1), "threshold: Flag > 1 is never true: Flag is a bool"),
        (on("Any", ">", 1), "path: Any is a json tag"),
        (on("Count", ">=", 0, "tagEdge"), "threshold: it fires once and never re-arms"),
        (on("Count", ">", 3, "tagEdge", "hysteresis: 5"), "hysteresis: it fires once and never re-arms"),
        ("{kind: manual, while: {path: Flag, threshold: 2}}", "while.threshold: Flag = 2 is never true"),
        ("{kind: runFailed, of: Other one}", 'of: the plant files have no workflow or job "Other one"'),
        ("{kind: schedule, type: interval, time: '22:00'}", "time: this has no effect with type: interval"),
        ("{kind: schedule, type: cron, cron: 0 0 1 * mon}", "cron: Both day fields are set"),
    ],
)
def test_a_doubtful_trigger(doubts, trigger, expected):
    [doubt] = doubts(workflow(SAY, on=trigger))
    assert doubt.startswith(f"workflows[0].triggers[0].{expected}")
    assert doubts(workflow(SAY, on=trigger, more="enabled: false")) == []


@given(*[st.integers(-4, 4)] * 2, st.sampled_from(list(OPERATORS)), st.integers(-12, 12), st.integers(0, 3))
def test_never_means_for_no_value_of_the_tag(low, high, operator, doubled, hysteresis):
    low, high = sorted((low, high))
    tag = TagSpec.model_construct(path="T", type="int", min=low, max=high)
    edge = Edge.model_construct(path="T", operator=operator, threshold=doubled / 2, hysteresis=hysteresis)
    values = range(low, high + 1)
    assert (why_never_true(edge, tag) is None) == any(map(edge.holds_for, values))
    assert (why_never_back(edge, tag) is None) == any(map(edge.is_back, values))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (write("Out", 101), "would be refused: 101 is out of range"),
        (write("Out", '"{{ value }} kg"'), "Out takes a number, and anything around an expression"),
        (write("Flag", '"{{ value }}"'), "Flag takes true or false, and In holds a number"),
        (write("Out", "\"{{ tag('Lot') }}\""), "Out takes a number, and Lot holds text"),
        (log("{{ vaule }}"), 'no trigger or step gives the variable "vaule" (did you mean "value"?)'),
        (
            send("Lot/closed"),
            'nothing in the plant files listens for "Lot/closed" (did you mean "lot/closed"?)',
        ),
        (script("messages.send('nobody')"), 'listens for "nobody"'),
        (script("return tag('Tmp')"), 'no tag "Tmp" (did you mean "Temp"?)'),
        (script("writeTag('Temp', 1)"), "Temp is not writable"),
        (script("await workflows.run('nope')"), 'no workflow "nope"'),
        ("{kind: waitFor, path: Out, threshold: 200}", "Out = 200 is never true"),
        (f"{{kind: parallel, branches: [[{send('deep')}]]}}", "branches[0][0].name: nothing in the plant"),
    ],
)
def test_a_doubtful_step(doubts, step, expected):
    [doubt] = doubts(workflow(step, on=ON_IN), handlers="{name: h, message: lot/closed, script: return 1}")
    assert doubt.startswith("workflows[0].steps[0].") and expected in doubt


def test_what_is_right_raises_no_doubt(doubts):
    steps = [
        "{kind: set, variables: {limit: 5}}",
        "{kind: forEach, items: [1], steps: [{kind: log, message: '{{ item }} {{ index }} {{ limit }}'}]}",
        log("{{ lot | default(0) }} {{ lot if lot is defined else now() }} {{ $trigger.kind }}"),
        script("/* tag('No') */ console.log(`tag('No')`, tag('In' + 2), x.tag('No')) // writeTag('No', 1)"),
        send('"{{ path }}"'),
        write("Out", '"{{ value }}"'),
        "{kind: runWorkflow, workflow: Callee, parameters: {lot: 1}}",
    ]
    assert not doubts(
        workflow(*steps, on=ON_IN, last=log("{{ error }}")),
        workflow(log("{{ lot }}"), name="callee", on="{kind: startup}"),
        workflow(log("{{ lot }}"), name="listener", on=hear("from/outside")),
        workflow(SAY, name="text", on=on("Lot", ">", 5)),
    )


def test_doubtful_workflows_jobs_and_alarms(doubts):
    found = doubts(
        workflow(name="a"),
        workflow(SAY, name="b", on="{kind: startup, enabled: false}"),
        workflow(SAY, name="c", on="{kind: calledByWorkflow}"),
        more="jobs: [{name: j, schedule: '*/45 * * * *', action: {kind: write, path: Valv, value: 1}}]\n"
        "alarms: [{name: a, path: Out, operator: '>', threshold: 500}]",
    )
    expected = [
        "no steps",
        "all its triggers are disabled",
        "calls it",
        "each hour",
        'mean "Valve"',
        "never true",
    ]
    assert [part for part, doubt in zip(expected, found, strict=True) if part not in doubt] == []


@pytest.mark.parametrize(
    ("workflows", "loop"),
    [
        ([(ON_IN, write("In", 1))], "w0 -> In -> w0"),
        (
            [(ON_IN, script("writeTag('In2', 1)")), ("{kind: tagChange, path: In2}", write("In", 1))],
            "w0 -> In2 -> w1 -> In -> w0",
        ),
        ([(hear("a"), write("In", 1)), (ON_IN, send("a"))], 'w0 -> In -> w1 -> "a" -> w0'),
        ([("{kind: manual}", "{kind: runWorkflow, workflow: w0}")], "w0 -> a call -> w0"),
        (
            [(on("In", "=", 1, "tagEdge"), write("In", 2)), (on("In", "=", 2, "tagEdge"), write("In", 1))],
            "w0 -> In -> w1 -> In -> w0",
        ),
        ([(on("Count", ">", 0), write("Count", '"{{ value + 1 }}"'))], "w0 -> Count -> w0"),
        ([(on("Flag", "=", 1), write("Flag", "false"))], None),
        ([(on("In", ">", 9, "tagEdge"), write("In", 10))], None),
        ([("{kind: tagChange, path: Count}", write("Count", 0))], None),
        ([(f"{{kind: tagChange, path: In, steps: [{SAY}]}}, {{kind: startup}}", write("In", 1))], None),
    ],
)
def test_loops(doubts, workflows, loop):
    found = doubts(*(workflow(step, name=f"w{n}", on=trigger) for n, (trigger, step) in enumerate(workflows)))
    assert [re.search(r"this can loop: (.*)\. Unless", doubt)[1] for doubt in found] == [loop] * bool(loop)


def test_a_long_loop_and_many_warnings_stay_short(doubts):
    ring = [workflow(send(f"m{(n + 1) % 600}"), name=f"w{n}", on=hear(f"m{n}")) for n in range(600)]
    [doubt] = doubts(*ring)
    assert "..." in doubt and len(doubt) < 250
    found = doubts(workflow(*[send("nobody")] * 150))
    assert len(found) == 101 and found[-1] == "there are 50 more warnings"


def test_the_variables_that_are_taken_for_given_are_those_in_the_manual():
    docs = Path(__file__).parents[3] / "docs"
    manual = (docs / "triggers.md").read_text() + (docs / "alarms.md").read_text()
    assert [name for names in GIVEN_BY.values() for name in names if f"`{name}`" not in manual] == []


DOUBTFUL = """\
tags: [{path: T, type: uint16}]
workflows:
  - name: Press #2
    triggers:
      - kind: tagValue
        path: T
        threshold: -1
    steps:
      - kind: script
        script: |
          let a = 1;
          writeTag("U", a);
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_check_lists_warnings_with_their_lines(tmp_path, encoding):
    (file := tmp_path / "plant.yaml").write_bytes(DOUBTFUL.replace("\n", "\r\n").encode(encoding))
    result = CliRunner().invoke(app, ["check", str(file)])
    assert result.exit_code == 0 and "is valid, with warnings: 1 tag, 1 workflow." in result.stdout
    assert re.findall(r"Warning: .*plant.yaml:(\d+): ", result.stderr) == ["3", "7", "12"]
    assert CliRunner().invoke(app, ["check", "--strict", str(file)]).exit_code == 2


def test_a_warning_in_a_template_is_given_once_with_its_instances(tmp_path):
    (file := tmp_path / "plant.yaml").write_text(f"""
templates:
  - name: mixer
    parameters: [id]
    workflows: [{workflow(send("nobody"), name="w<id>")}]
instances: [{{template: mixer, id: 1}}, {{template: mixer, id: 2}}]
""")
    [warning] = load_plant(file).warnings
    assert warning.origin.line == 5 and "likewise in" in warning.message


async def test_warnings_are_logged_at_the_start_and_given_by_a_reload(plant, caplog):
    await plant.start(plant_with(workflow(send("nobody"))))
    [warning] = (await plant.appliance.reload(plan_only=True))["warnings"]
    assert "plant.yaml:" in warning and [each.getMessage() for each in caplog.records] == [warning]


@pytest.mark.parametrize("rest", ["", "# Press shop\n", "name: Press shop\ntags:\n"])
async def test_a_file_that_was_cut_to_nothing_does_not_empty_the_plant(plant, rest):
    await plant.start("tags: [{path: T, initial: 1}]")
    plant.file.write_text(rest)
    with pytest.raises(Invalid, match="now defines nothing"):
        await plant.appliance.reload()
    assert plant.value("T") == 1
    plant.file.write_text("tags: []")
    assert [change["action"] for change in (await plant.appliance.reload())["changes"]] == ["remove"]


async def test_one_emptied_file_of_a_folder_is_refused_unless_its_content_has_moved(plant):
    plant.file = plant.folder / "plant"
    plant.file.mkdir()
    (plant.file / "a.yaml").write_text("tags: [{path: A}]")
    (plant.file / "b.yaml").write_text("tags: [{path: B}]")
    await plant.start()
    (plant.file / "b.yaml").write_text("")
    with pytest.raises(Invalid, match=r"b\.yaml now defines nothing"):
        await plant.appliance.reload()
    (plant.file / "a.yaml").write_text("tags: [{path: A}, {path: B}]")
    [warning] = (await plant.appliance.reload())["warnings"]
    assert warning.endswith("b.yaml:1: this file is empty")


@pytest.mark.parametrize("value", ["{{", "{{ now() }}", "{% if"])
def test_a_job_is_told_that_its_value_takes_no_expression(doubts, value):
    job = f"jobs: [{{name: J, schedule: '@daily', action: {{kind: write, path: Lot, value: '{value}'}}}}]\n"
    (doubt,) = doubts(more=job)
    assert "a job writes its value as it is typed" in doubt


def test_an_alarms_steps_are_searched_for_unknown_variables(doubts):
    steps = log("{{ alarm.name }} {{ reminder }} {{ value }} {{ vaule }}")
    [doubt] = doubts(more=f"alarms: [{{name: a, path: In, threshold: 1, onRaise: [{steps}]}}]")
    assert doubt.startswith("alarms[0].onRaise[0].message") and '"vaule" (did you mean "value"?)' in doubt


def test_a_scripts_syntax_is_reported_with_the_other_errors_of_its_definition(doubts):
    handler = "{name: h, mesage: m, script: 'return )'}"
    with pytest.raises(Invalid) as refusal:
        doubts(workflow(write("Nope", 1), script("if (x {")), handlers=handler)
    fields = [each.field for each in refusal.value.problems if "SyntaxError" in each.message]
    assert fields == ["workflows[0].steps[1].script", "handlers[0].script"]


def test_a_login_that_is_typed_as_one_text_is_not_repeated(doubts):
    step = "{kind: http, url: 'http://127.0.0.1', headers: 'Authorization: hush'}"
    with pytest.raises(Invalid) as refusal:
        doubts(workflow(step), more="smtp: {host: 127.0.0.1, from: a@example.com, auth: 'ada:hush'}")
    assert str(refusal.value).count("not text") == 2 and "hush" not in str(refusal.value)
