import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from support import eventually
from support.mqtt import Mosquitto
from support.relay import Relay
from support.service import Service
from support.smtp import MailServer
from support.workflows import run, start, workflow
from tagwright.actors.outbox.outbox import Outbox

PLANT = """
smtp: {host: 127.0.0.1, port: SMTP, from: plant@example.com}
devices: [{name: broker, kind: mqtt, host: 127.0.0.1, port: MQTT}]
workflows:
  - name: Tell
    triggers: [{kind: manual}]
    steps:
      - {kind: email, to: ada@example.com, subject: "{{ n }}"}
      - {kind: mqttPublish, device: broker, topic: "lot/{{ n }}", payload: "{{ n }}"}
      - {kind: http, deliver: durable, url: "http://127.0.0.1:HTTP/", body: "{{ n }}"}
"""


@pytest.fixture
async def server():
    async def answer(request):
        server.seen.append((await request.text(), request.headers))
        if request.path == "/huge":
            return web.Response(text="x" * (2 << 20))
        status = server.status if server.seen[-1][0] != "bad" else 422
        return web.Response(status=status, text=" ".join(request.headers.values()))

    async with RawTestServer(answer) as server:
        server.seen, server.status = [], 200
        yield server


async def test_an_outage_with_a_kill_loses_nothing_and_keeps_the_order(tmp_path, server):
    async with (
        MailServer() as mail,
        Mosquitto(tmp_path, acl="topic readwrite #\ntopic deny lot/bad") as broker,
        Relay(mail.port) as to_mail,
        Relay(broker.port) as to_broker,
        Relay(server.port) as to_web,
    ):
        relays, text = {"SMTP": to_mail, "MQTT": to_broker, "HTTP": to_web}, PLANT
        for name, relay in relays.items():
            text = text.replace(name, str(relay.port))
        (tmp_path / "plant.yaml").write_text(text)
        mail.answers = {"bad": "554 No"}
        await broker.watch()

        async def tell(*lots):
            for lot in lots:
                await service.api("POST", "/workflows/tell/run", {"parameters": {"n": lot}})

        async def is_empty():
            return not (await service.api("GET", "/outbox"))["waiting"]

        async with Service(tmp_path / "plant.yaml", tmp_path / "data") as service:
            await tell("1")
            await eventually(is_empty)
            for relay in relays.values():
                await relay.refuse()
            await tell("2", "bad", "3")
            await service.kill()
            await service.start()
            await tell("4")
            assert (await service.api("GET", "/outbox"))["waiting"] == 12
            for relay in relays.values():
                await relay.resume()
            await eventually(is_empty)
            failed = (await service.api("GET", "/runs?outcome=failed"))["runs"]

        assert [each["Subject"] for each in mail.mails] == [*"1234"]
        assert [body for body, _ in server.seen] == ["1", "2", "bad", "3", "4"]
        await broker.hears(*((f"lot/{n}", n) for n in "1234"))
        assert [each["trigger"] for each in failed] == ["outbox"] * 3


async def test_no_secret_is_stored_or_shown_in_the_clear(plant, server, monkeypatch):
    monkeypatch.setenv("TAGWRIGHT_SECRET_KEY", "hush-named")
    url = f'{{{{ "http://ada:hush-url@127.0.0.1:{server.port}/" }}}}'
    headers = "{X-Key: {secret: KEY}, X-Typed: hush-typed}"
    server.status = 503
    await start(
        plant, workflow(f"{{kind: http, deliver: durable, url: '{url}', headers: {headers}}}"), real_time=True
    )
    await run(plant)
    await eventually(plant.appliance.plant.service(Outbox).held_up)
    shown = [await plant.api("GET", path) for path in ("/outbox", "/outbox/items")]
    assert "hush" not in repr(list(plant.appliance.plant.store.tables["outbox"].items()))
    server.status = 400
    await plant.restart()
    shown += await eventually(lambda: plant.runs("w", outcome="failed"))
    assert "hush" not in json.dumps(shown)
    sent = server.seen[-1][1]
    assert (sent["X-Key"], sent["X-Typed"]) == ("hush-named", "hush-typed")
    assert sent["Authorization"] == "Basic YWRhOmh1c2gtdXJs"
    assert "YWRhOmh1c2gtdXJs" not in json.dumps(shown)
    assert (plant.data / "outbox.key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("query", "delivered"), [("", 1), ("x" * 70_000, 0)], ids=["answer", "URL"])
async def test_neither_a_long_answer_nor_a_broken_request_is_tried_for_ever(plant, server, query, delivered):
    url = f"http://127.0.0.1:{server.port}/huge?{query}"
    step = f"{{kind: http, deliver: durable, url: '{url}', body: x, headers: {{Content-Length: 5}}}}"
    await start(plant, workflow(step), real_time=True)
    await run(plant)
    outbox = plant.appliance.plant.service(Outbox)
    await eventually(lambda: not outbox.waiting)
    assert (outbox.delivered, outbox.given_up) == (delivered, 1 - delivered)
