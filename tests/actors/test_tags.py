import asyncio
from datetime import UTC, datetime
from textwrap import dedent

import pytest

from support import standin
from tagwright.actors.causes import root
from tagwright.drivers.point import Point
from tagwright.runtime.errors import NotFound, OutcomeUnknown, Refusal, Unavailable

PLANT = """
    devices: [{name: plc, kind: standIn}, {name: other, kind: standIn}]
    tags:
      - {path: Temp, device: plc, type: float, deadband: 0.2}
      - {path: Tiny, device: plc, type: float, deadband: 1e-14}
      - {path: Speed, device: plc, type: float, writable: true, min: 0, max: 100, deadband: 5}
      - {path: Count, type: int, initial: 0, max: 1000}
      - {path: Any}
"""


def updates(plant, path):
    seen = []
    plant.appliance.watch(path, lambda sample: seen.append((sample.value, sample.quality)))
    return seen


async def audited(plant):
    entries = await plant.appliance.plant.audit.newest()
    return [entry for entry in reversed(entries) if entry["action"] == "tag.write"]


async def test_a_device_tag_updates_on_another_value_or_quality(plant, plc):
    await plant.start(PLANT)
    seen = updates(plant, "Temp")
    assert plant.appliance.read("Temp")[:2] == (None, "bad")
    for reading in [(1.0,), (1.0,), (2.0,), (2.0, "uncertain"), (None, "bad"), (None, "bad"), (2.0,), (2.0,)]:
        plc.set("Temp", *reading)
        await plant.advance(1)
    assert seen == [(1, "good"), (2, "good"), (2, "uncertain"), (2, "bad"), (2, "good")]
    assert plant.appliance.read("Temp").timestamp == datetime(2027, 1, 4, 8, 0, 6, tzinfo=UTC)


@pytest.mark.parametrize(
    ("path", "readings", "expected"),
    [
        ("Temp", [0.1, 0.2, 0.29, 0.3, 0.11, 0.1], [0.1, 0.3, 0.1]),
        ("Temp", [100000.1, 100000.2, 100000.3, 100000.5], [100000.1, 100000.3, 100000.5]),
        ("Speed", [2**60, 2**60 + 4, 2**60 + 5], [2**60, 2**60 + 5]),
        ("Tiny", [1e-13, 1.05e-13, 3e-13], [1e-13, 3e-13]),
    ],
)
async def test_the_deadband_is_measured_from_the_last_update(plant, plc, path, readings, expected):
    await plant.start(PLANT)
    seen = updates(plant, path)
    for value in readings:
        plc.set(path, value)
    await plant.advance(0)
    assert [value for value, _ in seen] == expected


async def test_an_uncertain_value_is_used_and_a_bad_one_is_not(plant, plc):
    workflow = """
    workflows:
      - name: Use
        triggers: [{kind: tagChange, path: Temp}]
        steps: [{kind: log, message: "{{ tag('Temp') }} {{ quality('Temp') }}"}]
    """
    await plant.start(PLANT + workflow)
    for reading in [(1.5, "uncertain"), (None, "bad")]:
        plc.set("Temp", *reading)
        await plant.advance(0)
    assert await plant.logs() == ["1.5 uncertain"]
    assert (await plant.runs())[1]["error"].endswith("the quality of Temp is bad: so it says")


async def test_tags_turn_bad_while_their_device_is_offline(plant, plc):
    plc.set("Temp", 5.0)
    await plant.start(PLANT)
    seen = updates(plant, "Temp")
    plc.go_offline()
    await plant.advance(600)
    assert (await plant.api("GET", "/tags/Temp"))["reason"] == "the device plc is offline: no answer"
    plc.go_online()
    await plant.advance(5)
    assert seen == [(5, "bad"), (5, "good")]


@pytest.mark.parametrize(
    ("change", "expected"),
    [({"unit": "bar"}, (5, "good")), ({"device": "other"}, (None, "bad")), ({"device": None}, (None, "bad"))],
)
async def test_a_tag_that_gets_another_source_does_not_pass_the_old_value_off_as_good(
    plant, plc, change, expected
):
    plc.set("New", 5)
    standin.machines["other"].go_offline()
    await plant.start(PLANT)
    await plant.api("POST", "/tags", {"path": "New", "device": "plc"})
    answer = await plant.api("PUT", "/tags/New", {"device": "plc"} | change)
    await plant.advance(10)
    assert (answer["value"], answer["quality"]) == plant.appliance.read("New")[:2] == expected


def test_scale_and_offset_apply_on_reading_and_are_undone_on_writing():
    point = Point(path="T", scale=0.1, offset=-40)
    assert point.to_engineering(468) == 6.8
    assert all(point.to_raw(point.to_engineering(raw), whole=True) == raw for raw in range(-500, 500))


@pytest.mark.parametrize("crash", [False, True])
async def test_a_memory_tag_updates_on_every_write_and_is_restored_without_an_update(plant, crash):
    await plant.start(PLANT + "    workflows: [{name: W, triggers: [{kind: tagChange, path: Count}]}]")
    await plant.write("Count", 7, 7, 7)
    await plant.write("Any", {"a": [None]})
    written = plant.appliance.read("Count")
    await plant.restart(crash=crash, down_s=60)
    assert (plant.appliance.read("Count"), plant.value("Any")) == (written, {"a": [None]})
    assert await plant.outcomes() == ["succeeded"] * 3


async def test_a_kept_value_of_another_type_gives_way_to_the_initial_one(plant):
    await plant.start("tags: [{path: T, type: string}]")
    await plant.write("T", "text")
    await plant.restart("tags: [{path: T, type: int, initial: 3}]")
    assert plant.value("T") == 3


@pytest.mark.parametrize(
    ("kind", "taken", "refused"),
    [
        ("bool", {True: True}, [1, "true", None]),
        ("int", {3.0: 3, 2**63: 2**63}, [1.5, True, "3", 1e16]),
        ("uint16", {65535: 65535}, [-1, 65536]),
        ("float", {3: 3.0}, [True, "3", float("nan"), [1]]),
        ("string", {"": ""}, [3, None, "\ud800"]),
    ],
)
async def test_a_write_of_the_wrong_type_is_refused(plant, kind, taken, refused):
    await plant.start(f"tags: [{{path: T, type: {kind}}}]")
    for value, held in taken.items():
        await plant.write("T", value)
        assert repr(plant.value("T")) == repr(held)
    for value in refused:
        with pytest.raises(Refusal):
            await plant.write("T", value)
    assert plant.value("T") == held


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("Temp", 1, "needs writable: true"),
        ("Speed", 100.001, "the max of Speed is 100"),
        ("Speed", -1, "the min of Speed is 0"),
        ("Speed", "5", 'takes a number, not "5"'),
    ],
)
async def test_a_refused_write_is_audited_and_never_clamped_or_sent(plant, plc, path, value, message):
    await plant.start(PLANT)
    with pytest.raises(Refusal, match=message):
        await plant.write(path, value)
    [entry] = await audited(plant)
    assert plc.writes == [] and entry["result"] == "failed" and message in entry["error"]


async def test_bounds_hold_for_memory_tags_and_an_unknown_tag_is_named(plant):
    await plant.start(PLANT)
    await plant.write("Count", 1000)
    with pytest.raises(Refusal, match="the max of Count is 1000"):
        await plant.write("Count", 1001)
    with pytest.raises(NotFound, match='did you mean "Count"'):
        await plant.write("Cuont", 1)


async def test_writes_for_an_offline_device_are_not_held_for_later(plant, plc):
    await plant.start(PLANT)
    plc.write_takes_s = 1
    sent, waiting = (asyncio.create_task(plant.appliance.write("Speed", value)) for value in (1, 2))
    await plant.advance(0.5)
    plc.go_offline()
    await plant.advance(0)
    assert isinstance(sent.exception(), OutcomeUnknown) and isinstance(waiting.exception(), Unavailable)
    with pytest.raises(Unavailable, match="the device plc is offline"):
        await plant.write("Speed", 3)
    plc.go_online()
    await plant.advance(60)
    assert plc.writes == [("Speed", 1)]
    assert sorted((entry["value"], entry["result"]) for entry in await audited(plant)) == [
        (value, "failed") for value in (1, 2, 3)
    ]


async def test_a_write_that_finds_its_device_offline_only_after_waiting_is_audited(plant, plc):
    await plant.start(PLANT)
    device = plant.appliance.plant.devices["plc"]
    device.mailbox.post(("offline", "the cable is out"))
    with pytest.raises(Unavailable, match="the cable is out"):
        await plant.appliance.write("Speed", 1)
    assert [entry["result"] for entry in await audited(plant)] == ["failed"]


async def test_a_write_without_an_answer_is_unknown_and_not_sent_twice(plant, plc):
    await plant.start(PLANT)
    plc.write_error = OutcomeUnknown("no answer")
    with pytest.raises(OutcomeUnknown, match="the outcome is unknown"):
        await plant.write("Speed", 1)
    await plant.advance(60)
    assert plc.writes == [("Speed", 1)] and plant.value("Speed") is None


async def test_the_next_step_reads_what_was_written_even_within_the_deadband(plant, plc):
    plc.set("Speed", 10.0)
    plc.write_takes_s = 2
    workflow = """
    workflows:
      - name: Set
        triggers: [{kind: tagChange, path: Any}]
        steps:
          - {kind: write, path: Count, value: 11}
          - {kind: write, path: Speed, value: "{{ tag('Count') }}"}
          - {kind: log, message: "{{ tag('Speed') }}"}
    """
    await plant.start(PLANT + workflow)
    await plant.api("PUT", "/tags/Any/value", {"value": 1})
    await plant.advance(1.9)
    assert (plant.value("Speed"), await plant.outcomes()) == (10, ["running"])
    await plant.advance(0.1)
    [run] = await plant.runs()
    assert run["detail"]["logs"] == ["11.0"]

    cause = (await plant.api("GET", "/tags/Speed"))["cause"]
    assert [link["kind"] for link in cause] == ["workflow", "user"] and cause[0]["runId"] == run["id"]
    by_person, to_device = await audited(plant)
    assert (by_person["target"], by_person["result"]) == ("Any", "succeeded")
    assert (to_device["who"], to_device["target"], to_device["value"]) == ("workflow:set", "Speed", 11)
    assert (to_device["at"], to_device["correlationId"]) == ("2027-01-04T08:00:02.000Z", f"run-{run['id']}")


async def test_a_persons_write_that_has_to_wait_is_audited_with_its_real_result(plant):
    await plant.start(PLANT)
    running = plant.appliance.plant
    running.tags["Count"].mailbox.set_state("suspended")
    waiting = running.write("Count", 5, root("user/ada"))
    await plant.advance(10)
    assert waiting.exception() and plant.value("Count") == 0
    assert [(entry["who"], entry["result"]) for entry in await audited(plant)] == [("ada", "failed")]


@pytest.mark.parametrize("home", ["", ", device: plc, writable: true"])
async def test_runs_that_start_each_other_are_stopped_at_32_deep(plant, home):
    step = '[{kind: write, path: %s, value: "{{ value + 1 }}"}]'
    await plant.start(f"""
        devices: [{{name: plc, kind: standIn}}]
        tags: [{{path: A, type: int{home}}}, {{path: B, type: int{home}}}]
        workflows:
          - {{name: Ping, triggers: [{{kind: tagChange, path: A}}], steps: {step % "B"}}}
          - {{name: Pong, triggers: [{{kind: tagChange, path: B}}], steps: {step % "A"}}}
    """)
    await plant.write("A", 0)
    assert sorted(await plant.outcomes()) == ["failed"] + ["succeeded"] * 32
    [failed] = await plant.runs(outcome="failed")
    assert "ping -> pong -> ping" in failed["error"] or "pong -> ping -> pong" in failed["error"]


@pytest.mark.has_bugs
async def test_a_bug_in_a_driver_takes_its_device_offline_for_a_moment_and_no_other(plant, plc):
    plc.set("Temp", 5.0)
    await plant.start(PLANT)
    seen = updates(plant, "Temp")
    plc.write_error = KeyError("oops")
    with pytest.raises(OutcomeUnknown):
        await plant.write("Speed", 1)
    await plant.advance(1)
    assert seen == [(5, "bad"), (5, "good")]
    assert (plc.connections, standin.machines["other"].connections) == (2, 1)


@pytest.mark.has_bugs
async def test_a_watcher_that_raises_disturbs_nobody_and_can_be_ended(plant):
    await plant.start(PLANT)
    end = plant.appliance.watch("Count", lambda sample: 1 / 0)
    seen = updates(plant, "Count")
    await plant.write("Count", 1, 2)
    end()
    assert seen == [(1, "good"), (2, "good")]
    assert len(plant.appliance.plant.tags["Count"].updates.receivers) == 1


@pytest.mark.parametrize(
    ("old", "new", "connections"),
    [
        ("max: 100,", "max: 90, unit: rpm, description: Fan,", 1),
        ("plc, kind: standIn", "plc, kind: standIn, description: Line 2", 1),
        ("deadband: 5", "deadband: 1", 2),
        ("max: 100,", "max: 100, unit: rpm, scale: 2,", 2),
        ("plc, kind: standIn", "plc, kind: standIn, timeoutMs: 5", 2),
    ],
)
async def test_a_device_reconnects_only_for_what_concerns_it(plant, plc, old, new, connections):
    await plant.start(PLANT)
    plant.file.write_text(dedent(PLANT.replace(old, new)))
    await plant.api("POST", "/plant/reload")
    await plant.advance(1)
    await plant.write("Speed", 50)
    assert (plc.connections, plant.value("Speed")) == (connections, 50)
