import asyncio

import pytest

from support.workflows import begin, delay, endings, log, run, save, script, start, workflow


def listener(*steps, name="l", to="m", more=""):
    return workflow(*steps, name=name, on=f"{{kind: messageReceived, name: {to}, {more}}}")


def handler(source, name="h", to="m"):
    return f'{{name: {name}, message: {to}, script: "{source}"}}'


def reply(value):
    return f"{{kind: reply, value: {value}}}"


def ask(more=""):
    return workflow(f"{{kind: sendMessage, name: m, wait: true, as: got, {more}}}", reply("'{{ got }}'"))


async def send(plant, name="m", status=None, **fields):
    return await plant.api("POST", "/messages", {"name": name, **fields}, status=status)


async def test_a_message_reaches_every_listener_of_exactly_its_name(plant):
    heard = log("{{ lot }} {{ messageName }} {{ messageHops }} {{ fromPeer is defined }}")
    sender = workflow(
        "{kind: sendMessage, name: m, payload: {lot: 1}, as: count}",
        script("messages.send('m', {lot: 2})"),
        reply("'{{ count }}'"),
    )
    await start(
        plant, sender, listener(heard), listener(name="no", to="M"), handlers=handler("console.log(lot)")
    )
    assert (await run(plant))["detail"]["value"] == 2
    forged = {"lot": 3, "messageName": "x", "messageHops": 0, "fromPeer": {"name": "x"}}
    assert await send(plant, payload=forged) == {"recipients": 2, "reply": None}
    assert await send(plant, "nobody") == {"recipients": 0, "reply": None}
    assert await plant.logs("l") == ["1 m 1 false", "2 m 1 false", "3 m 1 false"]
    assert await plant.runs("no") == []
    assert len((await plant.api("GET", "/runs?handler=h&outcome=succeeded"))["runs"]) == 3


@pytest.mark.parametrize(
    ("more", "recipients", "outcomes"),
    [
        ("", [1, 0, 0], ["succeeded", "skipped"]),
        ("whenBusy: queue, queueLimit: 1", [1, 1, 0], ["succeeded", "skipped", "succeeded"]),
    ],
)
async def test_a_busy_workflow_that_skips_a_message_is_no_recipient(plant, more, recipients, outcomes):
    await start(plant, listener(delay(1), more=more))
    assert [(await send(plant))["recipients"] for _ in range(3)] == recipients
    await plant.advance(10)
    assert await plant.outcomes("l") == outcomes


@pytest.mark.parametrize("waits", [[], [delay(1)]])
@pytest.mark.parametrize(
    ("steps", "answer", "error"),
    [
        ([reply(1), reply(2)], 1, None),
        ([reply(1), "{kind: fail}"], 1, None),
        ([reply(1), delay(99)], 1, None),
        ([script("return 1")], None, None),
        (["{kind: fail, message: no}", reply(1)], None, 'Message "m" handler failed: no'),
        ([delay(99)], None, 'Message "m" timed out: no answer within 5000 ms'),
    ],
)
async def test_the_answer_of_a_workflow(plant, waits, steps, answer, error):
    await start(plant, ask("timeoutMs: 5000"), listener(*waits, *steps))
    record = await run(plant)
    assert (record["detail"]["value"], record["error"]) == (answer, error)


async def test_handlers_answer_before_workflows_each_in_the_order_of_their_ids(plant):
    handlers = f"{handler('return 2', 'z')}, {handler('return 1', 'y')}"
    await start(
        plant, listener(reply(4), name="b"), listener(reply(3), delay(9), name="a"), handlers=handlers
    )
    answers = []
    for paused in ("y", "z"):
        answers.append((await send(plant, wait=True))["reply"])
        await plant.api("POST", f"/handlers/{paused}/pause")
    await plant.advance(9)
    answers += [(await send(plant, wait=True))["reply"] for _ in range(2)]
    assert answers == [1, 2, 3, 4]


async def test_a_request_that_nobody_admits_or_whose_handler_throws_fails_at_once(plant):
    await start(plant, listener(delay(9)), handlers=handler("throw Error('no')", to="bad"))
    await send(plant)
    for name, error in (("m", "every listener is busy"), ("x", "nothing listens"), ("bad", "handler failed")):
        assert error in (await send(plant, name, wait=True, status=400))["error"]


@pytest.mark.parametrize("how", ["pause", "change", "delete", "stop"])
async def test_an_admitted_message_that_is_dropped_is_recorded_and_fails_its_request(plant, how):
    await start(plant)
    await save(plant, listener(delay(9), more="whenBusy: queue"))
    await send(plant)
    client = await plant.client()
    asking = asyncio.ensure_future(client.post("/api/v1/messages", json={"name": "m", "wait": True}))
    while not (await plant.api("GET", "/workflows/l"))["queued"]:
        pass
    await {
        "pause": lambda: plant.api("POST", "/workflows/l/pause"),
        "change": lambda: save(plant, listener(), "l"),
        "delete": lambda: plant.api("DELETE", "/workflows/l"),
        "stop": plant.appliance.__aexit__,
    }[how]()
    error = (await (await asking).json())["error"]
    await plant.restart()
    [skipped] = await plant.runs("l", outcome="skipped")
    assert error == f'Message "m" handler failed: {skipped["error"]}'


async def test_the_send_that_would_be_the_sixth_hop_fails(plant):
    bounce = listener(log("{{ messageHops }}"), "{kind: sendMessage, name: back}", more="whenBusy: queue")
    await start(plant, bounce, handlers=handler("messages.send('m', {messageHops: 0})", to="back"))
    await send(plant)
    assert await plant.logs("l") == ["1", "3", "5"]
    assert (await endings(plant, "l"))[-1].startswith('Message "back" was not sent: the limit is 5 hops')


async def test_run_now_gives_no_message(plant):
    await start(plant, listener(log("{{ messageName is defined }}")))
    assert (await (await begin(plant, "l", messageName="m")))["detail"]["logs"] == ["false"]


@pytest.mark.parametrize("body", [{}, {"name": " "}, {"name": "m", "payload": [1]}, {"name": "m", "wait": 1}])
async def test_a_malformed_message_is_refused(plant, body):
    await start(plant, listener())
    await plant.api("POST", "/messages", body, status=400)
    assert await plant.runs("l") == []
