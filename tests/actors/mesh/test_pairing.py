import asyncio
import base64
import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from jsonschema import Draft202012Validator

from support import eventually
from support.mesh import Tap, on, send
from support.workflows import plant_with, workflow
from tagwright.actors import Invalid
from tagwright.actors.mesh.identity import load_identity
from tagwright.actors.mesh.keys import key_text
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.scenario.simulation import Simulation
from tagwright.api.schema import plant_schema

HEAR = workflow(on=on("m"))
KEY, OTHER_KEY = key_text(bytes(32)), key_text(b"k" * 32)


async def test_pairing_through_the_api_is_mutual_lasts_and_can_be_ended(site):
    await site.serve()
    a, b = await site.join("A"), await site.join("B", HEAR)
    await eventually(lambda: a.mesh.reason is b.mesh.reason is None)
    key = (await b.api("GET", "/peers"))["mesh"]["key"]
    made = await a.api("POST", "/peers", {"name": "Paint shop", "key": f" {key}\n"}, status=201)
    assert (made["id"], made["source"], made["online"]) == (b.id, "api", False)
    assert (
        "paired with this appliance too"
        in (await a.send("m", to="Paint shop", timeoutMs=50, status=503))["error"]
    )
    await eventually(lambda: b.mesh.dropped["unpaired"])

    await b.api("POST", "/peers", {"name": "A", "key": a.key})
    await site.all_online()
    await a.api("PUT", "/peers/Paint shop", made | {"name": "B"})
    await a.restart(crash=True)
    assert (await a.send("m", to="B"))["recipients"] == 1
    for name, key in (("B", KEY), ("Again", b.key), ("Me", a.key)):
        await a.api("POST", "/peers", {"name": name, "key": key}, status=409)
    await a.api("PUT", "/peers/B", {"name": "B", "key": KEY}, status=409)
    await a.api("POST", "/peers", {"name": "C", "key": KEY[:-1]}, status=400)

    await b.api("DELETE", f"/peers/{a.id}", status=204)
    await eventually(lambda: not a.sees("B"), 3)
    await a.send("m", to="B", status=503)
    audit = await b.appliance.plant.audit.newest()
    assert [(each["action"], each["publicKey"]) for each in audit] == [
        ("peer.delete", a.key),
        ("peer.create", a.key),
    ]


async def test_a_reload_turns_the_mesh_on_changes_it_and_turns_it_off(site):
    first = await site.serve()
    b, a = await site.join("B", HEAR, peers=["A"]), await site.member("A").start("name: A", real_time=True)

    async def reload(member, text):
        member.file.write_text(text)
        await member.appliance.reload()

    await a.api("POST", "/peers", {"name": "B", "key": KEY})
    assert "has no mesh" in (await a.send("m", to="B", status=503))["error"]
    await reload(a, site.text(peers=["B"]))
    assert (await a.send("m", to="B"))["recipients"] == 1
    assert "plant.yaml:" in (await a.api("DELETE", "/peers/B", status=409))["error"]

    since = (await a.api("GET", "/peers/B"))["since"]
    await reload(a, site.text(peers=["C", "B"]))
    peers = (await a.api("GET", "/peers"))["peers"]
    assert [(each["name"], each["online"]) for each in peers] == [("B", True), ("C", False)]
    assert peers[0]["since"] == since

    await site.serve()
    await reload(b, site.text(HEAR, peers=["A"]))
    await reload(a, site.text(peers=["B"]))
    await first.kill()
    assert (await a.send("m", to="B"))["recipients"] == 1

    await reload(a, plant_with())
    await eventually(lambda: not b.sees("A"), 3)
    listed = await a.api("GET", "/peers")
    assert (listed["peers"], listed["mesh"]["enabled"], listed["mesh"]["connected"]) == ([], False, False)
    assert "mesh/nats" not in a.appliance.plant.supervisor.actors


@pytest.mark.parametrize(
    ("mesh", "error"),
    [
        ("url: 127.0.0.1:4222", "nats://HOST:PORT"),
        ("url: 'nats://a:1,nats://b:2'", "as a list"),
        ("url: 'nats://ada:hunter2@plc'", "under auth"),
        ("url: nats://hub, auth: {kind: token, token: hunter2}", "allowPlainPassword"),
        ("url: nats://hub, caFile: ca.pem", "tls://"),
        ("url: tls://hub, keyFile: key.pem", "certFile"),
        ("url: nats://hub, peers: [{name: B, key: abc}]", "tagwright identity"),
        (
            f"url: nats://hub, peers: [{{name: B, key: {KEY}}}, {{name: B, key: {OTHER_KEY}}}]",
            "this name too",
        ),
        (
            f"url: nats://hub, peers: [{{name: B, key: {KEY}}}, {{name: C, key: {KEY.upper()}}}]",
            "this key too",
        ),
    ],
)
def test_a_bad_mesh_is_refused_with_its_line(tmp_path, mesh, error):
    (file := tmp_path / "plant.yaml").write_text(f"name: A\nmesh: {{{mesh}}}")
    with pytest.raises(Invalid, match=f"plant.yaml:2: mesh.*{error}") as refused:
        load_plant(file)
    assert "hunter2" not in str(refused.value)


def test_all_who_make_the_identity_at_once_get_the_same_private_file(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        keys = {identity.key for identity in pool.map(load_identity, [tmp_path / "data"] * 8)}
    assert len(keys) == 1
    assert [(f.name, f.stat().st_mode & 0o777) for f in (tmp_path / "data").iterdir()] == [
        ("identity.key", 0o600)
    ]


async def test_a_damaged_identity_is_reported_and_kept_and_the_plant_runs(site):
    await site.serve()
    file = site.member("A").data / "identity.key"
    good, _ = file.read_bytes(), file.write_text("garbage")
    a = await site.join("A")
    await eventually(lambda: "identity.key is damaged" in a.mesh.reason)
    assert (await a.api("GET", "/peers"))["mesh"]["key"] is None
    assert file.read_text() == "garbage"
    file.write_bytes(good)
    await eventually(lambda: a.mesh.reason is None)


async def test_a_plant_without_a_mesh_loads_neither_library(tmp_path):
    program = f"""
import asyncio, sys
from tagwright.actors import Appliance
from tagwright.api.app import make_app
async def main():
    async with Appliance(None, {str(tmp_path)!r}) as appliance:
        make_app(appliance)
asyncio.run(main())
print(sorted({{"nats", "cryptography"}} & sys.modules.keys()))
"""
    assert await asyncio.to_thread(subprocess.check_output, [sys.executable, "-c", program]) == b"[]\n"
    assert not (tmp_path / "identity.key").exists()


async def test_the_export_has_every_peer_and_no_password_and_loads_again(site, tmp_path):
    await site.serve()
    a = await site.join("A", peers=["B"], auth={"kind": "token", "token": "hunter2"})
    await a.api("POST", "/peers", {"name": "C", "key": KEY})
    exported = await a.api("GET", "/plant")
    assert exported["mesh"] == {
        "url": [site.server.url],
        "auth": {"kind": "token", "token": {"secret": "MESH_AUTH_TOKEN"}},
        "peers": [{"name": "B", "key": site.member("B").key}, {"name": "C", "key": KEY}],
    }
    (file := tmp_path / "exported.json").write_text(json.dumps({"mesh": exported["mesh"]}))
    assert [peer.name for peer in load_plant(file).settings.mesh.peers] == ["B", "C"]


def test_the_schema_knows_the_mesh():
    is_valid = Draft202012Validator(plant_schema()).is_valid
    for url in ("tls://hub", ["tls://hub", "tls://spare"]):
        assert is_valid({"mesh": {"url": url, "caFile": "ca.pem", "peers": [{"name": "B", "key": KEY}]}})
    assert not is_valid({"mesh": {"peers": []}})
    assert not is_valid({"mesh": {"url": "tls://hub", "peers": [{"name": "B"}]}})


async def test_the_private_key_is_in_no_reply_log_export_or_envelope(site, caplog):
    caplog.set_level(logging.DEBUG)
    tap = await site.enter(Tap((await site.serve()).url))
    a, b = await site.start(A=[HEAR], B=[HEAR])
    await a.api("GET", "/actors/mesh/nats")
    await a.send("m", to="B"), await b.send("m", to="A", wait=True)
    paths = ["/peers", "/peers/B", "/plant", "/audit", "/runs", "/actors", "/actors/mesh/nats"]
    replies = [await a.api("GET", path) for path in paths]
    metrics = await (await (await a.client()).get("/metrics")).text()
    assert 'tagwright_peer_online{peer="B"} 1' in metrics
    shown = b"".join([json.dumps(replies).encode(), metrics.encode(), caplog.text.encode(), *tap.seen])
    pem = (a.data / "identity.key").read_bytes()
    raw = load_pem_private_key(pem, None).private_bytes_raw()
    assert a.key.encode() in shown
    for form in (pem.splitlines()[1], raw, raw.hex().encode(), base64.b64encode(raw), repr(raw).encode()):
        assert form not in shown


async def test_a_scenario_stays_off_the_mesh(site):
    await site.serve()
    (file := site.folder / "plant.yaml").write_text(site.text(workflow(send("m", "B")), peers=["B"]))
    async with Simulation(file, load_plant(file), datetime(2027, 1, 4)) as simulation:
        assert "mesh/nats" not in simulation.plant.supervisor.actors
