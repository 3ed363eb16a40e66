"""Makes `runtime/store/format-1/`: `python tests/make_store_fixture.py`. Read the README there first."""

import asyncio
import json
import tempfile
from pathlib import Path
from unittest import mock

from support import eventually, standin
from support.access import PASSWORD
from support.format_1 import FOLDER, closed_port, plant_text
from support.pi import FLOW, FastClock
from support.plants import Bench
from tagwright.actors.mesh.keys import key_text
from tagwright.api.backup.making import back_up
from tagwright.api.console.activity import Activity
from tagwright.drivers.simulators.pi import PiSimulator

FIXED_ANSWERS = ("/users", "/tokens", "/tags/Recipe", "/tags/Made", "/tags/Oven.Mean", "/alarm-journal")


async def live(plant, historian):
    store, activity = plant.appliance.plant.store, plant.appliance.plant.service(Activity)
    await eventually(lambda: historian.is_registered(FLOW) and standin.machines["plc"].connections)
    user = {"email": "ada@example.com", "password": PASSWORD}
    await plant.api("POST", "/users", user | {"role": "engineer"})
    await plant.api("POST", "/login", user)
    await plant.api("POST", "/peers", {"name": "Paint shop", "key": key_text(bytes(range(32)))})
    await plant.api("POST", "/tags", {"path": "Made", "type": "string", "initial": ""})
    await plant.api("PUT", "/tags/Made/value", {"value": "Größe 温"})
    await plant.api("PUT", "/tags/Recipe/value", {"value": {"steps": [1, 2.5, None, True], "name": "rye"}})
    await plant.api("POST", "/handlers", {"name": "Echo", "message": "echo", "script": "return lot"})
    await plant.api("POST", "/messages", {"name": "echo", "payload": {"lot": 5}, "wait": True})
    await plant.api("POST", "/workflows/paused/pause")
    await plant.api("POST", "/cron/jobs/hourly/run")
    await plant.write("Oven.Temp", 100, 200)
    await plant.write("Press.Counter", 1, 5)

    # So much is in segments, and what follows is in the journal.
    store._checkpoint_at = float("-inf")
    await eventually(lambda: store._shelves and store._checkpoint is None)
    historian.emit(FLOW, 12.5)
    await eventually(lambda: plant.logs("flow"))
    plant.clock.step_wall(60)
    await plant.write("Oven.Temp", 300)
    await plant.write("Press.Counter", 9)
    await plant.api("POST", "/alarms/overheated/ack")
    for name in ("purge", "purge", "purge", "next"):
        await plant.api("POST", "/messages", {"name": name})
        await eventually(lambda: standin.machines["plc"].writes)
    standin.machines["plc"].go_offline()
    await eventually(lambda: plant.appliance.read("Oven.Valve").quality == "bad")
    await plant.api("POST", "/workflows/fails/run")
    await eventually(lambda: list(store.tables["ended periods"].items()))
    await activity.last_day()


async def answers_of(plant):
    token = (await plant.api("POST", "/tokens", {"name": "mes", "role": "viewer"}))["token"]
    await plant.appliance.settle()
    tables = {name: len(list(table.items())) for name, table in plant.appliance.plant.store.tables.items()}
    runs = await plant.api("GET", "/runs?limit=1000")
    answers = {path: await plant.api("GET", path) for path in FIXED_ANSWERS}
    for answer in answers.values():
        answer.pop("source", None)  # The plant file will lie elsewhere.
    for run in runs["runs"]:
        if run["outcome"] != "running":
            answers[f"/runs/{run['id']}"] = await plant.api("GET", f"/runs/{run['id']}")
    audit = await plant.api("GET", "/audit")
    answers[f"/audit?before={audit['entries'][0]['id'] + 1}"] = audit
    rows = {name: number for name, number in sorted(tables.items()) if number}
    return {"madeAt": plant.clock.now(), "token": token, "rows": rows, "answers": answers}


async def make(plant, mail_port):
    async with PiSimulator() as historian:
        historian.add(FLOW)
        plant.clock = FastClock()
        await plant.start(plant_text(historian.url, mail_port), real_time=True)
        try:
            await live(plant, historian)
            known = await answers_of(plant)
            for name in ("admin.token", "identity.key"):
                (plant.data / name).unlink()
            with mock.patch("socket.gethostname", lambda: "fixture"):
                back_up(plant.data, FOLDER / "backup.tar.gz")
        finally:
            await plant.stop()
    (FOLDER / "answers.json").write_text(json.dumps(known, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closed_port() as port:
        asyncio.run(make(Bench(Path(folder)), port))
