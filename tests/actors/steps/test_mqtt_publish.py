import asyncio
import json

import pytest

from support import eventually
from support.mqtt import Mosquitto, start
from support.mqtt_fake import OldBroker
from support.relay import Relay
from tagwright.actors import Invalid
from tagwright.actors.causes import BACKFILL, root
from tagwright.actors.outbox import mqtt
from tagwright.actors.outbox.outbox import Outbox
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
    message = {"topic": "out", "payload": 7, "qos": 1, "retain": True}
    (request,) = run["detail"]["requests"]
    assert request.pop("outboxId")
    assert request == {"kind": "mqttPublish", "device": "broker", **message}
    (entry,) = await eventually(lambda: audited(plant))
    assert entry["error"] is None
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
async def test_a_refusal_is_a_failure_and_spares_the_connection(plant, broker, fields, value, error):
    device = await start(plant, broker.port, [GO], publishing(**fields))
    driver = device.driver()
    await plant.write("Go", value)
    (failure,) = await eventually(lambda: plant.runs("tell", outcome="failed"))
    assert error in failure["error"]
    await driver.publish("end", b"", 2, False)
    await broker.hears(("end", ""))


async def test_messages_wait_for_the_broker_in_order_and_a_refused_one_blocks_none(plant, broker):
    topics = [f"n{n}" for n in range(12)] + ["secret"] + [f"n{n}" for n in range(12, 40)]
    async with Relay(broker.port) as relay:
        await relay.refuse()
        await start(plant, relay.port, [GO], publishing(topic="{{ value }}", payload=1), online=False)
        await plant.write("Go", *topics)
        assert await plant.outcomes("tell") == ["succeeded"] * len(topics)
        await relay.resume()
        await broker.hears(*((topic, "1") for topic in topics if topic != "secret"))
    (failure,) = await plant.runs("tell", outcome="failed")
    assert (failure["trigger"], failure["detail"]["requests"][0]["topic"]) == ("outbox", "secret")


async def test_a_message_that_was_not_confirmed_is_sent_again(plant):
    async with OldBroker(on_publish=lambda ack: ack if len(broker.published) > 1 else b"") as broker:
        await start(plant, broker.port, [GO], publishing(), timeoutMs=700)
        await plant.write("Go", 1)
        (entry,) = await eventually(lambda: audited(plant))
        assert (entry["error"], set(broker.published)) == (None, {"1"})
        assert len(broker.published) > 1


async def test_a_message_that_an_old_broker_always_hangs_up_on_blocks_none(plant, monkeypatch):
    def answer(confirmation):
        if broker.published[-1] == "bad":
            broker.writer.transport.abort()
        return confirmation

    monkeypatch.setattr(mqtt, "MAX_HANG_UPS", 2)
    async with OldBroker(on_publish=answer) as broker:
        await start(plant, broker.port, [GO], publishing())
        await plant.write("Go", "bad", "good")
        await eventually(lambda: plant.appliance.plant.service(Outbox).delivered)
        assert broker.published[-1] == "good"
        assert "hung up on it 2 times" in (await plant.runs("tell", outcome="failed"))[0]["error"]


async def test_what_a_shutdown_chain_publishes_still_goes_out(plant, broker):
    [workflow] = publishing(payload="bye")
    await start(plant, broker.port, [GO], [workflow | {"triggers": [{"kind": "shutdown"}]}])
    await plant.stop()
    await broker.hears(("out", "bye"))


async def test_a_changed_definition_only_delays_it(plant, broker):
    device = await start(plant, broker.port, [GO], publishing())
    device.define(device.spec)
    while device._connection.driver is not None:
        await asyncio.sleep(0)
    await plant.write("Go", 1)
    await broker.hears(("out", "1"))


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
    assert (request["topic"], request["payload"], request.get("outboxId")) == ("out", 4, None)
    await broker.publish("end", 0)
    await broker.hears(("end", "0"))
    assert await audited(plant) == []


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"device": "plc"}, "the kind of plc is standIn"),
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
