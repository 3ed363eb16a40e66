import asyncio

import pytest

from support import eventually
from support.mqtt import Mosquitto, shows, start
from support.mqtt_fake import OldBroker, message
from tagwright.runtime.errors import OutcomeUnknown, Refusal

SPEED = {"path": "Speed", "address": "speed", "type": "int", "writable": True}


@pytest.mark.parametrize(
    ("tag", "value", "sent", "held"),
    [
        ({"type": "bool"}, True, ("t", "true"), True),
        ({"type": "string"}, "Grüße", ("t", "Grüße"), "Grüße"),
        ({"type": "json"}, {"a": 1}, ("t", '{"a":1}'), {"a": 1}),
        ({"type": "int16", "scale": 0.1}, 6.84, ("t", "68"), 6.8),
        ({"field": "motor.speed", "writeAddress": "t/set"}, 5, ("t/set", '{"motor":{"speed":5}}'), 5),
    ],
)
async def test_what_a_write_sends(plant, broker, tag, value, sent, held):
    await start(plant, broker.port, [{"path": "T", "address": "t", "writable": True, **tag}])
    await broker.watch()
    await plant.appliance.write("T", value)
    assert plant.value("T") == held
    await broker.hears(sent)


async def test_a_scaled_value_must_fit_the_type(plant, broker):
    await start(plant, broker.port, [SPEED | {"type": "int16", "scale": 0.1}])
    with pytest.raises(Refusal, match="outside the range of int16"):
        await plant.appliance.write("Speed", 4000)


@pytest.mark.parametrize("retain", [False, True])
async def test_a_write_is_retained_only_on_request(plant, broker, retain):
    await start(plant, broker.port, [SPEED], retainWrites=retain)
    await plant.appliance.write("Speed", 3)
    await broker.watch()
    await broker.publish("end", 0)
    await broker.hears(*[("speed", "3")] * retain, ("end", "0"))


async def test_a_write_that_the_broker_forbids_is_refused(plant, tmp_path):
    async with Mosquitto(tmp_path, acl="topic read speed") as broker:
        device = await start(plant, broker.port, [SPEED])
        await broker.publish("speed", 1)
        await shows(plant, "Speed", 1)
        with pytest.raises(Refusal, match="refused the message: not authorized"):
            await plant.appliance.write("Speed", 2)
        assert plant.value("Speed") == 1
        assert device.online


async def test_a_broker_without_confirmations_can_be_written(plant, tmp_path):
    async with Mosquitto(tmp_path, "max_qos 0") as broker:
        await start(plant, broker.port, [SPEED])
        await broker.watch()
        await plant.appliance.write("Speed", 2)
        await broker.hears(("speed", "2"))


async def test_an_unconfirmed_write_is_unknown_and_never_sent_again(plant):
    async with OldBroker(on_publish=lambda _: b"") as broker:
        device = await start(plant, broker.port, [SPEED], version="3.1.1", timeoutMs=700)
        with pytest.raises(OutcomeUnknown):
            await plant.appliance.write("Speed", 2)
        await eventually(lambda: len(broker.versions) == 2 and device.online)
        await asyncio.sleep(0.1)
        assert broker.published == ["2"]


@pytest.mark.parametrize(
    ("answer", "final"),
    [(lambda ok: message("speed", "1") + ok, 9), (lambda ok: ok + message("speed", "5"), 5)],
    ids=["an older reading", "the device's answer"],
)
async def test_the_tag_ends_at_whichever_came_last(plant, answer, final):
    async with OldBroker(on_publish=answer) as broker:
        await start(plant, broker.port, [SPEED | {"writeAddress": "speed/set"}])
        await plant.appliance.write("Speed", 9)
        await asyncio.sleep(0.1)
        await shows(plant, "Speed", final)


async def test_late_echoes_do_not_take_the_tag_back(plant):
    async with OldBroker() as broker:
        await start(plant, broker.port, [SPEED])
        seen = []
        plant.appliance.watch("Speed", lambda sample: seen.append(sample.value))
        await plant.write("Speed", 1, 2, 3)
        broker.writer.write(b"".join(message("speed", text) for text in "1231"))
        await eventually(lambda: len(seen) >= 4)
        assert seen == [1, 2, 3, 1]
