import asyncio
import random
import shutil
import stat
import sys
import threading
from collections import defaultdict

import lmdb
import pytest

from support import eventually
from support.store import DAY_S, ROOMY
from tagwright.runtime.errors import Conflict, Refusal, Unavailable
from tagwright.runtime.store import Retention, Store, writer
from tagwright.runtime.store import store as store_module


class Model:
    """Everything that was stored, in order. What outlives a crash must be a beginning of it."""

    def __init__(self):
        self.log = []
        self.confirmed = 0

    def state(self, length, retention, now):
        rows, records = {}, defaultdict(list)
        for kind, *content in self.log[:length]:
            if kind == "row":
                rows[content[0]] = content[1]
            else:
                records[content[0][0]].append(content[0])
        kept = {
            owner: sorted(
                (
                    each
                    for each in records[owner][-retention.max_records :]
                    if each[2] >= now - retention.max_age_s
                ),
                key=lambda record: record[1],
            )
            for owner in OWNERS
        }
        return {key: value for key, value in rows.items() if value is not None}, kept


OWNERS = ["a/x", "a/x-2", "a/é", "b/x"]


@pytest.mark.parametrize("seed", range(12))
async def test_the_store_agrees_with_a_model_through_checkpoints_crashes_and_retention(
    rig, monkeypatch, seed
):
    monkeypatch.setattr(store_module, "CHECKPOINT_BYTES", 5000)
    monkeypatch.setattr(store_module, "CHECKPOINT_BYTES_PER_OWNER", 0)
    chance, model, ids, late, filed = random.Random(seed), Model(), [], [], False
    retention = Retention(chance.choice([5, 90]) * DAY_S, chance.choice([1, 12, 1000]), 1 << 30)
    rig.open(retention)
    await rig.store.commit()

    def put(key, value):
        table = rig.store.tables["t"]
        table.delete(key) if value is None else table.put(key, value)
        model.log.append(("row", key, value))

    for _ in range(120):
        action = chance.choices(
            ["add", "put", "commit", "yield", "age", "stop", "crash"], [8, 4, 4, 3, 1, 1, 2]
        )[0]
        if action == "add":
            for _ in range(chance.randrange(12)):
                ids.append(rig.store.next_id())
                content = "x" * chance.choice([0, 40, 400])
                late.append((chance.choice(OWNERS), ids[-1], rig.clock.now(), chance.choice([1, 2]), content))
            chance.shuffle(late)
            while len(late) > 2:
                rig.store.add(late[-1])
                model.log.append(("record", late.pop()))
        elif action == "put":
            put(chance.choice("abcdefg"), chance.choice([None, 0, "text", (1, {"k": 2})]))
        elif action == "commit":
            await rig.store.commit()
            model.confirmed = len(model.log)
        elif action == "yield":
            await asyncio.sleep(chance.random() / 500)
        elif action == "age":
            rig.clock.step_wall(2 * DAY_S)
        else:
            await rig.reopen(crash=action == "crash")
            survived = rig.store.tables["t"].get("length") or 0
            assert survived >= (model.confirmed if action == "crash" else len(model.log))
            del model.log[survived:], late[:]
            await rig.store.commit()
        put("length", len(model.log) + 1)

        rows, records = model.state(len(model.log), retention, rig.clock.now())
        assert dict(rig.store.tables["t"].items()) == rows
        assert {owner: await rig.records(owner) for owner in OWNERS} == records
        before, flags, limit = chance.choice([None, *ids[-30:]]), chance.randint(1, 3), chance.randint(1, 9)
        wanted = [each for owner in OWNERS[:3] for each in records[owner] if each[3] & flags]
        wanted = sorted((each for each in wanted if before is None or each[1] < before), key=lambda r: -r[1])
        search = rig.store.search
        assert await search.newest(search.owners("a"), limit, before=before, flags=flags) == wanted[:limit]
        filed = filed or bool(rig.on_disk())
    assert filed and ids == sorted(set(ids))


async def test_a_record_is_found_the_moment_it_is_added(rig):
    search = rig.open().search
    record = rig.add("a/new")
    assert await search.newest(search.owners("a"), 1, before=record[1] + 1, after=record[1] - 1) == [record]


async def test_changes_reach_the_disk_without_being_asked_to(rig):
    await rig.open().commit()
    rig.store.tables["t"].put("key", 1)
    record, before = rig.add("a/x"), rig.store._database.env.info()["last_txnid"]
    await eventually(lambda: rig.store._database.env.info()["last_txnid"] > before)
    await rig.reopen(crash=True)
    assert (rig.store.tables["t"].get("key"), await rig.records("a/x")) == (1, [record])


async def test_ids_go_on_after_a_stop_and_leap_after_each_crash(rig):
    first = rig.open().next_id()
    await rig.reopen()
    ids = [first, rig.store.next_id()]
    assert ids[1] == first + 1
    for _ in range(3):
        await rig.store.commit()
        ids += [rig.store.next_id() for _ in range(5)]
        await rig.reopen(crash=True)
    assert ids == sorted(set(ids))


async def test_retention_by_number_and_age_frees_the_disk(rig):
    rig.open(ROOMY._replace(max_records=20))
    rig.add("a/quiet")
    for _ in range(5):
        added = [rig.add("a/busy", "x" * 50) for _ in range(15)]
        await rig.checkpoint()
    assert (await rig.records("a/busy"))[5:] == added
    assert 20 <= rig.on_disk()["a/busy"].records < 30 and rig.on_disk()["a/quiet"].records == 1
    await rig.clock.advance(91 * DAY_S)
    rig.add("b/new")
    await rig.checkpoint()
    assert list(rig.on_disk()) == ["b/new"]
    assert len(list(rig.store._database.blocks())) < 10


async def test_the_budget_trims_the_largest_owners_oldest_and_no_other_class(rig):
    rig.open(ROOMY._replace(budget_bytes=10_000))
    noise = random.Random(1).randbytes
    added = {
        owner: [rig.add(owner, noise(200)) for _ in range(number)]
        for owner, number in {"a/quiet": 5, "b/other": 25, "a/chatty": 200}.items()
    }
    await rig.checkpoint()
    await rig.reopen(crash=True)
    sizes = {owner: shelf.size for owner, shelf in rig.on_disk().items()}
    assert 9000 < sizes["a/quiet"] + sizes["a/chatty"] <= 10_000
    chatty = await rig.records("a/chatty")
    assert chatty == added["a/chatty"][-len(chatty) :]
    assert [await rig.records(owner) for owner in ("a/quiet", "b/other")] == list(added.values())[:2]


async def test_a_box_that_boots_in_1970_loses_no_records_once_it_has_the_time(rig):
    rig.open()
    filed = rig.add("a/filed")
    await rig.checkpoint()
    in_journal, today = rig.add("a/journal"), rig.clock.now()
    rig.clock.step_wall(-today)
    await rig.reopen()
    rig.add("a/filed")
    await rig.checkpoint()
    rig.clock.step_wall(today)
    await rig.checkpoint()
    assert [await rig.records("a/filed"), await rig.records("a/journal")] == [[filed], [in_journal]]


@pytest.mark.has_bugs
async def test_what_cannot_be_stored_keeps_nothing_else_off_the_disk(rig):
    store = rig.open()
    store.tables["t"].changes |= {"bad": object(), "good": {1: "a key that is no text"}}
    added = [rig.add("a/x", content) for content in ("first", "y" * (2 << 20), "\ud800", "last")]
    await store.commit()
    assert store.history.folded == {("a/x", 1): 1}
    await rig.reopen(crash=True)
    assert await rig.records("a/x") == [added[0], (*added[1][:4], "yyyyy"), added[3]]
    assert dict(rig.store.tables["t"].items()) == {"good": {1: "a key that is no text"}}


async def test_a_disk_that_hangs_is_reported_and_does_not_hold_up_a_stop(rig, monkeypatch, caplog):
    monkeypatch.setattr(store_module, "STALLED_AFTER_S", 0.02)
    disk_answers, commit = threading.Event(), writer.Writer._commit
    monkeypatch.setattr(writer.Writer, "_commit", lambda *given: disk_answers.wait() and commit(*given))
    store = rig.open()
    try:
        record = rig.add("a/x")
        await eventually(lambda: store.problem == "the disk is not answering")
        with pytest.raises(Unavailable, match="not answering"):
            await store.commit()
        assert await rig.records("a/x") == [record]
        await rig.close()
        assert "The last changes are lost" in caplog.text
    finally:
        disk_answers.set()
        await eventually(lambda: not store._writer.is_alive())


async def test_a_reader_that_was_killed_does_not_pin_the_file(rig, monkeypatch):
    monkeypatch.setattr(writer, "READER_CHECK_BLOCKS", 2)
    store = rig.open()
    dies_reading = "import lmdb, os, sys; txn = lmdb.open(sys.argv[1], readonly=True).begin(); os._exit(0)"
    child = await asyncio.create_subprocess_exec(sys.executable, "-c", dies_reading, rig.folder / "store")
    assert await child.wait() == 0
    assert f" {child.pid} " in store._database.env.readers()
    for number in range(2):
        store.tables["t"].put("key", number)
        await store.commit()
    assert f" {child.pid} " not in store._database.env.readers()


async def test_one_service_has_a_folder_and_only_its_user_can_read_it(rig):
    rig.open()
    with pytest.raises(Conflict, match="another Tagwright service is using the data folder"):
        Store(rig.folder, rig.clock, {}, tuple)
    assert stat.S_IMODE(rig.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((rig.folder / "store" / "data.mdb").stat().st_mode) == 0o600


async def test_a_newer_format_is_refused_and_left_alone(rig):
    rig.open()
    await rig.close()
    with lmdb.open(str(rig.folder / "store"), max_dbs=8) as env, env.begin(write=True) as txn:
        assert txn.replace(b"format", b"2") == b"1"
    before = (rig.folder / "store" / "data.mdb").read_bytes()
    with pytest.raises(Refusal, match="has format 2"):
        rig.open()
    assert (rig.folder / "store" / "data.mdb").read_bytes() == before


async def test_a_damaged_store_is_refused_with_a_sentence(rig):
    rig.open().tables["t"].put("key", mark := random.Random(1).randbytes(64))
    await rig.close()
    file = rig.folder / "store" / "data.mdb"
    file.write_bytes(file.read_bytes().replace(mark, mark[::-1]))
    for _ in range(2):
        with pytest.raises(Refusal, match="is damaged"):
            rig.open()
    shutil.copy(__file__, file)
    with pytest.raises(Refusal, match=r"is damaged .*not an LMDB file"):
        rig.open()


async def test_a_clock_set_far_forward_ages_no_record_out(rig):
    rig.open()
    kept = [rig.add("a/x") for _ in range(3)]
    await rig.checkpoint()
    rig.clock.step_wall(3650 * DAY_S)
    for crash in (False, True):
        await rig.checkpoint()
        await rig.reopen(crash=crash)
        await rig.clock.advance(DAY_S)
    await rig.checkpoint()
    rig.clock.step_wall(-3650 * DAY_S)
    assert await rig.records("a/x") == kept


@pytest.mark.parametrize("first_boot_in_1970", [False, True])
async def test_records_age_out_on_a_box_that_is_switched_off_each_day(rig, first_boot_in_1970):
    today = rig.clock.now()
    rig.clock.step_wall(-today * first_boot_in_1970)
    rig.open(ROOMY._replace(max_age_s=3 * DAY_S))
    rig.clock.step_wall(today * first_boot_in_1970)
    rig.add("a/x")
    await rig.checkpoint()
    for day in range(1, 5):
        await rig.clock.advance(DAY_S / 3)
        await eventually(lambda: rig.store._ageing._noted_at == rig.clock.monotonic())
        await rig.store.commit()
        rig.clock.step_wall(2 * DAY_S / 3)
        await rig.reopen(crash=True)
        if day == 2:
            await rig.checkpoint()
            assert list(rig.on_disk()) == ["a/x"]
    await rig.clock.advance(DAY_S / 3)
    await rig.checkpoint()
    assert not rig.on_disk()


async def test_an_idle_store_does_not_keep_the_lag_of_its_last_commit(rig, monkeypatch):
    store = rig.open()
    rig.add("a/1")
    await store.commit()
    assert store.lag_s > 0
    monkeypatch.setattr(store_module, "LAG_KEPT_S", 0)
    await eventually(lambda: store.lag_s == 0)


async def test_rows_that_keep_changing_do_not_put_off_the_next_checkpoint(rig, monkeypatch):
    monkeypatch.setattr(store_module, "CHECKPOINT_BYTES", 1)
    monkeypatch.setattr(store_module, "CHECKPOINT_BYTES_PER_OWNER", 0)
    store, thresholds = rig.open(), []
    for round_number in range(60):
        for key in range(20):
            store.tables["t"].put(str(key), f"{round_number:100}")
        await store.commit()
        thresholds.append(store._checkpoint_bytes())
    assert 2 * 2000 < max(thresholds) < 4 * 2000  # about three times the table
