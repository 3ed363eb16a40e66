"""The table, the tree, one actor, and the diagnoses."""

import json
import threading
import time

import pytest

from support import eventually
from support.workflows import ON_IN, OPEN, delay, log, script, start, workflow
from tagwright.actors.inspector import Inspector, listing, wiring
from tagwright.runtime import topic

COPY = "{kind: write, path: Out, value: '{{ value }}'}"


async def paths(plant, query):
    return [actor["path"] for actor in (await plant.api("GET", f"/actors?{query}"))["actors"]]


async def diagnosis(plant, code):
    found = [each for each in (await plant.api("GET", "/inspector"))["problems"] if each["code"] == code]
    return found[0] if found else None


async def write_steadily(plant, path, *, per_s, for_s):
    for number in range(per_s * for_s):
        await plant.write(path, number % 100)
        await plant.advance(1 / per_s)


async def test_rates_and_handler_times_are_measured_while_it_is_open(plant):
    await start(plant, workflow(COPY, on=ON_IN))
    await plant.write("In2", *range(50))
    assert (await plant.api("GET", "/inspector"))["rate"] is None
    await write_steadily(plant, "In", per_s=10, for_s=5)
    actors = {each["path"]: each for each in (await plant.api("GET", "/actors"))["actors"]}
    assert (
        actors["workflow/w"]["rate"] == pytest.approx(10, abs=0.5) and actors["workflow/w"]["handlerMs"] > 0
    )
    assert (actors["tag/In2"]["rate"], actors["tag/In2"]["handlerMs"]) == (0, None)
    assert set(await paths(plant, "sort=rate&limit=4")) == {"tag/In", "trigger/w/0", "workflow/w", "tag/Out"}


async def test_a_closed_inspector_leaves_nothing_on_the_path_of_a_message(plant, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_STRICT", "0")
    await start(plant, workflow(COPY, on=ON_IN))
    actors = plant.appliance.plant.supervisor.actors.values()

    def wrapped():
        return [actor.path for actor in actors if actor.mailbox.receive != actor.on_receive]

    await plant.api("GET", "/actors/tag/In")
    await plant.api("GET", "/actors")
    await plant.advance(1)
    assert "workflow/w" in wrapped()
    await plant.advance(61)
    assert wrapped() == [] and not plant.appliance.plant.service(Inspector).is_open
    await eventually(lambda: "stall watch" not in [thread.name for thread in threading.enumerate()])


async def test_the_table_is_searched_sorted_and_paged_across_pieces(plant):
    names = [f"T{number * 7919 % 4500:04}" for number in range(2 * listing.PIECE + 500)]
    await plant.start(json.dumps({"tags": [{"path": name, "type": "int"} for name in names]}))
    seen, after = [], ""
    while after is not None:
        page = await plant.api("GET", f"/actors?after={after}")
        seen, after = seen + [each["path"] for each in page["actors"]], page["nextAfter"]
    assert seen == sorted(f"tag/{name}" for name in names)
    for times, name in enumerate((names[0], names[-1], names[3000]), 1):
        await plant.write(name, *range(times))
    expected = [f"tag/{names[at]}" for at in (3000, -1, 0, 1)]
    assert await paths(plant, "sort=handled&limit=4") == expected
    assert await paths(plant, "search=t449&parent=tags") == [f"tag/T449{digit}" for digit in range(10)]
    await plant.api("GET", "/actors?sort=colour", status=400)


async def test_the_tree_accounts_for_every_actor(plant):
    await start(plant, workflow(COPY, on=ON_IN), handlers="{name: h, message: m, script: '1'}")
    plant.appliance.watch("In", print)
    tree = {node["group"]: node for node in (await plant.api("GET", "/inspector"))["tree"]}
    counts = {name: node["count"] for name, node in tree.items()}
    assert counts == {"devices": 2, "tags": 5, "workflows": 1, "handlers": 1, "others": 1}
    assert counts == {name: len(await paths(plant, f"parent={name}")) for name in tree}
    plc = tree["devices"]["children"][0]
    assert [tag["path"] for tag in plc["children"]] == await paths(plant, "parent=device/plc")
    assert await paths(plant, "parent=workflow/w") == ["trigger/w/0"]


async def test_who_sends_to_whom(plant):
    nested = f"{{kind: if, condition: '{{{{ value > 0 }}}}', then: [{OPEN}, {{kind: sendMessage, name: m}}]}}"
    await start(
        plant,
        workflow(nested, "{kind: runWorkflow, workflow: ear}", on=ON_IN),
        workflow(log("heard"), name="ear", on="{kind: messageReceived, name: m}"),
    )
    expected = {
        "tag/In": ([], ["trigger/w/0"]),
        "trigger/w/0": (["tag/In"], ["workflow/w"]),
        "workflow/w": (["trigger/w/0"], ["tag/Valve", "workflow/ear", "trigger/ear/0"]),
        "tag/Valve": (["device/plc", "workflow/w"], ["device/plc"]),
        "device/plc": (["tag/Valve"], ["tag/Temp", "tag/Valve"]),
        "trigger/ear/0": (["workflow/w"], ["workflow/ear"]),
        "workflow/ear": (["trigger/ear/0", "workflow/w"], []),
    }
    for path, neighbours in expected.items():
        actor = await plant.api("GET", f"/actors/{path}")
        assert (actor["senders"]["paths"], actor["receivers"]["paths"]) == neighbours, path


async def test_a_search_for_senders_that_runs_out_of_time_says_so(plant, monkeypatch):
    await start(plant, *(workflow(COPY, name=f"w{number}") for number in range(250)))
    for search_s, expected in ((0, (200, False)), (10, (250, True))):
        monkeypatch.setattr(wiring, "SEARCH_S", search_s)
        senders = (await plant.api("GET", "/actors/tag/Out"))["senders"]
        assert (senders["count"], senders["complete"]) == expected


async def test_a_tap_keeps_the_newest_messages_for_as_long_as_someone_looks(plant):
    await start(plant, workflow(COPY, on=ON_IN))
    for number in range(25):
        await plant.api("GET", "/actors/tag/Out")
        await plant.write("In", number)
        await plant.advance(4)
    messages = (await plant.api("GET", "/actors/tag/Out"))["messages"]
    assert [each["content"] for each in messages] == list(range(5, 25))
    assert (messages[0]["verb"], messages[0]["cause"]) == ("write", "workflow/w")


@pytest.mark.has_bugs
async def test_no_secret_shows_and_large_values_are_cut(plant, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_SECRET_PI", "Bearer from-the-environment")
    (plant.data / "secrets").mkdir(parents=True)
    (plant.data / "secrets" / "SMTP").write_text("from a file\n")
    await start(plant, workflow(log("seen"), on="{kind: tagChange, path: Any}"))
    plant.appliance.watch("Any", lambda sample: int(sample.value["echo"]))
    value = {
        "echo": "bad token from-the-environment, or from a file",
        "query": "?key=from%20a%20file",
        "login": {"apiKey": "by-its-name"},
        "url": "mqtt://ada:in-a-url@broker/",
        "long": "x" * 495 + "from a file",
        "many": [list(range(100))] * 100,
    }
    routes = ["/actors", "/inspector", *(f"/actors/{path}" for path in await paths(plant, ""))]
    for _ in range(2):
        answers = [json.dumps(await plant.api("GET", route)) for route in routes]
        await plant.write("Any", value)
    for secret in ("from-the-environment", "from a", "from%20a", "by-its-name", "in-a-url"):
        assert secret not in "".join(answers)
    assert sum("bad token (hidden), or (hidden)" in answer for answer in answers) >= 5
    assert max(map(len, answers)) < 10_000


async def test_a_filling_mailbox_is_diagnosed_with_its_cause(plant):
    await start(plant, workflow(delay(3600), on=ON_IN, more="queueLimit: 100"))
    await plant.api("GET", "/inspector")
    await write_steadily(plant, "In", per_s=5, for_s=5)
    filling = await diagnosis(plant, "mailboxFilling")
    assert (filling["path"], filling["severity"]) == ("workflow/w", "warn")
    assert "24 messages waiting, of at most 100, because it is busy with run" in filling["text"]
    assert "At this rate it is full in 15 s" in filling["text"]
    assert await paths(plant, "sort=mailbox&limit=1") == ["workflow/w"]
    await plant.write("In", *range(80))
    assert (await diagnosis(plant, "mailboxFilling"))["title"] == "Mailbox full"
    await plant.api("POST", "/actors/workflow/w/restart")
    assert await diagnosis(plant, "mailboxFilling") is None


async def test_a_queue_that_is_being_worked_off_is_no_problem(plant):
    await start(plant, workflow(delay(1), on=ON_IN))
    await plant.write("In", *range(50))
    await plant.api("GET", "/inspector")
    await plant.advance(5)
    assert await diagnosis(plant, "mailboxFilling") is None


@pytest.mark.has_bugs
async def test_a_restart_loop_is_diagnosed_until_it_has_ended(plant):
    await start(plant)
    plant.appliance.watch("In", lambda sample: 1 / sample.value)
    await plant.write("In", 0)
    assert await diagnosis(plant, "restarted") and not await diagnosis(plant, "restartLoop")
    await plant.write("In", 0, 0, 0)
    await plant.advance(1)
    loop = await diagnosis(plant, "restartLoop")
    assert loop["path"] == "watch/In/1" and "4 times" in loop["text"] and "ZeroDivisionError" in loop["text"]
    await plant.advance(62)
    assert await diagnosis(plant, "restartLoop") is None


async def test_the_actor_that_blocks_the_loop_is_named(plant):
    def slow_callback(_sample):
        time.sleep(0.3)

    async def caught():
        await plant.write("In", 1)
        return (await plant.api("GET", "/actors/watch/Out/1"))["problems"]

    await start(plant, workflow(COPY, on=ON_IN))
    plant.appliance.watch("Out", slow_callback)
    [problem] = await eventually(caught)
    assert problem["code"] == "blockingLoop" and "slow_callback (test_looking.py" in problem["text"]


async def test_drops_of_mailboxes_and_topics_are_shown(plant, plc, monkeypatch):
    await start(plant, workflow(log("seen"), on="{kind: tagChange, path: Temp}"))
    monkeypatch.setattr(topic, "WAITING_LIMIT", 3)
    plant.appliance.plant.supervisor.actors["trigger/w/0"].mailbox_limit = 2
    await plant.api("POST", "/actors/trigger/w/0/suspend")
    for value in range(10):
        plc.set("Temp", float(value))
    await plant.advance(2)
    overview = await plant.api("GET", "/inspector")
    dropping = {each["path"]: each["text"] for each in overview["problems"] if each["code"] == "dropping"}
    assert "7 updates" in dropping["tag/Temp"] and "1 message," in dropping["trigger/w/0"]
    assert [each["worst"] for each in overview["services"] if each["name"] == "topics"] == [{"tag/Temp": 7}]


async def test_a_failing_store_is_a_problem_and_keeps_nobody_from_acting(plant, monkeypatch):
    await start(plant, workflow(COPY, on=ON_IN))
    await plant.client()
    with monkeypatch.context() as patch:
        patch.setattr(type(plant.appliance.plant.store), "problem", "No space left on device")
        assert "No space left" in (await diagnosis(plant, "storeFailing"))["text"]
        assert (await plant.api("POST", "/actors/workflow/w/suspend"))["state"] == "suspended"


async def test_a_script_that_keeps_its_worker_is_shown(plant):
    await start(plant, workflow(script("while (true) {}"), on=ON_IN), real_time=True)
    await plant.write("In", 1)
    stuck = await eventually(lambda: diagnosis(plant, "scriptStuck"))
    assert "1 worker of 1 stayed on one script" in stuck["text"]
