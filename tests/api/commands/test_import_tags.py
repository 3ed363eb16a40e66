import json
import textwrap
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.tag_list import draft
from tagwright.api.cli import app

CLEAN = """\
path,device,address,type,writable,deadband,unit
Oven.Temp,plc,40001,float32,,0.5,°C
Oven.Fan,plc,00001,bool,true,,
"""
SECTION = """\
tags:
  - {path: Oven.Temp, device: plc, address: "40001", type: float32, deadband: 0.5, unit: °C}
  - {path: Oven.Fan, device: plc, address: "00001", type: bool, writable: true}
"""
DEVICES = "devices:\n  - {name: plc, kind: modbus, host: 127.0.0.1}\n"
NEW = "{path: New, type: int}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.chdir(tmp_path / "site")


def run(table, *options):
    Path("tags.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    return CliRunner().invoke(app, ["import-tags", "tags.csv", *options], catch_exceptions=False)


def tags(table, *options):
    result = run(table, *options)
    assert result.exit_code == 0, result.stderr
    return yaml.safe_load(result.stdout)["tags"]


def problems(table, *options):
    result = run(table, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def imported(plant, table="path,type\nNew,int\n", *options, name="plant.yaml"):
    Path(name).write_bytes(plant.encode())
    result = run(table, "--plant", name, *options)
    assert result.exit_code == 0, result.stderr
    return Path(name).read_bytes().decode()


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("0.5", "0,5").replace("true", "WAHR"),
        CLEAN.replace("0.5", '"0,5"').replace("true", "x"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        'Name,Press shop\n"Tags, as of May,,\n,,,\n\n' + CLEAN.replace("\nOven.F", "\n,,,\n\n# Fans\nOven.F"),
        CLEAN.replace("path,device,address,type", " Tag Name ,DEVICE,Address,data_type"),
        CLEAN.replace(",", " , ").replace("float32", "REAL").replace("bool", "Boolean"),
        CLEAN.replace("00001", "1"),
        CLEAN.replace("00001", '"=""00001"""'),
        CLEAN.replace("true,,", "TRUE") + CLEAN.partition("\n")[0],
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    ],
    ids=range(13),
)
def test_however_it_was_saved(table):
    assert run(table).stdout == SECTION


def test_another_encoding_is_named_by_the_user():
    assert "tags.csv:2: this line is not text in UTF-8" in problems(CLEAN.encode("cp1252"))
    assert run(CLEAN.encode("cp1252"), "--encoding", "cp1252").stdout == SECTION
    assert "no text encoding" in problems(CLEAN, "--encoding", "hex")


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1.234,5", "1,234.5", "1 234,5", "1'234.5"], [], [1234.5] * 4),
        (["1,234,567", "0,125", "\u22122", "1,5E-03", "0x10"], [], [1234567, 0.125, -2, 0.0015, 16]),
        (["1,500", "0,5"], [], [1.5, 0.5]),
        (["1.500"], ["--decimal", "comma"], [1500]),
        (["1.500"], ["--decimal", "point"], [1.5]),
    ],
)
def test_numbers(cells, options, values):
    table = "path;max\n" + "".join(f"T{at};{cell}\n" for at, cell in enumerate(cells))
    assert [tag["max"] for tag in tags(table, *options)] == values


def test_an_initial_value_is_read_by_the_tags_type():
    table = 'path;type;initial\nA;string;1.10\nB;bool;ja\nC;json;"{""a"": [1]}"\nD;float;2,5\nE;;007\nF;;FAUX'
    assert [tag["initial"] for tag in tags(table)] == ["1.10", True, {"a": [1]}, 2.5, "007", False]


def test_notes_are_the_description_unless_there_is_one():
    assert tags("path,Notes\nLu\u0308fter,a") == [{"path": "Lüfter", "description": "a"}]
    assert tags("path,Notes,Description\nA,a,b") == [{"path": "A", "description": "b"}]


def test_sentinels():
    (tag,) = tags("path,device,address,sentinels\nA,plc,40001,-32768; 0xFFFF")
    assert tag["sentinels"] == [-32768, "0xFFFF"]


def test_the_default_device_spares_memory_tags_and_rows_with_their_own():
    table = "path,device,address,initial\nA,,40001,\nB,other,40001,\nC,,,0\n"
    assert [tag.get("device") for tag in tags(table, "--device", "plc")] == ["plc", "other", None]


def test_a_list_of_only_coils_needs_the_users_word():
    table = "path,device,address,type\nA,plc,17,bool\n"
    assert 'tags.csv:2: address: "17" may be the coil 00017' in problems(table)
    assert tags(table, "--coil-numbers")[0]["address"] == "00017"
    plant = "devices: [{name: plc, kind: mqtt, host: localhost}]\n"
    assert 'address: "17"' in imported(plant, table)


def test_columns_can_be_left_out():
    assert tags("path,type,Cabinet,\nA,int,7,x", "--ignore", "cabinet", "--ignore", "") == [
        {"path": "A", "type": "int"}
    ]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("", "has no header"),
        (b"PK\x03\x04", "is a workbook"),
        ("path,type\n,,\n", ":1: there are no tags"),
        ("path;max\nA;1,500", ':2: max: "1,500" is 1.5 with --decimal comma, and 1500'),
        ("path;max\nA;1.500\nB;0,5", ':2: max: "1.500" is 1.5'),
        ('path,max\nA,"1,500"', ':2: max: "1,500"'),
        ("path;max\nA;1.2.3", ':2: max: "1.2.3" is not a number'),
        ("path;max\nA;1e999", "not a number"),
        ("path,max\nA,0,5", ":2: this row has 3 cells"),
        ("path,max,unit\nA,0,5,\nB,1,", ":2: this row has 4 cells"),
        ('path,unit\nA,"m\nB,s', ':2: a cell that begins with "'),
        ('"path,unit\nA,m', ':1: a cell that begins with "'),
        ("path,scael\nA,2", ':1: tags have no "scael" (did you mean "scale"?)'),
        ("path,\nA,2", "column 2 has no name"),
        ("path,Tag\nA,B", "both give the path"),
        ("path,type\nOvens\nA,int", ":2: path: this row looks like a heading"),
        ("path,type,max\nA,int,5\nTotal,,5", ":3: path: this row looks like a heading or a total"),
        ("path,type\n,int", ":2: path: this is required"),
        ("path,type\n#REF!,int", ":2: path: #REF! is the spreadsheet's own error"),
        ("path,type\nA\0,int", "U+0000"),
        ("path,type\nA,int\n\nA,int", ':4: path: "A" is already on line 2'),
        ("path,device\nA,plc", ":2: address: a device's tag needs one"),
        ("path,device,address,writable\nA,p,a,maybe", ":2: writable:"),
        ('path,device,address,sentinels\nA,p,a,"65535,32767"', "put ; between"),
        ("path,device,address,type\nA,p,0,bool\nB,p,1,bool\nC,p,40001,int16", ":3: address:"),
        ("path,device,address,type\nA,p,10001,bool\nB,p,400001,int16", ":2: address: among six-digit"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_with_its_row(table, problem):
    assert problem in problems(table)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.text(st.sampled_from("aé1 :#,-'\"\\{}[]&*!\n\t😀~"), min_size=1) | st.sampled_from(["NO", "null"]))
def test_text_stays_text(text):
    table = 'path,type,description\nA,int,"' + text.replace('"', '""') + '"'
    for name in ("plant.yaml", "plant.json"):
        imported("", table, name=name)
        assert load_plant(Path(name)).entries["tags"]["A"].spec.description == text.strip()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"tags:\n  - {NEW}\n"),
        ("# Empty", f"# Empty\ntags:\n  - {NEW}\n"),
        ("name: Über 😀 # hi\n", f"name: Über 😀 # hi\n\ntags:\n  - {NEW}\n"),
        (f"{DEVICES}\n# Then\nname: A\n", f"{DEVICES}\ntags:\n  - {NEW}\n\n# Then\nname: A\n"),
        ("tags: # none\nname: A", f"tags: # none\n  - {NEW}\nname: A"),
        ("tags: []  # none\n", f"tags:  # none\n  - {NEW}\n"),
        ("tags: [{path: A}]\n", f"tags: [{{path: A}},\n       {NEW}]\n"),
        ("tags:\n- path: A # é\n\n# Next\nname: B\n", f"tags:\n- path: A # é\n- {NEW}\n\n# Next\nname: B\n"),
        (
            "\ufeffname: é\r\ntags:\r\n    - path: A\r\n",
            f"\ufeffname: é\r\ntags:\r\n    - path: A\r\n    - {NEW}\r\n",
        ),
        (
            "tags:\n  - path: A\n    unit: |\n      m\n\nname: B\n",
            f"tags:\n  - path: A\n    unit: |\n      m\n  - {NEW}\n\nname: B\n",
        ),
        ("tags:\n  - path: A\n---\nname: B\n", f"tags:\n  - path: A\n  - {NEW}\n---\nname: B\n"),
    ],
)
def test_only_the_new_lines_differ(before, after):
    assert imported(before) == after


@pytest.mark.parametrize("indent", [None, 2, "\t"])
@pytest.mark.parametrize(
    "plant", [{}, {"name": "😀"}, {"tags": []}, {"tags": None}, {"tags": [{"path": "A"}]}]
)
def test_a_json_plant_stays_json(plant, indent):
    after = json.loads(imported(json.dumps(plant, indent=indent), name="plant.json"))
    assert after == plant | {"tags": [*(plant.get("tags") or []), {"path": "New", "type": "int"}]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_update_changes_only_the_cells_that_differ(newline):
    before = """\
        tags:
          - {unit: m, path: A, max: 1, type: float}  # flow
          - path: B   # block
            min: 1.0  # same
            unit: m   # goes
            description: kept
          - {path: C, max: 3}
        """
    after = """\
        tags:
          - {path: A, max: 2.5, type: float, min: 0}  # flow
          - path: B   # block
            min: 1.0  # same
            description: kept
            max: 9
          - {path: C, max: 3}
          - {path: D, max: 4}
        """
    before, after = (textwrap.dedent(text).replace("\n", newline) for text in (before, after))
    table = "path,min,max,unit\nA,0,2.5,\nB,1,9,\nC,,3,\nD,,4,\n"
    assert imported(before, table, "--update") == after
    assert run(table, "--plant", "plant.yaml", "--update").stdout == "Tags in plant.yaml: 4 unchanged.\n"


def test_all_problems_come_together_and_nothing_changes():
    plant = f"{DEVICES}tags:\n  - {{path: Old}}\n  - {{path: Broken, type: nope}}\ntimeZone: Mars/Base\n"
    Path("plant.yaml").write_text(plant)
    table = """\
        path,device,address,type,scale
        Good,plc,40001,int16,
        Old,plc,40002,int16,
        A,plx,40003,int16,
        B,plc,40004,,
        C,plc,40005,int16,much
        """
    found = problems(table, "--plant", "plant.yaml").splitlines()
    assert [line.split(": ")[:2] for line in found] == [
        ["plant.yaml:5", "tags[1].type"],
        ["plant.yaml:6", "timeZone"],
        ["tags.csv:3", "path"],
        ["tags.csv:4", "device"],
        ["tags.csv:5", "type"],
        ["tags.csv:6", "scale"],
    ]
    assert "already exists at plant.yaml:4: --update" in found[2]
    assert Path("plant.yaml").read_text() == plant
    assert sorted(file.name for file in Path().iterdir()) == ["plant.yaml", "tags.csv"]


def workflow(step):
    return f"workflows:\n  - {{name: W, triggers: [{{kind: manual}}], steps: [{step}]}}\n"


def test_a_plant_may_be_waiting_for_the_tags_but_an_update_may_not_break_it():
    plant = imported(workflow("{kind: write, path: New, value: 1}"))
    assert "plant.yaml:2: workflows[0]" in problems(
        "path,type\nNew,bool", "--plant", "plant.yaml", "--update"
    )
    assert Path("plant.yaml").read_text() == plant


def test_an_update_does_not_reach_other_tags_through_an_anchor():
    Path("plant.yaml").write_text("tags:\n  - &a {path: A, max: 1}\n  - {<<: *a, path: B}\n")
    assert "change it by hand" in problems("path,max\nA,2", "--plant", "plant.yaml", "--update")


def test_a_folder_gets_a_file_and_its_tags_are_updated_where_they_are():
    Path("plant/line").mkdir(parents=True)
    Path("next.js").write_text("return 1")
    Path("plant/main.yaml").write_text(DEVICES + workflow("{kind: script, file: ../next.js}"))
    Path("plant/line/old.yml").write_text("tags:\n  - {path: Oven.Temp}\n")
    result = run(CLEAN, "--plant", "plant", "--update")
    assert result.stdout == "Tags in plant/line/old.yml, plant/tags.yaml: 1 added, 1 updated.\n"
    header, temperature, fan = SECTION.splitlines(keepends=True)
    assert Path("plant/line/old.yml").read_text() == header + temperature
    assert Path("plant/tags.yaml").read_text() == header + fan


def test_a_link_and_the_files_mode_are_kept():
    Path("real.yaml").touch(0o640)
    Path("plant.yaml").symlink_to("real.yaml")
    imported("")
    assert NEW in Path("real.yaml").read_text()
    assert Path("real.yaml").stat().st_mode & 0o777 == 0o640


def test_a_plant_that_is_not_there():
    assert "plnt.yaml cannot be read" in problems(CLEAN, "--plant", "plnt.yaml")


def test_a_full_disk_changes_nothing(monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(draft.os, "fsync", full)
    Path("plant.yaml").write_text(DEVICES)
    assert "No space left" in problems(CLEAN, "--plant", "plant.yaml")
    assert Path("plant.yaml").read_text() == DEVICES
    assert len(list(Path().iterdir())) == 2


def test_an_edit_made_meanwhile_is_not_lost(monkeypatch):
    def load_and_edit(path):
        Path("plant.yaml").write_text("name: Edited")
        return load_plant(path)

    monkeypatch.setattr(draft, "load_plant", load_and_edit)
    Path("plant.yaml").write_text(DEVICES)
    assert "changed during the import" in problems(CLEAN, "--plant", "plant.yaml")
    assert Path("plant.yaml").read_text() == "name: Edited"
