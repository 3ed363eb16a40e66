import resource
import threading
from contextlib import ExitStack

import aiohttp
import lmdb
import pytest

from support import eventually, program
from support.service import Service
from tagwright.api import data_folder
from tagwright.drivers.simulators.modbus import ModbusSimulator
from tagwright.runtime.store import history, writer
from tagwright.runtime.store import store as store_module

# No page but LMDB's two headers lies below this limit, so every commit fails.
FULL = 2 * resource.getpagesize()

PLANT = """
devices: [{name: plc, kind: modbus, host: 127.0.0.1, port: %d, pollMs: 10}]
tags:
  - {path: In, device: plc, address: 40001, type: uint16}
  - {path: Out, device: plc, address: 40002, type: uint16, writable: true}
  - {path: Note, type: string, initial: ""}
workflows:
  - name: Follow
    triggers: [{kind: tagValue, path: In, operator: ">", threshold: 0, whenBusy: queue}]
    steps: [{kind: write, path: Out, value: "{{ value }}"}]
  - name: Valve
    triggers: [{kind: manual}]
    steps: [{kind: write, path: Out, value: 77}]
    finally: [{kind: log, message: closed}]
jobs: [{name: Mark, schedule: "@yearly", action: {kind: write, path: Out, value: 99}}]
"""


def limit_files(service, size):
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


async def test_control_goes_on_while_the_disk_is_full_and_the_store_recovers_unaided(tmp_path):
    async with ModbusSimulator() as plc, aiohttp.ClientSession() as session:
        (tmp_path / "plant.yaml").write_text(PLANT % plc.port)
        async with Service(tmp_path / "plant.yaml", tmp_path / "data") as service:

            async def is_(status):
                return (await (await session.get(f"{service.url}/healthz")).json())["status"] == status

            async def follows(value):
                plc.set("40001", value)
                await eventually(lambda: plc.get("40002") == value)

            async def has_recorded(number):
                return (
                    len((await service.api("GET", "/runs?workflow=follow&outcome=succeeded"))["runs"])
                    == number
                )

            await follows(1)
            limit_files(service, FULL)
            await follows(2)
            await eventually(lambda: is_("degraded"))
            await follows(3)
            await service.api("PUT", "/tags/Note/value", {"value": "refused"}, status=503)
            await service.api("POST", "/tags", {"path": "New"}, status=503)
            await service.api("POST", "/cron/jobs/mark/pause", status=503)
            await service.api("POST", "/tokens", {"name": "new"}, status=503)
            await service.api(
                "POST", "/users", {"email": "a@example.com", "password": "8 letters"}, status=503
            )
            await eventually(lambda: has_recorded(3))
            for path, value in (("/cron/jobs/mark/run", 99), ("/workflows/valve/run", 77)):
                assert "began without being stored" in (await service.api("POST", path))["note"]
                assert plc.get("40002") == value

            limit_files(service, resource.RLIM_INFINITY)
            await eventually(lambda: is_("ok"))
            assert (await service.api("GET", "/tags/Note"))["value"] == ""
            await service.api("PUT", "/tags/Note/value", {"value": "kept"})
            plc.set("40001", 0)
            await service.kill()
            await service.start()
            assert await has_recorded(3)
            assert (await service.api("GET", "/tags/Note"))["value"] == "kept"
            await service.api("GET", "/tags/New", status=404)
            assert [run["outcome"] for run in (await service.api("GET", "/cron/runs"))["runs"]] == [
                "succeeded"
            ]


async def test_a_service_starts_on_a_full_disk_and_its_ids_are_never_used_again(tmp_path):
    (tmp_path / "plant.yaml").write_text(
        "workflows: [{name: W, triggers: [{kind: manual}], steps: [{kind: stop}]}]"
    )
    async with Service(tmp_path / "plant.yaml", tmp_path / "data") as service:
        arguments, ids = service.arguments, [(await service.api("POST", "/workflows/w/run"))["id"]]
        for limited in (True, True, False):
            await service.stop()
            service.arguments = [program("prlimit"), f"--fsize={FULL}"] * limited + arguments
            await service.start()
            assert ((await service.api("GET", "/appliance"))["storeProblem"] is not None) == limited
            ids.append((await service.api("POST", "/workflows/w/run"))["id"])
        assert ids == sorted(set(ids))


@pytest.fixture
def disk_full(monkeypatch):
    full, commit = threading.Event(), writer.Writer._commit

    def commit_unless_full(*given):
        if full.is_set():
            raise lmdb.DiskError("No space left on device")
        return commit(*given)

    monkeypatch.setattr(writer.Writer, "_commit", commit_unless_full)
    return full


async def test_a_full_buffer_folds_into_counts_which_even_a_stop_right_after_the_outage_keeps(
    plant, disk_full, monkeypatch
):
    await plant.start("""
        tags: [{path: In, type: int, initial: 0}]
        workflows:
          - name: Slow
            triggers: [{kind: tagValue, path: In, operator: ">", threshold: 0}]
            steps: [{kind: delay, ms: 1000}]
    """)
    store = plant.appliance.plant.store
    monkeypatch.setattr(store_module, "RETRY_EVERY_S", 3600)
    disk_full.set()
    store.tables["t"].put("key", 1)
    await eventually(lambda: store.problem)
    with monkeypatch.context() as no_room:
        no_room.setattr(history, "MAX_UNSAVED_BYTES", -1)
        for _ in range(2):
            await plant.write("In", *range(1, 7))
            await plant.advance(2)
        store.history.seal()
    disk_full.clear()
    await plant.restart()
    assert {run["outcome"]: run["count"] for run in await plant.runs("slow")} == {
        "succeeded": 2,
        "skipped": 10,
    }


async def test_a_refused_change_stays_off_a_disk_that_takes_one_more_commit(plant, disk_full, monkeypatch):
    monkeypatch.setattr(store_module, "RETRY_EVERY_S", 0.01)
    await plant.start("tags: []")
    await plant.appliance.settle()
    disk_full.set()
    await plant.api("POST", "/tags", {"path": "Refused"}, status=503)
    landed, commit = [], writer.Writer._commit

    def commit_once(*given):
        if landed:
            return commit(*given)
        disk_full.clear()
        landed.append(commit(*given))
        disk_full.set()
        return landed[0]

    await eventually(lambda: plant.appliance.plant.store._retry)
    monkeypatch.setattr(writer.Writer, "_commit", commit_once)
    await eventually(lambda: landed)
    await plant.stop()
    disk_full.clear()
    await plant.start()
    await plant.api("GET", "/tags/Refused", status=404)


async def test_local_commands_find_a_service_that_started_on_a_full_disk_once_there_is_room(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(data_folder, "RETRY_S", 0.01)
    address, limits = data_folder.Address.of("127.0.0.1", 1, None), resource.getrlimit(resource.RLIMIT_FSIZE)
    with ExitStack() as running:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        try:
            running.enter_context(data_folder.announced(tmp_path, address))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert data_folder.find_address(tmp_path) is None
        await eventually(lambda: data_folder.find_address(tmp_path) == address)
