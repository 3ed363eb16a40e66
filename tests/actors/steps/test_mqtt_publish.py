import asyncio
import json

import pytest

from support import eventually, free_port
from support.mqtt import Mosquitto, start
from support.mqtt_fake import OldBroker
from support.relay import Relay
from tagwright.actors import Invalid
from tagwright.actors.causes import root
from tagwright.actors.device import BACKFILL
from tagwright.actors.workflow.trial import try_workflow

GO = {"path": "Go", "type": "json"}


def publishing(section="steps", **fields):
    step = {"kind": "mqttPublish", "device": "broker", "topic": "out", "payload": "{{ value }}", **fields}
    steps = {"steps": [{"kind": "log", "message": "hi"}], section: [step]}
    return [{"name": "Tell", "triggers": [{"kind": "tagChange", "path": "Go"}], **steps}]


async def run_with(plant, value):
    before = len(await plant.runs("tell"))
    await plant.write("Go", value)

    async def ended():
        return [run for run in (await plant.runs("tell"))[before:] if run["outcome"] != "running"]

    return (await eventually(ended))[0]


async def audited(plant):
    await plant.appliance.settle()
    return [
        entry for entry in await plant.appliance.plant.audit.newest() if entry["action"] == "mqtt.publish"
    ]


@pytest.fixture
async def broker(plant, tmp_path):
    async with Mosquitto(
        tmp_path, "max_packet_size 5000", acl="topic readwrite #\ntopic deny secret"
    ) as running:
        await running.watch()
        yield running
        await plant.stop()


@pytest.mark.parametrize(
    ("fields", "value", "heard"),
    [
        ({}, "text", ("out", "text")),
        ({"qos": 0}, 1.5, ("out", "1.5")),
        ({"qos": 2}, True, ("out", "true")),
        ({"payload": {"lot": "{{ value }}"}}, 'a"b', ("out", '{"lot":"a\\"b"}')),
        ({"payload": '{"lot": "{{ value }}"}'}, 'a", "x": "', ("out", '{"lot": "a\\", \\"x\\": \\""}')),
        ({"topic": "lot/{{ value }}/end", "payload": ""}, "a/+/#", ("lot/a%2F%2B%2F%23/end", "")),
        ({"topic": "{{ value }}/x", "payload": 1}, "$SYS", ("%24SYS/x", "1")),
        ({}, "{{ 1 + 1 }}", ("out", "{{ 1 + 1 }}")),
    ],
)
async def test_what_is_published(plant, broker, fields, value, heard):
    await start(plant, broker.port, [GO], publishing(**fields))
    assert (await run_with(plant, value))["outcome"] == "succeeded"
    await broker.hears(heard)


async def test_it_is_recorded_audited_and_retained(plant, broker):
    await start(plant, broker.port, [GO], publishing(retain=True))
    run = await run_with(plant, 7)
    message = {"topic": "out", "payload": 7, "qos": 1, "retain": True, "error": None}
    assert run["detail"]["requests"] == [{"kind": "mqttPublish", "device": "broker", "sent": True, **message}]
    (entry,) = await audited(plant)
    assert entry.items() >= (message | {"who": "workflow:tell", "correlationId": f"run-{run['id']}"}).items()
    await broker.watch()
    await broker.hears(("out", "7"), ("out", "7"))


@pytest.mark.parametrize(
    ("fields", "value", "error"),
    [
        ({"topic": "secret"}, 1, "refused the message: not authorized"),
        ({"topic": "secret", "qos": 2}, 1, "refused the message: not authorized"),
        ({}, "x" * 5000, "up to 5,000 bytes"),
        ({"topic": "{{ value }}"}, "", "give a topic"),
        ({"topic": "a/{{ value }}"}, "\uffff", "U+FFFF"),
        ({"payload": '{"a": {{ value }} }'}, '1, "b": 2', "not JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_refusal_fails_the_step_and_spares_the_connection(plant, broker, fields, value, error):
    device = await start(plant, broker.port, [GO], publishing(**fields))
    driver = device.driver()
    assert error in (await run_with(plant, value))["error"]
    await driver.publish("end", b"", 2, False)
    await broker.hears(("end", ""))


async def test_it_fails_at_once_while_the_broker_is_away(plant):
    await start(plant, free_port(), [GO], publishing(), online=False)
    assert "the device broker is offline" in (await run_with(plant, 1))["error"]
    assert [entry["result"] for entry in await audited(plant)] == ["failed"]


@pytest.mark.parametrize(("step", "device"), [({}, {"timeoutMs": 700}), ({"timeoutMs": 50}, {})])
async def test_an_unknown_outcome_is_not_retried(plant, step, device):
    async with OldBroker(on_publish=lambda _: b"") as broker:
        await start(plant, broker.port, [GO], publishing(retry={"times": 3, "delayMs": 1}, **step), **device)
        run = await run_with(plant, 1)
        assert "unknown" in run["error"]
        assert "unknown" in run["detail"]["requests"][0]["error"]
        assert "unknown" in (await audited(plant))[0]["error"]
        assert broker.published == ["1"]


async def test_in_finally_it_is_owed_until_the_broker_is_back(plant, broker):
    async with Relay(broker.port) as relay:
        await relay.refuse()
        await start(plant, relay.port, [GO], publishing("finally", payload="off"), online=False)
        await plant.write("Go", 1)
        await asyncio.sleep(0.1)
        await relay.resume()
        await broker.hears(("out", "off"))


async def test_a_changed_definition_only_delays_it(plant, broker):
    device = await start(plant, broker.port, [GO], publishing())
    device.define(device.spec)
    while device._connection.driver is not None:
        await asyncio.sleep(0)
    assert (await run_with(plant, 1))["outcome"] == "succeeded"


async def test_old_data_publishes_nothing(plant, broker):
    await start(plant, broker.port, [GO], publishing())
    plant.appliance.plant.write("Go", 1, root(BACKFILL))
    (entry,) = await eventually(lambda: audited(plant))
    assert "withheld" in entry["error"]
    await run_with(plant, 2)
    assert await plant.outcomes("tell") == ["succeeded", "succeeded"]
    await broker.hears(("out", "2"))


async def test_a_trial_only_lists_it(plant, broker):
    await start(plant, broker.port, [GO], publishing(payload="{{ n }}"))
    running = plant.appliance.plant
    record = await try_workflow(running, running.specs["workflows"]["tell"], root("user/a"), {"n": 4})
    (request,) = record["detail"]["requests"]
    assert (request["topic"], request["payload"], request["sent"]) == ("out", 4, False)
    await broker.publish("end", 0)
    await broker.hears(("end", "0"))
    assert await audited(plant) == []


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"device": "plc"}, "device: plc is a standIn device"),
        ({"device": "brokr"}, 'did you mean "broker"'),
        ({"topic": "a/#"}, "topic: .*wildcards"),
        ({"topic": "a/{{ value | tojson }}"}, "topic: tojson"),
        ({"qos": 3}, "qos"),
    ],
)
async def test_what_cannot_work_is_refused_at_load(plant, fields, problem):
    devices = [{"name": "plc", "kind": "standIn"}, {"name": "broker", "kind": "mqtt", "host": "127.0.0.1"}]
    with pytest.raises(Invalid, match=problem):
        await plant.start(json.dumps({"devices": devices, "tags": [GO], "workflows": publishing(**fields)}))
