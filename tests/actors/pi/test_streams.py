"""Subscribing, polling and what a live event's run is given."""

import math

import pytest

from support import eventually
from support.pi import FLOW, KILN, NOTE, workflow
from tagwright.actors.pi import follower
from tagwright.drivers.simulators.pi import Quirks, state, system_state


async def test_an_event_gives_its_run_the_result_and_the_metadata(site):
    fields = "{{ $trigger.result.value }} {{ $trigger._metadata.functionId }}"
    await site.start(workflow(steps=[{"kind": "log", "message": fields}]))
    site.emit(71.5, at="2031-05-21T08:00:00.123001Z", Substituted=True)

    [run] = await site.ended(1)
    assert (run["trigger"], run["detail"]["logs"]) == ("piWebApi", ["71.5 kiln"])
    assert run["detail"]["cause"] == [{"kind": "pi", "name": "historian/kiln"}]
    assert run["detail"]["input"] == {
        "result": {
            "timestamp": "2031-05-21T08:00:00.123001Z",
            "value": 71.5,
            "unitsAbbreviation": "°C",
            "good": True,
            "questionable": False,
            "substituted": True,
            "annotated": False,
            "action": "Add",
        },
        "_metadata": {
            "type": "piwebapi_trigger",
            "protocol": "piwebapi",
            "connectionId": "historian",
            "functionId": "kiln",
            "piPath": KILN,
            "webId": site.server.streams[KILN.upper()].web_id,
            "action": "Add",
            "timestamp": "2031-05-21T08:00:00.123001Z",
            "quality": "good",
            "backfilled": False,
        },
    }


async def test_states_qualities_and_actions(site):
    await site.start(workflow())
    site.emit(state("Running", 1), system_state("I/O Timeout", 246), math.nan, "text")
    site.emit(5, Questionable=True)
    for action in ("Update", "Delete", "Refresh", "Novel"):
        site.emit(6, action=action)

    inputs = [run["detail"]["input"] for run in await site.ended(9)]
    assert [(each["result"]["value"], each["_metadata"]["quality"]) for each in inputs[:5]] == [
        ({"name": "Running", "code": 1, "isSystem": False}, "good"),
        ({"name": "I/O Timeout", "code": 246, "isSystem": True}, "bad"),
        (None, "bad"),
        ("text", "good"),
        (5, "uncertain"),
    ]
    assert [each["_metadata"]["action"] for each in inputs[5:]] == ["Update", "Remove", "Refresh", "Novel"]


async def test_equal_values_at_one_time_are_not_folded_and_an_empty_poll_fires_nothing(site):
    await site.start(workflow())
    await site.shows([])
    site.emit(7, 7, 7, at=site.server.now_ticks())
    await site.shows([7, 7, 7])


async def test_a_stream_is_subscribed_once_however_many_use_it_and_no_longer(site):
    tags = [{"path": "Flow", "device": "historian", "address": "flow"}]
    await site.start(workflow("a"), workflow("b"), workflow("c", enabled=False))
    assert site.actors["pi/historian/kiln"].describe()["triggers"] == 2
    assert site.server.requests["register"] == 1
    assert not site.server.is_registered(FLOW)
    await site.plant.api("POST", "/workflows/a/pause")
    site.emit(1)
    await site.shows([1], name="b")

    await site.plant.api("POST", "/workflows/b/pause")
    assert "pi/historian/kiln" not in site.actors
    await site.plant.advance(5)
    polls = site.server.requests["poll"]
    await site.plant.advance(10)
    assert site.server.requests["poll"] == polls
    assert site.connection.online

    await site.plant.api("POST", "/tags", tags[0])
    await site.polls()
    assert site.server.is_registered(FLOW)


async def test_a_disabled_trigger_registers_nothing(site):
    definition = workflow()
    definition["triggers"][0]["enabled"] = False
    await site.start(definition)
    await eventually(lambda: site.server.requests["home"] >= 2)
    assert set(site.server.requests) == {"home"}


async def test_poll_seconds_sets_the_pace(site):
    await site.start(workflow(), streams=[{"name": "kiln", "piPath": KILN, "pollSeconds": 5}])
    began = site.plant.clock.monotonic()
    await site.polls(4)
    assert site.plant.clock.monotonic() - began >= 14


async def test_streams_that_are_due_together_share_requests(site):
    paths = site.add_streams(150)
    site.server.quirks.max_url_length = 4096
    await site.start(*(workflow(name, name) for name in paths))
    assert site.server.requests["lookup"] <= 5
    await site.polls(6)
    began, polls = site.plant.clock.monotonic(), site.server.requests["poll"]
    for number, path in enumerate(paths.values()):
        site.emit(number, path=path)
    await site.polls(30)
    assert site.server.requests["poll"] - polls <= 5 * (site.plant.clock.monotonic() - began)
    for number in (0, 70, 149):
        await site.shows([number], name=f"s{number}")


@pytest.mark.parametrize(
    "quirks",
    [
        Quirks(),
        Quirks(bad_item_fails_group=True, unknown_path_status=400),
        Quirks(names_items=False, reverses_items=True, group_status=207, static_attributes="failed"),
    ],
)
async def test_a_bad_stream_spoils_only_itself_and_says_why(site, quirks):
    site.server.quirks = quirks
    site.streams |= {"typo": r"\\PI01\Flwo", "static": r"\\AF01\Works|Owner"}
    site.server.add(site.streams["static"], static=True)
    await site.start(*(workflow(name, name) for name in site.streams), armed=False)
    await site.connection.until_online()

    def problem(name):
        return site.actors[f"trigger/{name}/0"].describe()["problem"]

    assert r"\\PI01\Flwo" in await eventually(lambda: problem("typo"))
    assert "not found" in problem("typo")
    assert "static attribute" in await eventually(lambda: problem("static"))
    await eventually(lambda: site.server.is_registered(KILN) and site.server.is_registered(FLOW))
    site.emit(1)
    await site.shows([1], name="kiln")

    site.server.end_subscriptions("invalid", KILN)
    site.emit(2, path=FLOW)
    await site.shows([2], name="flow")
    assert site.actors["pi/historian/flow"].describe()["registrations"] == 1
    assert site.connection.online

    site.server.add(site.streams["typo"])
    await eventually(lambda: problem("typo") is None)
    site.emit(3, path=site.streams["typo"])
    await site.shows([3], name="typo")


@pytest.mark.parametrize("status", [401, 403, 500])
async def test_missing_rights_on_one_stream_stop_no_other(site, status):
    await site.start(workflow("kiln"), workflow("flow", "flow"))
    site.server.fail(status, math.inf, path=KILN)
    site.emit(1, path=FLOW)
    assert [value for value, _ in await site.seen(1, "flow")] == [1]
    await eventually(lambda: site.actors["pi/historian/kiln"].describe()["problem"])
    assert site.connection.online


@pytest.mark.parametrize("streams", [["kiln"], ["kiln", "flow"]], ids=["single", "shared"])
@pytest.mark.parametrize("how", [429, 500, 503, "lost", "broken", "html"])
async def test_a_failed_poll_is_repeated_with_the_same_marker(site, how, streams):
    await site.start(*(workflow(name, name) for name in streams))
    site.server.fail(how, 2, route="poll")
    site.emit(1, 2, archived=False)
    await site.shows([1, 2], name="kiln")
    assert site.actors["pi/historian/kiln"].describe()["registrations"] == 1
    assert site.connection.online


@pytest.mark.parametrize(
    "quirk",
    [
        {"register_status": 201, "success_word": "Succeded", "poll_word": "Created"},
        {"register_status": 204, "no_events": "null", "has_annotated": False},
        {"no_events": "missing", "first_poll_has_value": True, "has_home_page": False},
        {"static_attributes": "updates", "replays_markers": False},
    ],
)
async def test_servers_that_differ_give_the_same_events(site, quirk):
    site.server.quirks = Quirks(**quirk)
    site.server.add(KILN, static="static_attributes" in quirk)
    site.emit(0)
    await site.start(workflow())
    site.emit(1)
    await site.shows([1])
    site.server.end_subscriptions()
    await site.polls()
    site.emit(2)
    await site.shows([1, 2])


@pytest.mark.parametrize("others", [0, 1], ids=["single", "shared"])
async def test_paths_with_signs_that_urls_reserve(site, others):
    paths = [r"\\AF01\Works\Line #1 & 2|100% + ü/s", r"\\AF01\Works\Line %231|a?b=c"][: others + 1]
    site.streams = {f"s{at}": path for at, path in enumerate(paths)}
    for path in paths:
        site.server.add(path)
    await site.start(*(workflow(name, name) for name in site.streams))
    for name, path in site.streams.items():
        site.emit(path, path=path)
        await site.shows([path], name=name)
    assert site.server.requests["lookup"] == 1


async def test_a_slow_workflow_loses_nothing_and_holds_up_no_other(site):
    gate = {"kind": "waitFor", "path": "Go", "threshold": 1, "timeoutMs": 3_600_000}
    slow = workflow("slow", steps=[gate, NOTE], queueLimit=1)
    await site.start(slow, workflow(), tags=[{"path": "Go", "type": "int", "initial": 0}])
    site.emit(*range(1500), archived=False)
    await site.shows(range(1500))
    assert await site.plant.outcomes("slow") == ["running"]

    await site.plant.write("Go", 1)
    await site.shows(range(1500), name="slow")
    assert set(await site.plant.outcomes("slow")) == {"succeeded"}


async def test_what_a_trigger_has_no_room_for_comes_from_the_archive(site, monkeypatch):
    monkeypatch.setattr(follower, "WAITING_EVENTS", 10)
    monkeypatch.setattr(follower, "LEAST_WAITING_EVENTS", 10)
    gate = {"kind": "waitFor", "path": "Go", "threshold": 1, "timeoutMs": 3_600_000}
    await site.start(workflow(steps=[gate]), tags=[{"path": "Go", "type": "int", "initial": 0}])
    for first in range(0, 300, 30):
        site.emit(*range(first, first + 30))
        await site.polls(2)
    assert site.actors["trigger/follow/0"].describe()["waiting"] == 30

    await site.plant.write("Go", 1)
    assert await site.seen(300) == [(number, number >= 30) for number in range(300)]


async def test_two_triggers_share_a_workflow_whose_queue_is_short(site):
    definition = workflow(steps=[{"kind": "delay", "ms": 10}]) | {"queueLimit": 1}
    definition["triggers"] += [{**definition["triggers"][0], "stream": "flow"}] * 2
    await site.start(definition)
    site.emit(*range(10))
    site.emit(*range(10, 20), path=FLOW)
    values = [value for value, _ in await site.seen(30)]
    assert [value for value in values if value < 10] == list(range(10))
    assert sorted(value for value in values if value >= 10) == sorted([*range(10, 20)] * 2)


async def test_a_failed_run_has_dealt_with_its_event(site):
    await site.start(workflow(steps=[{"kind": "log", "message": "{{ 1 / $trigger.result.value }}"}]))
    site.emit(0, 1)
    await site.ended(1)
    await site.plant.stop()
    await site.start()
    await site.polls()
    assert await site.plant.outcomes("follow") == ["failed", "succeeded"]


async def test_a_changed_device_keeps_its_markers_and_a_changed_path_starts_afresh(site):
    await site.plant.start("name: Works", real_time=True)
    await site.plant.api("POST", "/devices", site.device())
    await site.plant.api("POST", "/workflows", workflow())
    await site.armed()
    site.emit(1, archived=False)
    await site.plant.api("PUT", "/devices/historian", site.device(timeoutMs=5000))
    await site.shows([1])
    assert site.server.requests["register"] == 1

    site.emit("old", path=FLOW)
    site.streams["kiln"] = FLOW
    await site.plant.api("PUT", "/devices/historian", site.device())
    await eventually(lambda: site.server.is_registered(FLOW))
    site.emit("elsewhere")
    site.emit(2, path=FLOW)
    await site.shows([1, 2])
    assert (await site.ended(2))[-1]["detail"]["input"]["_metadata"]["piPath"] == FLOW

    refused = await site.plant.api("PUT", "/devices/historian", site.device(streams=[]), status=409)
    assert "Subscribe function is required" in refused["error"]


@pytest.mark.has_bugs
@pytest.mark.parametrize("path", ["pi/historian/kiln", "trigger/follow/0", "device/historian"])
async def test_an_actor_that_is_restarted_loses_nothing(site, path):
    await site.start(workflow())
    site.emit(1)
    await site.shows([1])
    site.plant.appliance.plant.supervisor.restart(site.actors[path], RuntimeError("a bug"))
    site.emit(2, 3)
    assert [value for value, _ in await site.seen(3)] == [1, 2, 3]
