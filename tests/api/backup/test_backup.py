import asyncio
import errno
import gzip
import io
import json
import os
import resource
import shutil
import sqlite3
import stat
import subprocess
import tarfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest

from support import eventually
from support.service import COMMAND, Service
from tagwright.actors import Appliance
from tagwright.api.backup import making
from tagwright.api.backup.archive import END, MANIFEST
from tagwright.api.backup.making import back_up
from tagwright.api.backup.restoring import restore
from tagwright.api.routes import backup as route
from tagwright.runtime.errors import Refusal
from tagwright.runtime.store.folder import reserved_ids

PLANT = """
name: Press shop
tags: [{path: Count, type: int, initial: 0}]
workflows: [{name: W, triggers: [{kind: manual}], steps: [{kind: log, message: ran}]}]
jobs: [{name: Zero, schedule: "0 * * * *", catchUp: true, action: {kind: write, path: Count, value: 0}}]
"""
FILES = {
    "identity.key": b"identity",
    "tls/key.pem": b"tls",
    "opcua/own/key.pem": b"opcua",
    "secrets/PI_PASSWORD": b"secret",
    "files/2027/öven log.csv": b"a,b\n1,2\n",
}


async def tagwright(*arguments, **options):
    command = [COMMAND, *map(str, arguments)]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, **options)


def tree(folder):
    """Without the lock files, which mean nothing when nobody holds them."""
    files = (file for file in folder.rglob("*") if file.is_file() and "lock" not in file.name)
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with `data`, which no service is using, and its `backup`."""
    folder = tmp_path_factory.mktemp("original")
    (folder / "plant.yaml").write_text(PLANT)

    async def live():
        async with Appliance(folder / "plant.yaml", folder / "data") as appliance:
            await appliance.write("Count", 7)

    asyncio.run(live())
    (folder / "data" / "identity.key").write_text("identity")
    back_up(folder / "data", folder / "backup")
    return folder


@pytest.fixture
def data(original, tmp_path):
    return shutil.copytree(original / "data", tmp_path / "data")


async def test_a_backup_of_a_running_service_brings_up_a_replacement(tmp_path):
    plant, old, new, file = (tmp_path / name for name in ("plant.yaml", "old", "new", "backup.tar.gz"))
    plant.write_text(PLANT)
    for name, content in FILES.items():
        (old / name).parent.mkdir(parents=True, exist_ok=True)
        (old / name).write_bytes(content)
    (old / "opcua" / "trusted").mkdir()
    async with Service(plant, old) as service:
        await service.api("PUT", "/tags/Count/value", {"value": 41})
        await service.api("POST", "/tags", {"path": "Made"})
        before = await service.api("POST", "/workflows/w/run")
        assert (await tagwright("backup", file, "--data", old, umask=0)).returncode == 0
        await service.api("PUT", "/tags/Count/value", {"value": 42})
        after = await service.api("POST", "/workflows/w/run")
        refused = await tagwright("restore", file, "--data", old)
        assert refused.returncode == 2 and "stop it first" in refused.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    assert (await tagwright("restore", file, "--data", new)).returncode == 0
    assert FILES.items() <= tree(new).items() and (new / "opcua" / "trusted").is_dir()
    assert tree(new)["admin.token"] == tree(old)["admin.token"] and not (new / "address.json").exists()
    async with Service(plant, new) as service:
        assert (await service.api("GET", "/tags/Count"))["value"] == 41
        await service.api("GET", "/tags/Made")
        assert await service.api("GET", f"/runs/{before['id']}") == before
        assert after["id"] < (await service.api("POST", "/workflows/w/run"))["id"] < 2**53
        assert len((await service.api("GET", "/audit?action=appliance.restore"))["entries"]) == 1


async def test_a_download_is_audited_and_a_restore_repeats_no_cron_time(plant):
    await plant.start(PLANT, at=f"{datetime.now(UTC):%Y-%m-%dT%H}:30:00Z")
    response = await (await plant.client()).get("/api/v1/appliance/backup")
    assert response.headers["Content-Disposition"].startswith('attachment; filename="press-shop-20')
    (file := plant.folder / "backup").write_bytes(await response.read())
    assert not list(plant.data.glob(".*"))
    await plant.advance(2 * 3600)
    assert await plant.outcomes(job="zero") == ["succeeded"] * 2
    await plant.stop()

    restore(file, plant.data)
    await plant.start()
    [missed] = await plant.runs(job="zero")
    assert (missed["outcome"], missed["missedCount"]) == ("missed", 2) and "restored" in missed["note"]
    [entry] = (await plant.api("GET", "/audit?action=appliance.backup"))["entries"]
    assert (entry["who"], entry["result"]) == ("admin", "succeeded")
    await plant.restart(down_s=3600)
    assert [run["trigger"] for run in await plant.runs(job="zero", outcome="succeeded")] == ["catch-up"]


@pytest.mark.parametrize("halfway", [False, True])
async def test_a_download_that_fails_cannot_be_taken_for_a_backup(plant, halfway):
    await plant.start(PLANT)
    if halfway:
        (plant.data / "a-large-file").write_bytes(os.urandom(1 << 20))
        (plant.data / "broken.db").write_bytes(making.SQLITE_START + b"x" * 2000)
    else:
        (plant.data / "restore.unfinished").touch()
    response = await (await plant.client()).get("/api/v1/appliance/backup")
    if halfway:
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
    else:
        assert response.status == 503 and "has not finished" in (await response.json())["error"]
    entry = (await plant.api("GET", "/audit?action=appliance.backup"))["entries"][0]
    assert ("broken.db cannot be copied" if halfway else "has not finished") in entry["error"]


async def test_a_download_that_is_given_up_leaves_nothing_behind(plant):
    await plant.start(PLANT)
    (plant.data / "large").write_bytes(os.urandom(32 << 20))
    response = await (await plant.client()).get("/api/v1/appliance/backup")
    await plant.api("GET", "/appliance/backup", status=409)
    response.close()
    await eventually(lambda: not plant.appliance.plant.service(route.one_at_a_time).locked())
    assert not list(plant.data.glob(".*"))


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_a_sqlite_file_is_copied_with_what_is_committed_and_nothing_else(data, tmp_path, mode):
    (data / "files").mkdir()
    with closing(sqlite3.connect(data / "files" / "lots?#.db")) as database:
        database.executescript(
            f"pragma journal_mode={mode}; create table lots(n); insert into lots values (1)"
        )
        database.execute("insert into lots values (2)")
        assert (
            done := subprocess.run([COMMAND, "backup", tmp_path / "b", "--data", data])
        ).returncode == 0, done
    restore(tmp_path / "b", tmp_path / "new")
    assert list(tree(tmp_path / "new" / "files")) == ["lots?#.db"]
    with closing(sqlite3.connect(tmp_path / "new" / "files" / "lots?#.db")) as database:
        assert database.execute("select n from lots").fetchall() == [(1,)]


def test_links_are_followed_and_what_is_no_file_is_left_out(data, tmp_path, caplog):
    (tmp_path / "stick").mkdir()
    (tmp_path / "stick" / "log.csv").write_text("1\n")
    (data / "files").symlink_to(tmp_path / "stick")
    (data / "files" / "up").symlink_to(tmp_path)
    (data / "nowhere").symlink_to("gone")
    os.mkfifo(data / "pipe")
    back_up(data, tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "new")
    assert tree(tmp_path / "new" / "files") == {"log.csv": b"1\n"}
    assert caplog.text.count("is left out") == 3


async def test_a_backup_that_fails_leaves_the_earlier_one_and_no_part(original, data, tmp_path):
    (tmp_path / "out").mkdir()
    file = Path(shutil.copy(original / "backup", tmp_path / "out"))
    (data / "large").write_bytes(os.urandom(2 << 20))
    done = await tagwright(
        "backup",
        file,
        "--data",
        data,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20,) * 2),
    )
    assert done.returncode == 2 and "File too large" in done.stderr
    assert list(file.parent.iterdir()) == [file] and file.read_bytes() == (original / "backup").read_bytes()

    (left := file.parent / ".tagwright-scratch-of-a-killed-backup").mkdir()
    os.utime(left, (0, 0))
    back_up(data, file)
    assert list(file.parent.iterdir()) == [file] and file.stat().st_size > 2 << 20


def test_a_backup_is_refused_with_the_cause(original, data, tmp_path, monkeypatch):
    plant = shutil.copy(original / "plant.yaml", tmp_path)
    for source, target, cause in (
        (tmp_path / "typo", tmp_path / "b", "there is no store in"),
        (data, tmp_path / "typo" / "b", "there is no folder"),
        (data, tmp_path, "is a folder"),
        (data, data / "b", "inside the data folder"),
        (data, Path(plant), "is not a backup that may be replaced"),
    ):
        with pytest.raises(Refusal, match=cause):
            back_up(source, target)
    with monkeypatch.context() as small_disk, pytest.raises(Refusal, match="MiB free, and this needs"):
        small_disk.setattr(making, "SPARE_BYTES", 1 << 60)
        back_up(data, tmp_path / "b")
    os.truncate(data / "store" / "data.mdb", 2 * resource.getpagesize())
    with pytest.raises(Refusal, match=r"is damaged \(data.mdb is cut short"):
        back_up(data, tmp_path / "b")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["data", "plant.yaml"]


def repacked(change):
    """A well-formed archive whose members, a map from name to content or to a type as text, were changed."""

    def repack(whole):
        with tarfile.open(fileobj=io.BytesIO(whole)) as tar:
            members = {member.name: tar.extractfile(member).read() for member in tar}
        change(members)
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
            for name, content in sorted(members.items(), key=lambda item: item[0] == END):
                member = tarfile.TarInfo(name)
                if isinstance(content, bytes):
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
                else:
                    member.type, member.linkname = content.encode(), "../../outside"
                    tar.addfile(member)
        return packed.getvalue()

    return repack


def with_member(name, content=b"x"):
    return repacked(lambda members: members.update({name: content}))


def with_manifest(**fields):
    return repacked(
        lambda members: members.update(
            {MANIFEST: json.dumps(json.loads(members[MANIFEST]) | fields).encode()}
        )
    )


def with_store(change):
    name = "data/store/data.mdb"
    return repacked(lambda members: members.update({name: change(members[name])}))


BAD_ARCHIVES = [
    (lambda whole: b"", "it is empty"),
    (lambda whole: PLANT.encode(), "not a gzip file"),
    (lambda whole: gzip.compress(PLANT.encode() * 9), "not a Tagwright backup"),
    (lambda whole: whole[:60], "cut short"),
    (lambda whole: whole[: len(whole) // 2], "cut short"),
    (lambda whole: whole[:-1], "cut short"),
    (lambda whole: whole[:-8] + bytes([whole[-8] ^ 1]) + whole[-7:], "is damaged.*CRC"),
    (repacked(lambda members: members.pop(END)), "cut short"),
    (repacked(lambda members: members.pop(MANIFEST)), "does not begin with"),
    (repacked(lambda members: members.pop("data/store/data.mdb")), "holds no store"),
    (with_member(MANIFEST, b"[1"), "makes no sense"),
    (with_member(MANIFEST, b'{"format": 2}'), "has format 2.*newer release"),
    (with_manifest(storeFormat=2), "has format 2.*newer release"),
    (with_manifest(layout="16-bit middle-endian"), "comes from a 16-bit"),
    (with_manifest(createdAt="2200-01-01T00:00:00Z"), "Set the clock first"),
    (with_store(lambda store: store.replace(b"format1", b"format2")), "has format 2"),
    (with_store(lambda store: store[: 2 * resource.getpagesize()]), "is damaged .data.mdb is cut short"),
    (with_member("data/../../outside"), "has no place"),
    (with_member("outside"), "has no place"),
    (with_member("data/" + "x" * (2 << 20)), "absurd length"),
    (with_member("data/link", tarfile.SYMTYPE.decode()), "neither a plain file"),
    (with_member("data/link", tarfile.LNKTYPE.decode()), "neither a plain file"),
    (with_member("data/service.lock"), "nothing that a backup holds"),
    (with_member("data/identity.key/x"), "clashes"),
]


@pytest.mark.parametrize(("spoil", "cause"), BAD_ARCHIVES)
def test_a_bad_archive_is_refused_with_the_cause_and_changes_nothing(original, data, tmp_path, spoil, cause):
    (tmp_path / "bad").write_bytes(spoil((original / "backup").read_bytes()))
    before = tree(tmp_path)
    with pytest.raises(Refusal, match=cause):
        restore(tmp_path / "bad", data)
    assert tree(tmp_path) == before and not list(data.glob(".*"))


def test_an_absolute_path_is_refused(original, data, tmp_path):
    (tmp_path / "bad").write_bytes(with_member(str(tmp_path / "outside"))((original / "backup").read_bytes()))
    with pytest.raises(Refusal, match="has no place"):
        restore(tmp_path / "bad", data)
    assert not (tmp_path / "outside").exists()


def test_a_restore_keeps_what_it_replaces_and_never_gives_the_same_ids_twice(original, data, tmp_path):
    (data / "store" / "data.mdb").write_text("damaged")
    (data / "newer.csv").write_text("1\n")
    if os.geteuid() == 0:
        os.chown(data, 1234, 1234)
    before = tree(data)
    first = restore(original / "backup", data).replaced
    assert tree(first) == before and not (data / "newer.csv").exists()
    assert {each.stat().st_uid for each in (data / "store").iterdir()} == {data.stat().st_uid}
    reserved = reserved_ids(data)
    second = restore(original / "backup", data).replaced
    assert second != first and tree(first) == before and reserved_ids(data) > reserved
    back_up(data, tmp_path / "next")
    with tarfile.open(tmp_path / "next") as tar:
        assert tar.getnames() == [MANIFEST, "data/store/data.mdb", "data/identity.key", END]


def test_a_restore_into_somebodys_folder_moves_only_what_is_in_the_way(original, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "identity.key").write_text("mine too")
    assert tree(restore(original / "backup", tmp_path).replaced) == {"identity.key": b"mine too"}
    assert (tmp_path / "notes.txt").read_text() == "mine"


async def test_a_restore_that_fails_or_dies_while_moving_loses_nothing(original, data, monkeypatch):
    before, rename = tree(data), Path.rename

    def fail_halfway(source, target):
        if target == data / "store" and source.parent.name.startswith("."):
            shutil.copytree(data, data.with_name("as a power cut leaves it"))
            raise OSError(errno.EBUSY, "Device or resource busy", str(source))
        return rename(source, target)

    with monkeypatch.context() as failing, pytest.raises(Refusal, match=r"was not restored.*busy"):
        failing.setattr(Path, "rename", fail_halfway)
        restore(original / "backup", data)
    assert tree(data) == before

    cut_off = data.with_name("as a power cut leaves it")
    with pytest.raises(Refusal, match="run tagwright restore again"):
        await Appliance(original / "plant.yaml", cut_off).__aenter__()
    restore(original / "backup", cut_off)
    assert before in map(tree, cut_off.glob("replaced-*"))
    async with Appliance(original / "plant.yaml", cut_off) as appliance:
        assert appliance.read("Count").value == 7
