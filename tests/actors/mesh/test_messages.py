"""Messages between appliances in this process, through a real server."""

import asyncio

import pytest
import yaml

from support import eventually, standin
from support.mesh import Tap, on, reply, send
from support.workflows import OPEN, OPENED, begin, delay, log, run, script, workflow
from tagwright.actors.causes import BACKFILL, root
from tagwright.actors.workflow.calls import run_now

WAIT = "wait: true, as: got"
HEAR = workflow(log("{{ lot }} {{ messageHops }} {{ fromPeer.name }} {{ fromPeer.id }}"), on=on("m"))
DOUBLE = workflow(reply("{{ n * 2 }}"), name="Double it", on=on("double"))


async def test_a_message_reaches_the_peers_listeners_alone_and_says_where_it_is_from(site):
    forged = "payload: {lot: 7, fromPeer: {name: x}, messageHops: 0}, as: count"
    sender = workflow(send("m", "B", forged), log("{{ count }}"), name="Close lot")
    a, b = await site.start(A=[sender, HEAR], B=[HEAR, workflow(name="too", on=on("m"))])
    record = await run(a, "close-lot")
    assert (record["detail"]["logs"], await a.runs("w")) == (["2"], [])
    assert [(each["to"], each["recipients"]) for each in record["detail"]["messages"]] == [("B", 2)]
    assert await b.logs("w") == [
        f'Message "m" from paired appliance "A" ({a.id}), sent by workflow "Close lot"',
        f"7 1 A {a.id}",
    ]
    assert await a.send("m", {"lot": 8}, to=b.id) == {"recipients": 2, "reply": None}
    assert (await b.logs("too"))[-1].startswith(
        f'Message "m" from paired appliance "A" ({a.id}), sent by user "'
    )
    assert (await a.send("unheard", to="B"))["recipients"] == 0
    assert "no paired appliance" in (await a.send("m", to="C", status=404))["error"]
    assert (await a.api("GET", "/peers/B"))["sent"] == (await b.api("GET", "/peers/A"))["received"] == 3


async def test_requests_end_as_local_ones_do(site):
    listeners = [
        DOUBLE,
        workflow(delay(0.01), reply("{{ [n, {'a': none}] }}"), delay(60), name="late", on=on("late")),
        workflow(name="mute", on=on("mute")),
        workflow(delay(0.01), "{kind: fail, message: jammed}", name="bad", on=on("bad")),
    ]
    a, _ = await site.start(A=[], B=listeners)

    async def ask(name, **more):
        return await a.send(name, {"n": 21}, to="B", wait=True, **more)

    assert await ask("double") == {"recipients": 1, "reply": 42}
    assert (await ask("late"))["reply"] == [21, {"a": None}]
    assert (await ask("mute"))["reply"] is None
    assert (await ask("bad", status=400))["error"] == 'Message "bad" handler failed: jammed'
    assert "nothing listens" in (await ask("none", status=400))["error"]


async def test_a_request_times_out_and_its_run_goes_on(site):
    a, b = await site.start(A=[], B=[workflow(delay(60), on=on("m"))], at="2027-01-04T08:00:00Z")
    asking = asyncio.ensure_future(a.send("m", to="B", wait=True, timeoutMs=300, status=504))
    await eventually(lambda: b.runs("w"))
    await a.advance(0.3)
    assert "timed out after 300 ms" in (await asking)["error"]
    assert "every listener is busy" in (await a.send("m", to="B", wait=True, status=400))["error"]


async def test_a_handler_knows_the_peer_and_what_it_writes_can_be_traced_there_after_a_restart(site):
    await site.serve()
    handler = "{name: H, message: m, script: \"writeTag('Out', 7); return fromPeer.name\"}"
    a, b = await site.join("A", peers=["B"]), await site.join("B", peers=["A"], handlers=handler)
    await site.all_online()
    watched = ["/actors/handler/h", "/actors/tag/Out", "/actors/mesh/nats"]
    for path in watched:
        await b.api("GET", path)
    assert (await a.send("m", to="B", wait=True))["reply"] == "A"
    for path in watched:
        assert (await b.api("GET", path))["messages"]
    await b.restart()
    assert (await b.logs())[0].startswith(f'Message "m" from paired appliance "A" ({a.id})')
    assert (await b.api("GET", "/tags/Out/why"))["cause"][-1]["name"] == "A"


async def test_scripts_send_and_request_and_a_failed_send_abandons_the_rest(site):
    source = (
        "const got = await messages.sendRequest('double', {n}, {to: 'B'});"
        "messages.send('m', {lot: got}, {to}); writeTag('Out', got); return got"
    )
    await site.serve()
    a = await site.join("A", peers=["B"], handlers=f'{{name: Relay, message: go, script: "{source}"}}')
    b = await site.join("B", DOUBLE, HEAR, peers=["A"])
    await site.all_online()
    assert (await a.send("go", {"n": 4, "to": "B"}, wait=True))["reply"] == 8
    assert await b.logs("w") == [
        f'Message "m" from paired appliance "A" ({a.id}), sent by script "Relay"',
        f"8 2 A {a.id}",
    ]
    for to, error in (("X", "no paired appliance"), ("", "no paired appliance"), (None, "to must be")):
        assert error in (await a.send("go", {"n": 5, "to": to}, wait=True, status=400))["error"]
    assert a.value("Out") == 8


async def test_a_trial_sends_nothing(site):
    steps = send("m", "B"), send("double", "B", WAIT), script("messages.send('m', {got}, {to: 'B'})")
    a, b = await site.start(A=[], B=[HEAR, DOUBLE])
    body = {"workflow": yaml.safe_load(workflow(*steps)), "answers": {"got": 3}}
    detail = (await a.api("POST", "/workflows/test", body))["detail"]
    assert [(each["to"], each["payload"]) for each in detail["messages"]] == [("B", None), ("B", {"got": 3})]
    assert [each["name"] for each in detail["requests"]] == ["double"]
    assert ((await a.api("GET", "/peers/B"))["sent"], await b.runs()) == (0, [])


async def test_writes_that_stem_from_a_backfilled_event_stay_withheld_on_every_appliance(site):
    a, _, c = await site.start(
        A=[workflow(send("m", "B", WAIT))],
        B=[workflow(send("m", "C", WAIT), on=on("m"))],
        C=[workflow(OPEN, on=on("m"))],
    )
    await run_now(a.appliance.plant, "w", {}, ("pi/historian/kiln", None, 0, root(BACKFILL)))
    assert "backfilled" in (await c.runs("w"))[0]["detail"]["writes"][0]["error"]
    assert standin.machines["plc"].writes == []
    await run(a)
    assert standin.machines["plc"].writes == [OPENED]


@pytest.mark.parametrize("busy", ["queue", "skip"])
async def test_a_request_that_comes_back_to_its_waiting_sender_fails_at_once(site, busy):
    def passing(to):
        return workflow(send("m", to, f"{WAIT}, timeoutMs: 60000"), on=on("m", f"whenBusy: {busy}"))

    through_a_call = [workflow("{kind: runWorkflow, workflow: w}", name="first", on=on("m"))]
    through_a_call += [workflow(send("m", "C", WAIT))]
    a, _, _ = await site.start(A=[passing("B")], B=through_a_call, C=[passing("A")])
    assert "a loop in the call chain" in (await run(a))["error"]


async def test_requests_that_cross_do_not_wait_for_each_other(site):
    def crossing(to):
        ask = f"{{kind: if, condition: fromPeer is undefined, then: [{delay(1)}, {send('m', to, WAIT)}]}}"
        return [workflow(ask, on=on("m", "whenBusy: queue"))]

    a, b = await site.start(A=crossing("B"), B=crossing("A"), at="2027-01-04T08:00:00Z")
    runs = await begin(a), await begin(b)
    await a.advance(1)
    await b.advance(1)
    errors = [record["error"] or "" for record in await asyncio.wait_for(asyncio.gather(*runs), 15)]
    assert any("a loop in the call chain: " in error for error in errors), errors


async def test_after_its_reply_a_run_may_request_the_one_who_asked(site):
    ask = f"{{kind: if, condition: fromPeer is undefined, then: [{send('m', 'B', WAIT)}]}}"
    asker = workflow(ask, reply("a"), on=on("back", "whenBusy: queue"))
    answerer = workflow(delay(0.01), reply("b"), send("back", "A", WAIT), log("{{ got }}"), on=on("m"))
    a, b = await site.start(A=[asker], B=[answerer])
    assert (await run(a))["error"] is None
    await eventually(lambda: b.runs("w", outcome="succeeded"))
    assert (await b.logs("w"))[-1] == "a"


async def test_wall_clocks_do_not_matter_and_a_held_message_is_not_delivered_late(site):
    await site.serve()
    a = await site.join("A", peers=["B"], at="1970-01-01T00:00:00Z")
    b = await site.join("B", HEAR, peers=["A"], at="2090-01-01T00:00:00Z")
    await site.all_online()
    b.clock.step_wall(-(10**9))
    assert (await a.send("m", {"lot": 1}, to="B"))["recipients"] == 1

    b.mesh.mailbox.set_state("suspended")
    sending = asyncio.ensure_future(a.send("m", {"lot": 2}, to="B", status=504))
    await eventually(b.mesh.mailbox.parked)
    await a.advance(4)
    await b.advance(4)
    assert "may or may not have arrived" in (await sending)["error"]
    b.mesh.mailbox.set_state("running")
    await eventually(lambda: b.mesh.dropped["late"])
    assert len(await b.runs("w")) == 1


async def test_a_silent_peer_goes_offline_and_sends_then_fail_at_once(site):
    a, b = await site.start(A=[], B=[HEAR], at="2027-01-04T08:00:00Z")
    b.mesh.mailbox.set_state("suspended")
    await a.advance(9)
    assert "does not answer" in (await a.api("GET", "/peers/B"))["reason"]
    assert "was not sent" in (await a.send("m", to="B", status=503))["error"]
    b.mesh.mailbox.set_state("running")
    await eventually(lambda: a.sees("B"))
    assert await b.runs("w") == []


async def test_an_old_answer_does_not_answer_a_new_request(site):
    slow = workflow(
        "{kind: waitFor, path: Flag, threshold: 1, timeoutMs: 60000}", reply("new"), on=on("slow")
    )
    a, b = await site.start(A=[], B=[DOUBLE, slow])
    tap = await site.enter(Tap(site.server.url))
    await a.send("double", {"n": 1}, to="B", wait=True)
    asking = asyncio.ensure_future(a.send("slow", to="B", wait=True))
    await tap.letter_with(b"slow")
    await tap.publish(a.identity.key, next(data for data in tap.seen if b"answer" in data))
    await eventually(lambda: a.mesh.dropped["late"])
    await b.write("Flag", True)
    assert (await asking)["reply"] == "new"


async def test_a_stop_fails_open_requests_and_startup_and_shutdown_chains_can_send(site):
    lifecycle = workflow(
        send("m", "A", "payload: {lot: 0}"), on="{kind: startup}, {kind: shutdown}", name="life"
    )
    a, b = await site.start(A=[HEAR], B=[lifecycle, workflow(delay(60), on=on("slow"))])
    await eventually(lambda: b.runs("life", outcome="succeeded"))
    asking = asyncio.ensure_future(a.send("slow", to="B", wait=True, status=400))
    await eventually(lambda: b.runs("w"))
    await b.stop()
    assert "the service was stopping" in (await asking)["error"]
    await eventually(lambda: not a.sees("B"), 3)
    assert await a.outcomes("w") == ["succeeded"] * 2


async def test_what_the_server_cannot_carry_is_refused_and_the_link_stays(site):
    await site.serve("max_payload: 2000")
    a, _ = await site.start(A=[], B=[workflow(reply("{{ text ~ text }}"), on=on("m"))])

    async def ask(size, status=None):
        return await a.send("m", {"text": "x" * size}, to="B", wait=True, status=status)

    assert "max_payload is 2,000" in (await ask(2000, 400))["error"]
    assert "its answer cannot be sent" in (await ask(1200, 504))["error"]
    assert (await ask(1))["reply"] == "xx"


async def test_the_mesh_actor_can_be_restarted(site):
    a, b = await site.start(A=[DOUBLE], B=[DOUBLE])
    await a.api("POST", "/actors/mesh/nats/restart")
    await site.all_online()
    for sender, to in ((a, "B"), (b, "A")):
        assert (await sender.send("double", {"n": 2}, to=to, wait=True))["reply"] == 4
