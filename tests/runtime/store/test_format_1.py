"""What an earlier release wrote. See the README beside the fixture."""

import json
import re
import tarfile
from datetime import UTC, datetime

import pytest

from support import eventually
from support.access import PASSWORD
from support.format_1 import FOLDER, closed_port, plant_text
from tagwright.actors.plant.settings import RetentionSettings
from tagwright.actors.records.runs import retention_by_class
from tagwright.api.backup.restoring import restore
from tagwright.runtime.store import Store
from tagwright.runtime.virtual_clock import VirtualClock

KNOWN = json.loads((FOLDER / "answers.json").read_text("utf-8"))


def unpack_store(data):
    (data / "store").mkdir(parents=True)
    with tarfile.open(FOLDER / "backup.tar.gz") as tar:
        (data / "store" / "data.mdb").write_bytes(tar.extractfile("data/store/data.mdb").read())


def without_additions(now, then):
    """A later release may answer with more fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(now[key], then[key]) for key in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


async def test_every_table_is_read_and_described(tmp_path, request):
    unpack_store(tmp_path)
    store = Store(tmp_path, VirtualClock(), retention_by_class(RetentionSettings()), tuple)
    rows = {name: len(list(store.tables[name].items())) for name in KNOWN["rows"]}
    await store.close()
    assert rows == KNOWN["rows"]
    manual = (request.config.rootpath / "docs" / "storage.md").read_text("utf-8")
    kinds = {re.sub(r"(definitions/|step state ).*", r"\1", name) for name in rows}
    assert not [kind for kind in kinds if f"| `{kind}" not in manual]


@pytest.mark.parametrize("how", ["upgraded", "restored"])
async def test_the_plant_carries_on_where_it_was(plant, plc, how):
    if how == "upgraded":
        unpack_store(plant.data)
    else:
        restore(FOLDER / "backup.tar.gz", plant.data, ignore_clock=True)
    with closed_port() as port:
        later = datetime.fromtimestamp(KNOWN["madeAt"] + 7200, UTC).isoformat()
        await plant.start(plant_text(f"http://127.0.0.1:{port}/piwebapi", port), at=later)
        for path, then in KNOWN["answers"].items():
            assert without_additions(await plant.api("GET", path), then) == then, path

        await eventually(lambda: ("Oven.Valve", False) in plc.writes and ("Oven.Failed", True) in plc.writes)
        purges = await plant.runs("purge")
        assert "stopped unexpectedly" in purges[0]["error"]
        assert [run["count"] for run in purges if run["outcome"] == "skipped"] == [2, 1]
        assert [run["missedCount"] for run in await plant.runs(job="hourly", outcome="missed")] == [2]
        assert await plant.outcomes("oven-hot") == ["succeeded"]
        assert "Oven at 300" in json.dumps(await plant.api("GET", "/outbox/items"))
        alarm = await plant.api("GET", "/alarms/overheated")
        assert alarm["active"] and alarm["acknowledged"]
        assert not (await plant.api("GET", "/workflows/paused"))["enabled"]
        assert (await plant.api("GET", "/peers"))["peers"][0]["name"] == "Paint shop"
        assert plant.appliance.plant.supervisor.actors["trigger/flow/0"].describe()["position"]
        await plant.api("GET", "/handlers/echo")
        await plant.write("Oven.Temp", 400)
        assert plant.value("Oven.Mean") == 250

        await plant.api("POST", "/login", {"email": "ada@example.com", "password": PASSWORD})
        headers = {"Authorization": f"Bearer {KNOWN['token']}"}
        assert (await (await plant.client()).get("/api/v1/tags", headers=headers)).ok
        await plant.stop()
