import csv
import errno
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.workflows import run, start, workflow
from tagwright.actors import Invalid
from tagwright.actors.files.rows import CsvFiles, append_json


async def append(plant, *rows, file="a.csv", more="", **parameters):
    if plant.appliance is None:
        await start(
            plant, workflow(f"{{kind: appendFile, file: {json.dumps(file)}, row: '{{{{ r }}}}', {more}}}")
        )
    return [(await run(plant, r=row, **parameters))["error"] for row in rows]


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.fixture
def files(plant):
    (plant.data / "files").mkdir(parents=True)
    return plant.data / "files"


async def test_the_header_is_written_once_and_values_follow_it(plant):
    await append(plant, {"a": 1, "b": 'x,"y"\nz'}, {"b": True, "a": None})
    await plant.restart()
    await append(plant, {"b": [1, 2]})
    assert read(plant.data / "files/a.csv") == [["a", "b"], ["1", 'x,"y"\nz'], ["", "true"], ["", "[1, 2]"]]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a,b\r\n1,2\r\n", b"a,b,c\r\n1,2,\r\n4,,5\r\n6,,\r\n"),
        (b'\xef\xbb\xbf"a";b\n"1\n1";\xb0\n\n', b'\xef\xbb\xbf"a";b;c\n"1\n1";\xb0;\n\n4;;5\n6;;\n'),
        (b'a,b\r\n1,"cut', b'a,b,c\r\n1,"cut",\r\n4,,5\r\n6,,\r\n'),
    ],
)
async def test_a_new_column_is_added_to_the_file(plant, files, before, after):
    (files / "a.csv").write_bytes(before)
    assert await append(plant, {"c": 5, "a": 4}, {"a": 6}) == [None, None]
    assert [path.read_bytes() for path in files.iterdir()] == [after]


async def test_a_file_of_other_columns_fails_and_the_record_keeps_the_row(plant, files):
    _, error = await append(plant, {"a": 1}, {"c": 3})
    assert "a.csv has none of this row's columns" in error
    assert (await plant.runs("w"))[1]["detail"]["requests"][0]["row"] == {"c": 3}
    assert read(files / "a.csv") == [["a"], ["1"]]


async def test_formulas_stay_text_and_negative_numbers_stay_numbers(plant, files):
    texts = ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t1"]
    await append(plant, *({"=v": value} for value in [*texts, -5, -0.5, "a=b"]))
    assert [cell for [cell] in read(files / "a.csv")] == [
        *(f"'{text}" for text in ["=v", *texts]), "-5", "-0.5", "a=b",
    ]  # fmt: skip


async def test_a_dated_name_goes_by_the_plants_clock(plant, files):
    await append(plant, {"a": 1}, file="shifts/{{ now() | date('%Y-%m') }}.jsonl")
    await plant.advance(31 * 86400)
    await append(plant, {"a": "é\n"})
    found = {path.name: path.read_text(encoding="utf-8") for path in (files / "shifts").iterdir()}
    assert found == {"2027-01.jsonl": '{"a": 1}\n', "2027-02.jsonl": '{"a": "é\\n"}\n'}


async def test_a_file_for_excel(plant, files):
    await append(plant, {"°C": 1, "b": "x;y"}, {"°C": 2, "b": ""}, more="delimiter: ';', bom: true")
    assert (files / "a.csv").read_bytes() == '\ufeff°C;b\r\n1;"x;y"\r\n2;\r\n'.encode()


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (b"b,a\n3,4\n", b"2,1\n"),
        (b'\xef\xbb\xbf"a", b\r\n3,4', b"\r\n1,2\r\n"),
        (b'a,b\r\n5" pipe,4\r\n', b"1,2\r\n"),
        (b"a;b\r\n", b"1;2\r\n"),
        (b"a,note,b\r\n", b"1,,2\r\n"),
        (b"a,b", b"\r\n1,2\r\n"),
        pytest.param(b"a,b\n3," + b" " * 70_000 + b"\n", b"1,2\n", id="a blank end"),
    ],
)
async def test_a_file_that_someone_has_saved_is_carried_on(plant, files, before, added):
    (files / "a.csv").write_bytes(before)
    await append(plant, {"a": 1, "b": 2})
    assert (files / "a.csv").read_bytes() == before + added


@pytest.mark.parametrize(
    ("before", "words"),
    [
        (b"SQLite format 3\0\1\0", "a database"),
        ("a,b\r\n".encode("utf-16"), "UTF-16"),
        (b"a,b,\xb0C\r\n", "not in UTF-8"),
    ],
)
async def test_one_that_cannot_be_carried_on_is_left_alone(plant, files, before, words):
    (files / "a.csv").write_bytes(before)
    assert words in (await append(plant, {"a": 1, "b": 2}))[0]
    assert (files / "a.csv").read_bytes() == before


@settings(max_examples=60)
@given(st.lists(st.text('a",\r\né€', max_size=5), min_size=2, max_size=2), st.integers(0, 40), st.booleans())
def test_wherever_a_crash_cuts_a_file_the_next_row_is_whole(tmp_path_factory, cells, cut, zeros):
    folder = tmp_path_factory.mktemp("cut")
    table, lines = folder / "a.csv", folder / "a.jsonl"
    for row in dict(zip("aé", cells, strict=True)), None:
        CsvFiles().append(table, row or {"a": "1", "é": "2"}, ",", zeros)
        append_json(lines, row or {"a": 1})
        for path in (table, lines) if row else ():
            path.write_bytes(path.read_bytes()[:cut] + b"\0" * 70_000 * zeros)
    assert (read(table)[0], read(table)[-1]) == (["a", "é"], ["1", "2"])
    assert lines.read_text(encoding="utf-8").split("\n")[-2:] == ['{"a": 1}', ""]


async def test_a_full_disk_fails_the_step_and_leaves_no_half_row(plant, files, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    await append(plant, {"a": 1})
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        errors = await append(plant, {"a": 2}, {"a": 2, "b": 3})
    assert errors == ["files/a.csv cannot be used: No space left on device"] * 2
    assert [read(path) for path in files.iterdir()] == [[["a"], ["1"]]]


async def test_a_burst_loses_no_row_and_settle_waits_for_them_all(plant, files):
    step = "{kind: appendFile, file: a.csv, row: {n: '{{ value }}'}}"
    await start(plant, workflow(step, on="{kind: tagValue, path: In, operator: '>'}"), real_time=True)
    for value in range(1, 21):
        await plant.appliance.write("In", value)
    await plant.appliance.settle()
    assert read(files / "a.csv")[1:] == [[str(value)] for value in range(1, 21)]
    assert await plant.outcomes("w") == ["succeeded"] * 20


async def test_a_value_cannot_lead_out_of_its_folder(plant, files):
    for name, is_refused in [("..", True), ("", True), ("../x", True), ("/x", False), ("a/../b\0", False)]:
        [error] = await append(plant, {"a": 1}, file="{{ n }}/a.csv", n=name)
        assert (error is not None) == is_refused
    written = [str(path.relative_to(files)) for path in plant.folder.rglob("a.csv")]
    assert sorted(written) == ["%2Fx/a.csv", "a%2F..%2Fb%00/a.csv"]


@pytest.mark.parametrize(("link", "target"), [("d", ""), ("d/a.csv", "a.csv")])
async def test_links_are_not_followed(plant, files, link, target):
    (outside := plant.folder / "outside").mkdir()
    (files / link).parent.mkdir(exist_ok=True)
    (files / link).symlink_to(outside / target)
    assert "is a link" in (await append(plant, {"a": 1}, file="d/a.csv"))[0]
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("file: ../a.csv, row: {a: 1}", "not a name inside"),
        ("file: /a.csv, row: {a: 1}", "not a name inside"),
        ("file: a.xlsx, row: {a: 1}", "end the name with .csv"),
        ("file: a.csv, row: [1]", "maps the names of columns"),
    ],
)
async def test_what_cannot_work_is_refused_at_load(plant, fields, words):
    with pytest.raises(Invalid, match=words):
        await start(plant, workflow(f"{{kind: appendFile, {fields}}}"))
