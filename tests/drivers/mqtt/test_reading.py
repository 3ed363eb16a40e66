import asyncio

from support import eventually
from support.mqtt import is_bad, shows, start
from support.mqtt_fake import OldBroker, message
from tagwright.drivers.mqtt import inbox

HUMIDITY = {"path": "Humidity", "address": "hall/climate", "field": "humidity", "type": "float"}
COUNT = {"path": "Count", "address": "count", "type": "int"}


async def test_a_plant_file_as_people_write_it(plant, broker):
    await broker.publish("hall/climate", {"humidity": 41}, retain=True)
    await plant.start(
        f"""
        devices:
          - {{name: broker, kind: mqtt, host: 127.0.0.1, port: {broker.port}}}
        tags:
          - {{path: Hall.Humidity, device: broker, address: hall/climate, field: humidity, type: float}}
        """,
        real_time=True,
    )
    await shows(plant, "Hall.Humidity", 41.0)
    await broker.publish("hall/climate", {"humidity": 42.5})
    await shows(plant, "Hall.Humidity", 42.5)


async def test_a_bad_message_spoils_only_its_own_tags_until_the_next(plant, broker):
    temperature = {"path": "Temp", "address": "hall/climate", "field": "air.temp"}
    device = await start(plant, broker.port, [HUMIDITY, temperature])
    await is_bad(plant, "Temp", "no message has come on hall/climate yet")
    await broker.publish("hall/climate", '{"humidity": NaN, "air": {"temp": 20}}')
    await shows(plant, "Temp", 20)
    await is_bad(plant, "Humidity", "NaN")
    for payload, reason in [
        ("oops", "not JSON"),
        ("", "empty"),
        (bytes(3 << 20), "limit"),
        ("{}", "no field"),
    ]:
        await broker.publish("hall/climate", {"humidity": 40})
        await shows(plant, "Humidity", 40)
        await broker.publish("hall/climate", payload)
        await is_bad(plant, "Humidity", reason)
    assert device.online


async def test_a_message_past_the_packet_limit_is_not_even_received(plant, broker):
    device = await start(plant, broker.port, [COUNT])
    driver = device.driver()
    await broker.publish("count", b"1" * (17 << 20))
    await broker.publish("count", 2)
    await shows(plant, "Count", 2)
    assert device.driver() is driver
    assert driver._inbox.arrivals == 1


async def test_a_device_that_sends_only_what_changed(plant, broker):
    await start(plant, broker.port, [HUMIDITY, COUNT], missingField="keep")
    await broker.publish("hall/climate", {"humidity": 40})
    await broker.publish("hall/climate", {"temp": 20})
    await broker.publish("count", 1)
    await shows(plant, "Count", 1)
    assert plant.appliance.read("Humidity")[:2] == (40, "good")


async def test_retained_messages_can_be_left_out(plant, broker):
    await broker.publish("count", 1, retain=True)
    await start(plant, broker.port, [COUNT], useRetained=False)
    await broker.publish("count", 2, retain=True)
    await shows(plant, "Count", 2)
    assert plant.appliance.plant.devices["broker"].driver()._inbox.arrivals == 2
    await plant.restart()
    await is_bad(plant, "Count", "no message has come")
    await asyncio.sleep(0.1)
    assert plant.appliance.read("Count").quality == "bad"


async def test_a_repeated_value_is_a_sign_of_life_but_no_update(plant, broker):
    await start(plant, broker.port, [COUNT])
    updates, tag = [], plant.appliance.plant.tags["Count"]
    plant.appliance.watch("Count", updates.append)
    await broker.publish("count", 1)
    await shows(plant, "Count", 1)
    heard_at = tag.heard_at
    await broker.publish("count", 1)
    await eventually(lambda: tag.heard_at > heard_at)
    assert len(updates) == 1


async def test_thousands_of_retained_topics_all_arrive(plant, broker):
    for number in range(3000):
        await broker.publish(f"t/{number}", number, retain=True)
    await start(plant, broker.port, [{"path": f"T{n}", "address": f"t/{n}"} for n in range(3000)])
    await eventually(lambda: all(plant.value(f"T{number}") == number for number in range(3000)))


async def test_a_new_tag_leaves_the_others_their_values_and_a_moved_one_loses_its_own(plant, broker):
    await start(plant, broker.port, [COUNT])
    await broker.publish("count", 1)
    await shows(plant, "Count", 1)
    await plant.api("POST", "/tags", {"path": "New", "device": "broker", "address": "new"})
    await is_bad(plant, "New", "no message has come on new")
    assert plant.appliance.read("Count")[:2] == (1, "good")

    await broker.publish("new", 5)
    await shows(plant, "New", 5)
    await plant.api("PUT", "/tags/New", {"device": "broker", "address": "moved"})
    await is_bad(plant, "New", "no message has come on moved")


async def test_a_refused_subscription_spoils_only_its_own_tags(plant):
    async with OldBroker(refused=["hall/climate"]) as broker:
        await start(plant, broker.port, [HUMIDITY, COUNT])
        await is_bad(plant, "Humidity", "refused the subscription to hall/climate")
        broker.writer.write(message("stranger", "1") + message("count", "3"))
        await shows(plant, "Count", 3)


async def test_a_burst_arrives_whole_and_in_order(plant):
    async with OldBroker() as broker:
        await start(plant, broker.port, [COUNT])
        seen = []
        plant.appliance.watch("Count", lambda sample: seen.append(sample.value))
        broker.writer.write(b"".join(message("count", str(number)) for number in range(5000)))
        await eventually(lambda: seen[-1:] == [4999])
        assert seen == list(range(5000))


async def test_a_storm_is_thinned_out_and_counted_and_spares_quiet_topics(plant, monkeypatch, caplog):
    monkeypatch.setattr(inbox, "MAX_MESSAGES", 2)
    async with OldBroker() as broker:
        device = await start(plant, broker.port, [HUMIDITY, COUNT])
        seen = []
        plant.appliance.watch("Count", lambda sample: seen.append(sample.value))
        storm = b"".join(message("count", str(number)) for number in range(2000))
        broker.writer.write(message("hall/climate", '{"humidity": 7}') + storm)
        await eventually(lambda: seen[-1:] == [1999])
        assert plant.value("Humidity") == 7
        assert seen == sorted(seen)
        shown = await plant.api("GET", "/devices/broker")
        assert shown["losses"] == device.mailbox.dropped == 2000 - len(seen) > 0
        assert "faster than the plant can follow" in shown["lastLoss"]
        assert caplog.text.count("faster than the plant can follow") == 1


def logging_on(trigger, text):
    return [{"name": "Note", "triggers": [trigger], "steps": [{"kind": "log", "message": text}]}]


async def test_retained_values_are_there_when_a_startup_trigger_has_waited(plant, broker):
    for number in range(300):
        await broker.publish(f"t/{number}", number, retain=True)
    tags = [{"path": f"T{number}", "address": f"t/{number}"} for number in range(300)]
    await start(
        plant,
        broker.port,
        tags,
        logging_on({"kind": "startup", "waitForDevicesMs": 60_000}, "{{ tag('T299') }}"),
    )
    assert await eventually(plant.logs) == ["299"]


async def test_a_sensor_that_falls_silent_is_stale_though_the_broker_is_there(plant, broker):
    await broker.publish("count", 1, retain=True)
    await start(
        plant,
        broker.port,
        [COUNT],
        logging_on({"kind": "tagStale", "path": "Count", "forMs": 1000}, "{{ reason }}"),
    )
    assert await eventually(plant.logs) == ["no new value for 1000 ms"]
