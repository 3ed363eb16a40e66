import json
import sqlite3
from contextlib import closing

import pytest

from support.workflows import run, start, workflow
from tagwright.actors import Invalid
from tagwright.actors.files.database import execute
from tagwright.runtime.errors import Refusal

COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)"
REACHING_OUT = [
    "ATTACH 'OUT' AS other",
    "VACUUM INTO 'OUT'",
    "SELECT load_extension('OUT')",
    "PRAGMA temp_store_directory = 'OUT'",
    "COMMIT",
]


def sql(statement, **fields):
    return json.dumps({"kind": "sql", "file": "lots.db", "statement": statement, **fields})


CREATE = sql("CREATE TABLE IF NOT EXISTS lots (name TEXT UNIQUE, data)")


def stored(plant):
    with closing(sqlite3.connect(plant.data / "files/lots.db")) as database:
        return database.execute("SELECT * FROM lots").fetchall()


async def test_values_are_bound_and_rows_come_back(plant):
    name = "x'); DROP TABLE lots; --"
    steps = [
        sql("INSERT INTO lots VALUES (:name, :data);", parameters={"name": "{{ n }}", "data": {"a": 1}}),
        sql("SELECT *, x'00ff' AS raw FROM lots WHERE name = ?", parameters=["{{ n }}"], **{"as": "found"}),
        "{kind: write, path: Any, value: '{{ found.rows }}'}",
    ]
    await start(plant, workflow(CREATE, *steps))
    record = await run(plant, n=name)
    assert record["detail"]["steps"][1]["result"] == {"rows": [], "changes": 1, "lastRowId": 1}
    assert plant.value("Any") == [{"name": name, "data": '{"a": 1}', "raw": "00ff"}]
    assert stored(plant) == [(name, '{"a": 1}')]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (sql(f"{COUNTING} INSERT INTO lots SELECT n, n FROM c", timeoutMs=50), "took more than 0.05 s"),
        (sql(f"{COUNTING} SELECT n FROM c"), "more than 10,000 rows"),
        (sql(f"{COUNTING} SELECT zeroblob(400000) FROM c"), "1 MiB"),
        (sql("SELECT zeroblob(2000000)"), "too big"),
        (sql("INSERT OR FAIL INTO lots VALUES ('a', 1), ('a', 2)"), "UNIQUE"),
        (sql("INSERT INTO lots VALUES ('a', 1) RETURNING 1e999 AS n"), "not a finite number"),
        (sql("SELECT :missing", parameters={}), "missing"),
        (sql("SELECT ?", parameters=[2**64 - 1]), "too large"),
        (sql("SELECT 1 AS a, 2 AS a"), 'two columns named "a"'),
        (sql("SELECT * FROM nothing_here"), "no such table"),
    ],
    ids=lambda value: value[-20:],
)
async def test_a_statement_that_fails_says_why_and_changes_nothing(plant, step, words):
    await start(plant, workflow(CREATE, step))
    assert words in (await run(plant))["error"]
    assert stored(plant) == []


@pytest.mark.parametrize("statement", REACHING_OUT)
def test_no_statement_reaches_another_file(tmp_path, statement):
    with pytest.raises(Refusal, match="not allowed"):
        execute(tmp_path / "a.db", statement.replace("OUT", str(tmp_path / "out")), (), 5)
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        *((sql(statement), "not allowed") for statement in REACHING_OUT),
        (sql("SELECT '{{ x }}'"), "takes no expressions"),
        (sql("SELECT 1; SELECT 2"), "one statement"),
        (sql("SELEKT 1"), "syntax error"),
        (sql("SELECT ?", parameters=5), "a mapping for :name"),
        (sql("SELECT 1", file="../store/data.mdb"), "not a name inside"),
    ],
    ids=lambda value: value[-20:],
)
async def test_what_cannot_work_is_refused_at_load(plant, step, words):
    with pytest.raises(Invalid, match=words):
        await start(plant, workflow(step))
