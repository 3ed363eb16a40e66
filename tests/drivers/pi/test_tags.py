"""Tags that follow a stream."""

import pytest

from support import eventually
from support.pi import HOUR, KILN, workflow
from tagwright.drivers.pi.tags import reading_of
from tagwright.drivers.pi.values import decode
from tagwright.drivers.point import Point
from tagwright.drivers.simulators.pi import state, system_state

TAG = {"path": "Kiln", "device": "historian", "address": "kiln"}
RUNNING = state("Running", 1)


@pytest.mark.parametrize(
    ("point", "raw", "expected"),
    [
        ({}, 1.5, 1.5),
        ({}, RUNNING, 1),
        ({"type": "string"}, RUNNING, "Running"),
        ({"type": "bool"}, RUNNING, True),
        ({"type": "json"}, RUNNING, {"name": "Running", "code": 1, "isSystem": False}),
        ({"type": "int"}, 4.0, 4),
        ({"type": "float"}, 4, 4.0),
        ({"scale": 0.1}, 68, 6.8),
        ({"type": "int"}, 4.5, None),
        ({"type": "uint16"}, -1, None),
        ({"type": "bool"}, 2, None),
        ({"type": "float"}, "NaN", None),
        ({"type": "string"}, 4, None),
        ({"type": "int"}, system_state(), None),
    ],
)
def test_a_value_takes_the_type_of_its_tag_or_is_bad(point, raw, expected):
    _, fields = decode({"Timestamp": "2027-01-04T08:00:00Z", "Value": raw})
    _, value, quality, _ = reading_of(Point(path="T", **point), fields)
    assert (value, quality) == (expected, "bad" if expected is None else "good")
    assert isinstance(value, type(expected))


async def reason(site, words):
    async def check():
        return words in ((await site.plant.api("GET", "/tags/Kiln"))["reason"] or "")

    await eventually(check)


async def test_a_tag_shows_the_newest_value_and_shares_the_subscription(site):
    await site.start(workflow(), tags=[TAG])
    await reason(site, "PI reports Pt Created")
    await site.polls()
    seen = []
    site.plant.appliance.watch("Kiln", lambda sample: seen.append(sample[:2]))
    now = site.server.now_ticks()
    site.emit(1, at=now)
    site.emit("late", at=now - HOUR)
    site.emit(2, at=now + 1, Questionable=True)
    await site.polls()
    site.emit(2, at=now + 1, action="Delete")
    await eventually(lambda: len(seen) == 3)

    site.server.end_subscriptions()
    site.emit(3, 4)
    await eventually(lambda: len(seen) == 4)
    assert seen == [(1, "good"), (2, "uncertain"), (1, "good"), (4, "good")]
    assert site.server.requests["register"] == 2


async def test_a_tag_is_bad_while_its_path_is_unknown(site):
    site.emit(1)
    await site.start(tags=[TAG])
    await eventually(lambda: site.plant.value("Kiln") == 1)
    site.server.remove(KILN)
    await reason(site, f"{KILN} was not found")
    assert site.connection.online
    site.server.add(KILN)
    site.emit(1)
    await eventually(lambda: site.plant.appliance.read("Kiln").quality == "good")


@pytest.mark.parametrize(
    ("fields", "words"), [({"address": KILN}, "(kiln, flow)"), ({"writable": True}, "needs writable: true")]
)
async def test_refusals(site, fields, words):
    await site.start(writable=False)
    assert words in (await site.plant.api("POST", "/tags", TAG | fields, status=400))["error"]


async def test_a_stream_has_its_actor_for_as_long_as_a_tag_or_a_trigger_follows_it(site):
    await site.start(writable=False)
    await site.plant.api("POST", "/tags", TAG)
    stream = await eventually(lambda: site.actors.get("pi/historian/kiln"))
    await eventually(lambda: stream.describe()["subscribed"])
    await site.plant.api("POST", "/workflows", workflow())
    await site.armed()
    site.emit(1)
    await site.shows([1])
    await site.plant.api("DELETE", "/workflows/follow")
    site.emit(2)
    await eventually(lambda: site.plant.value("Kiln") == 2)
    assert site.actors["pi/historian/kiln"] is stream
    assert (stream.describe()["events"], stream.describe()["triggers"]) == (2, 0)
    await site.plant.api("DELETE", "/tags/Kiln")
    await eventually(lambda: "pi/historian/kiln" not in site.actors)
