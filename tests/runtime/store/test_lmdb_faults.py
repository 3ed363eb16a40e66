"""The ways in which LMDB is known to fail in the field."""

import asyncio
import fcntl
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import lmdb
import pytest

from support import eventually
from support.service import COMMAND
from support.store import ROOMY
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.store import database, folder, writer
from tagwright.runtime.store import store as store_module
from tagwright.runtime.store.examining import examine

noise = random.Random(1).randbytes


def used_bytes(rig):
    return (rig.folder / "store" / "data.mdb").stat().st_size


async def test_the_map_is_large_from_the_start_and_the_file_is_not(rig):
    env = rig.open()._database.env
    assert env.info()["map_size"] == database.MAP_BYTES and used_bytes(rig) < 1 << 20
    for number in range(12):  # LMDB's own default holds 10 MiB.
        rig.store.tables["t"].put(str(number), noise(1 << 20))
    await rig.store.commit()
    assert used_bytes(rig) > 12 << 20 and env.info()["map_size"] == database.MAP_BYTES


def test_a_32_bit_system_gets_a_map_under_2_gib():
    code = "import sys, lmdb; sys.maxsize = 2**31 - 1; from tagwright.runtime.store import database as d"
    shown = subprocess.check_output([sys.executable, "-c", f"{code}; print(d.MAP_BYTES)"])
    assert 1 << 30 <= int(shown) < 1 << 31


async def test_a_full_map_is_a_failing_disk_and_spoils_nothing(rig, monkeypatch):
    monkeypatch.setattr(database, "MAP_BYTES", 1 << 20)
    store = rig.open()
    store.tables["t"].put("small", 1)
    await store.commit()
    store.tables["t"].changes |= {"small": 2, "large": noise(2 << 20)}
    with pytest.raises(Unavailable, match="MDB_MAP_FULL"):
        await store.commit()
    await rig.reopen()
    assert dict(rig.store.tables["t"].items()) == {"small": 1}


async def test_retention_leaves_headroom_even_if_its_budget_is_larger_than_the_map(rig, monkeypatch):
    monkeypatch.setattr(database, "MAP_BYTES", 4 << 20)
    monkeypatch.setattr("tagwright.runtime.store.segments.SWEEP_DELETIONS", 500)
    rig.open(ROOMY._replace(budget_bytes=1 << 40))
    for _ in range(20):
        newest = [rig.add(owner, noise(30_000)) for owner in ("a/x", "b/x") * 4][-1]
        await rig.checkpoint()
    assert rig.store.problem is None and (await rig.records("b/x"))[-1] == newest


async def test_no_name_is_too_long_or_too_short_for_a_key(plant):
    name, path = "\U00020000" * 200, "温" * 200
    await plant.start(f"""
        tags: [{{path: {path}, type: int, initial: 0}}]
        workflows:
          - name: {name}
            triggers: [{{kind: tagValue, path: {path}, operator: ">", threshold: 0}}]
            steps: [{{kind: log, message: seen}}]
    """)
    await plant.write(path, 7)
    for refused in ("x" * 500, "温" * 200):
        await plant.api("POST", "/workflows", {"name": "W", "id": refused, "enabled": False}, status=400)
    store = plant.appliance.plant.store
    store.tables[""].put("", 1)
    store._checkpoint_at = float("-inf")
    await eventually(lambda: store._shelves and store._checkpoint is None)
    await plant.restart(crash=True)
    assert (plant.value(path), await plant.logs()) == (7, ["seen"])
    assert plant.appliance.plant.store.tables[""].get("") == 1


async def test_a_search_holds_no_transaction_while_others_run(rig, monkeypatch):
    monkeypatch.setattr("tagwright.runtime.store.search.SLICE_S", 0)
    store = rig.open()
    owners = [rig.add(f"a/{number}")[0] for number in range(10)]
    await rig.checkpoint()
    searching, looks = asyncio.ensure_future(store.search.newest(owners, 100)), 0
    while not searching.done():
        await asyncio.sleep(0)
        readers = store._database.env.readers().splitlines()[1:]
        assert all(line.split()[-1] == "-" for line in readers)
        looks += 1
    assert looks > 5 and len(searching.result()) == 10


async def test_dead_readers_that_hold_every_slot_are_cleared(rig):
    store = rig.open()
    record = rig.add("a/x")
    await rig.checkpoint()
    takes_all = """if True:
        import lmdb, os, sys
        env, held = lmdb.open(sys.argv[1], readonly=True), []
        try:
            while True: held.append(env.begin())
        except lmdb.ReadersFullError: os._exit(0)
    """
    subprocess.run([sys.executable, "-c", takes_all, rig.folder / "store"], check=True)
    with pytest.raises(lmdb.ReadersFullError):
        store._database.env.begin()
    assert await rig.records("a/x") == [record]


async def test_every_commit_is_durable_and_made_on_one_thread_off_the_loop(rig, monkeypatch):
    threads, commit = set(), writer.Writer._commit
    monkeypatch.setattr(
        writer.Writer, "_commit", lambda *given: threads.add(threading.get_ident()) or commit(*given)
    )
    flags = rig.open()._database.env.flags()
    assert flags["sync"] and flags["metasync"] and not (flags["writemap"] or flags["map_async"])
    for _ in range(3):
        rig.add("a/x")
        await rig.checkpoint()
    assert len(threads) == 1 and threading.get_ident() not in threads


async def test_a_second_service_process_is_refused(rig):
    rig.open()
    command = [COMMAND, "run", "--data", rig.folder, "--listen", "127.0.0.1:0"]
    second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert second.returncode == 2 and "another Tagwright service is using" in second.stderr


async def test_a_network_file_system_is_refused(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "MOUNTS", tmp_path / "mounts")
    folder.MOUNTS.write_text(
        f"/dev/sda / ext4 rw 0 0\nnas:/x {tmp_path}/plant\\040share nfs4 rw 0 0\n"
        f"/dev/sdb {tmp_path}/plant\\040share/local ext4 rw 0 0\n"
    )
    rig.folder = tmp_path / "plant share" / "data"
    with pytest.raises(Refusal, match=r"network file system \(nfs4\)"):
        rig.open()
    rig.folder = tmp_path / "plant share" / "local" / "data"
    await rig.open().commit()


async def test_the_store_recovers_from_a_failed_write_of_its_header(rig, monkeypatch):
    monkeypatch.setattr(store_module, "RETRY_EVERY_S", 0.01)
    store = rig.open()
    await store.commit()
    # LMDB writes the header through a descriptor of its own, and gives up for good when that fails.
    file = rig.folder / "store" / "data.mdb"
    opened = [int(link.name) for link in Path("/proc/self/fd").iterdir() if link.resolve() == file]
    with Path("/dev/full").open("wb") as full:
        os.dup2(full.fileno(), next(each for each in opened if fcntl.fcntl(each, fcntl.F_GETFL) & os.O_DSYNC))
    record = rig.add("a/x")
    with pytest.raises(Unavailable, match="No space left"):
        await store.commit()
    await eventually(lambda: store.problem is None)
    await rig.reopen(crash=True)
    assert await rig.records("a/x") == [record]


@pytest.mark.parametrize("keep", [lambda size: 0, lambda size: 100, lambda size: size // 2 & ~0xFFFF])
async def test_a_truncated_file_is_refused_with_the_cause_and_left_alone(rig, keep):
    rig.open()
    for _ in range(20):
        rig.add("a/x", noise(20_000))
    await rig.close()
    file = rig.folder / "store" / "data.mdb"
    os.truncate(file, keep(used_bytes(rig)))
    before = file.read_bytes()
    with pytest.raises(Refusal, match=r"is damaged \(.*(is empty|not an LMDB file|cut short).*restore"):
        rig.open()
    assert file.read_bytes() == before


async def test_a_damaged_segment_is_named_and_costs_only_its_own_records(rig, caplog):
    rig.open()
    mark, other = rig.add("a/x", noise(200))[-1], rig.add("a/y")
    for _ in range(2):  # until the journal no longer has it
        await rig.checkpoint()
    last_id = rig.store.next_id()
    await rig.close()
    assert examine(rig.folder / "store") == last_id
    file = rig.folder / "store" / "data.mdb"
    file.write_bytes(file.read_bytes().replace(mark, mark[::-1]))
    assert examine(rig.folder / "store") == last_id
    assert "1 records of a/x, from id 1 on, cannot be read" in caplog.text

    search = rig.open().search
    assert await search.newest(["a/x", "a/y"], 10) == [other]
    assert search._index.highest("a/x", 0, other[1], 1) == 0
    later = rig.add("a/x")
    await rig.checkpoint()  # which would top up the damaged segment
    assert await rig.records("a/x") == [later] and rig.on_disk()["a/x"].records == 1
    assert caplog.text.count("cannot be read") == 1


async def test_another_programs_database_is_refused_and_left_alone(rig):
    (rig.folder / "store").mkdir(parents=True)
    with lmdb.open(str(rig.folder / "store")) as env, env.begin(write=True) as txn:
        txn.put(b"theirs", b"1")
    before = (rig.folder / "store" / "data.mdb").read_bytes()
    with pytest.raises(Refusal, match="Tagwright did not make it"):
        rig.open()
    assert (rig.folder / "store" / "data.mdb").read_bytes() == before


async def test_the_environment_cannot_choose_the_other_engine(tmp_path):
    code = "import sys, pathlib; from tagwright.runtime.store.database import Database"
    code += "; Database(pathlib.Path(sys.argv[1])).close()"
    variables = os.environ | {"LMDB_DEFAULT_LIB_VERSION": "1"}
    subprocess.run([sys.executable, "-c", code, tmp_path / "deep" / "data"], env=variables, check=True)
    with lmdb.open(str(tmp_path / "deep" / "data" / "store"), readonly=True) as env:
        assert env.lib_version()[:2] == (0, 9)


async def test_a_page_of_zeros_that_kills_one_start_is_named_by_the_next(rig):
    rig.open()
    for number in range(100):
        rig.store.tables["t"].put(str(number), noise(500))
        await rig.store.commit()
    mark, page = rig.store.tables["t"].get("50"), rig.store._database.env.stat()["psize"]
    await rig.reopen(crash=True)
    await rig.close()
    file = rig.folder / "store" / "data.mdb"
    whole = file.read_bytes()
    pages = (whole[at : at + page] for at in range(0, len(whole), page))
    file.write_bytes(b"".join(bytes(page) if mark in each else each for each in pages))
    command = [COMMAND, "run", "--data", rig.folder, "--listen", "127.0.0.1:0"]
    assert subprocess.run(command, capture_output=True, cwd=rig.folder, timeout=60).returncode
    with pytest.raises(Refusal, match="is damaged"):
        rig.open()
