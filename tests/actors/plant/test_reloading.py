import asyncio
import json
import textwrap

import pytest

from support.service import COMMAND, Service
from tagwright.actors import Invalid, Refusal
from tagwright.actors.mesh.keys import key_text
from tagwright.actors.plant.loader import load_plant
from tagwright.actors.plant.yaml_text import as_yaml

PLANT = """\
devices:
  - {name: plc, kind: standIn}
tags:
  - {path: Valve, device: plc, type: bool, writable: true}
  - {path: Go, type: int, initial: 0}
  - {path: Out, type: json}
workflows:
  - name: Fill
    triggers: [{kind: tagEdge, path: Go, operator: ">", threshold: 0}]
    steps: [{kind: write, path: Valve, value: true}, {kind: delay, ms: 10000}]
    finally: [{kind: write, path: Valve, value: false}]
  - name: Copy
    triggers: [{kind: tagChange, path: Go}]
    steps: [{kind: write, path: Out, value: 1}]
"""


async def reload(plant, text, **options):
    plant.file.write_text(textwrap.dedent(text))
    plan = await plant.appliance.reload(**options)
    await plant.advance(0)
    return [(change["action"], change["kind"], change["id"], *change["fields"]) for change in plan["changes"]]


async def test_only_what_changed_restarts(plant, plc):
    await plant.start(PLANT)
    await plant.write("Go", 1)
    await plant.advance(4)

    changed = "# A comment moves every line.\n" + PLANT.replace("Out, value: 1", "Out, value: true")
    assert await reload(plant, changed) == [("change", "workflow", "copy", "steps")]

    await plant.write("Go", 2)
    assert plant.value("Out") is True
    await plant.advance(5.9)
    assert await plant.outcomes("fill") == ["running"]
    await plant.advance(0.1)
    assert await plant.outcomes("fill") == ["succeeded"]
    assert (plc.connections, plc.writes) == (1, [("Valve", True), ("Valve", False)])
    assert (await plant.api("GET", "/workflows/fill"))["source"].endswith("plant.yaml:9")


async def test_a_plan_changes_nothing(plant):
    await plant.start(PLANT)
    wanted = PLANT.replace("name: Copy", "name: Mirror")
    changes = [("remove", "workflow", "copy"), ("add", "workflow", "mirror")]
    assert await reload(plant, wanted, plan_only=True) == changes
    await plant.api("GET", "/workflows/mirror", status=404)
    assert await reload(plant, wanted) == changes
    assert await reload(plant, wanted) == []
    await plant.api("GET", "/workflows/copy", status=404)


async def test_an_invalid_file_changes_nothing(plant):
    await plant.start(PLANT)
    plant.file.write_text(PLANT.replace("value: 1", "value: 2").replace("ms: 10000", "ms: soon"))
    answer = await plant.api("POST", "/plant/reload", status=400)
    assert [problem["source"] for problem in answer["problems"]] == [f"{plant.file}:10"]
    await plant.write("Go", 1)
    assert plant.value("Out") == 1


async def test_a_removed_workflow_closes_its_valve_before_the_device_goes(plant, plc):
    await plant.start(PLANT)
    await plant.write("Go", 1)
    plc.write_takes_s = 0.3
    await reload(plant, "tags: [{path: Go, type: int}]")
    assert plc.values["Valve"] == (False, "good")
    assert await plant.outcomes("fill") == ["failed"]
    assert [*plant.appliance.plant.supervisor.actors] == ["tag/Go"]
    assert plant.value("Go") == 1


async def test_what_the_api_made_and_paused_survives(plant):
    await plant.start(PLANT)
    made = {"name": "Made", "triggers": [{"kind": "tagChange", "path": "Out"}]}
    await plant.api("POST", "/workflows", made)
    await plant.api("POST", "/workflows/fill/pause")
    assert await reload(plant, PLANT.replace("10000", "5000")) == [("change", "workflow", "fill", "steps")]
    await plant.write("Go", 1)
    assert (await plant.outcomes("made"), await plant.outcomes("fill")) == (["succeeded"], [])

    with pytest.raises(Invalid, match=r'"made", made through the API, would break.*no tag "Out"'):
        await reload(plant, PLANT.replace("Out", "Result"))


async def test_a_reload_mends_a_stored_definition_that_did_not_fit(plant):
    await plant.start(PLANT)
    await plant.api(
        "POST", "/workflows", {"name": "Made", "triggers": [{"kind": "tagChange", "path": "Out"}]}
    )
    await plant.restart(PLANT.replace("Out", "Result"))
    assert "problem" in await plant.api("GET", "/workflows/made")
    await reload(plant, PLANT)
    await plant.write("Out", 5)
    assert await plant.outcomes("made") == ["succeeded"]


async def test_a_tag_can_move_between_devices_and_memory(plant, plc):
    await plant.start("{devices: [{name: plc, kind: standIn}], tags: [{path: T, device: plc}]}")
    plc.set("T", 5)
    await reload(plant, "tags: [{path: T, initial: 7}]")
    assert plant.value("T") == 7
    await reload(plant, "{devices: [{name: plc, kind: standIn}], tags: [{path: T, device: plc}]}")
    assert plant.appliance.read("T")[:2] == (5, "good")


async def test_settings_take_effect(plant):
    text = """\
        timeZone: UTC
        workflows:
          - name: Hour
            triggers: [{kind: manual}]
            steps: [{kind: log, message: "{{ now() | date('%H') }}"}]
        """
    await plant.start(text, at="2027-01-04T08:00:00Z")
    await plant.api("POST", "/workflows/hour/run")
    changed = text.replace("timeZone: UTC", "timeZone: Asia/Tokyo\n        retention: {runs: 1}")
    assert await reload(plant, changed) == [("change", "plant", "Tagwright", "timeZone", "retention")]
    await plant.api("POST", "/workflows/hour/run")
    assert await plant.logs("hour") == ["17"]


async def test_no_update_is_lost_during_a_reload(plant):
    await plant.start(PLANT, real_time=True)
    plant.file.write_text(PLANT.replace("10000", "5000"))
    reloading, written = asyncio.create_task(plant.appliance.reload()), 0
    while not reloading.done():
        written += 1
        await plant.appliance.write("Go", -written)
        await asyncio.sleep(0.0005)
    await plant.appliance.settle()
    assert [run["detail"]["input"]["value"] for run in await plant.runs("copy")] == [
        *range(-1, -written - 1, -1)
    ]


async def test_the_export_loads_as_the_same_plant_and_holds_no_secret(plant, tmp_path):
    (tmp_path / "double.js").write_text("const twice = value * 2\nreturn twice\n")
    await plant.start(
        """\
        name: Press shop
        devices:
          - name: press
            kind: opcua
            url: opc.tcp://127.0.0.1:1
            auth: {kind: user, username: a, password: hunter2}
        tags:
          - {path: Lot, type: string, initial: 1.10}
          - {path: Data, type: json, initial: {a: "1e3", b: 1e3, c: "true", d: NO, e: null, f: "null"}}
        workflows:
          - name: Double
            triggers: [{kind: tagValue, path: Lot, operator: ≥, while: {path: Lot}}]
            steps:
              - {kind: script, file: double.js, as: twice}
              - {kind: if, condition: twice > 3, else: [{kind: write, path: Lot, value: 007}]}
        """
    )
    await plant.api("POST", "/tags", {"path": "Made", "type": "int", "initial": 3})
    exported = await plant.api("GET", "/plant")
    assert "hunter2" not in json.dumps(exported)
    assert exported["devices"][0]["auth"]["password"] == {"secret": "PRESS_AUTH_PASSWORD"}

    (copy := tmp_path / "copy.yaml").write_text(as_yaml(exported, compact=True))
    loaded, running = load_plant(copy), plant.appliance.plant.specs
    assert loaded.settings.name == "Press shop"
    for section in ("tags", "workflows"):
        again = {key: entry.spec.model_dump_json() for key, entry in loaded.entries[section].items()}
        assert again == {key: spec.model_dump_json() for key, spec in running[section].items()}


async def test_without_a_plant_file_there_is_nothing_to_reload(plant):
    await plant.start("")
    plant.appliance.source = None
    with pytest.raises(Refusal, match="without a plant file"):
        await plant.appliance.reload()


async def test_the_commands(tmp_path):
    async def command(*words):
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
        process = await asyncio.create_subprocess_exec(COMMAND, *words, "--data", tmp_path / "data", **pipes)
        return (await process.communicate())[0].decode(), process.returncode

    (file := tmp_path / "plant.yaml").write_text("tags: [{path: A}]")
    async with Service(file, tmp_path / "data"):
        file.write_text("tags: [{path: A, unit: bar}, {path: B}]")
        changes = "~ tag A (unit)\n+ tag B\n"
        assert await command("reload", "--plan") == (changes + "Not applied: 2 changes, 0 left alone.\n", 0)
        assert await command("reload") == (changes + "Reloaded: 2 changes, 0 left alone.\n", 0)
        file.write_text("tags: [{pth: A}]")
        output, code = await command("reload")
        assert code == 2 and f"{file}:1: tags[0].pth: there is no such key" in output
        assert await command("export") == ("tags:\n- {path: A, unit: bar}\n- {path: B}\n", 0)


MAILING = "smtp: {host: 127.0.0.1, port: 1, from: a@example.com}\n"


async def test_a_stored_email_step_keeps_its_mail_server(plant):
    await plant.start(MAILING + PLANT)
    step = {"kind": "email", "to": "b@example.com", "subject": "Hello"}
    await plant.api("POST", "/workflows", {"name": "Mail", "triggers": [{"kind": "manual"}], "steps": [step]})
    with pytest.raises(Invalid, match=r'"mail", made through the API, would break.*no mail server'):
        await reload(plant, PLANT)


async def test_another_zone_leaves_an_interval_alone(plant):
    text = """\
        timeZone: UTC
        workflows:
          - {name: Often, triggers: [{kind: schedule, intervalMs: 10000}], steps: [{kind: stop}]}
          - {name: Daily, triggers: [{kind: schedule, type: timeOfDay, time: "17:01"}], steps: [{kind: stop}]}
        """
    await plant.start(text)
    await plant.advance(5)
    changes = await reload(plant, text.replace("UTC", "Asia/Tokyo"))
    assert changes[1:] == [("change", "workflow", "daily", "timeZone")]
    await plant.advance(56)
    assert [len(await plant.runs(name)) for name in ("often", "daily")] == [6, 1]


async def test_a_peer_that_only_moved_has_its_new_line(plant):
    text = f"mesh:\n  url: nats://127.0.0.1:1\n  peers: [{{name: B, key: {key_text(bytes(range(32)))}}}]\n"
    await plant.start(text)
    assert await reload(plant, f"# One line more.\n{text}") == []
    assert (await plant.api("GET", "/peers"))["peers"][0]["source"].endswith("plant.yaml:4")
