"""The outbox's rules, on the virtual clock, with a stand-in for the web."""

import logging
from urllib.parse import urlsplit

import pytest

from support.workflows import log, plant_with, run, workflow
from tagwright.actors import Appliance, Invalid
from tagwright.actors.outbox import outbox
from tagwright.actors.web_client import WebClient
from tagwright.runtime.errors import Refusal

DAY_S = 86400
NOTIFIER = workflow(log("{{ workflow }}: {{ error }}"), name="told", on="{kind: runFailed}")


class Web:
    def __init__(self):
        self.down, self.statuses, self.headers, self.tries, self.got = set(), {}, {}, [], []

    async def request(self, method, url, headers, body, timeout_s, whole):
        self.tries.append(headers)
        if urlsplit(url).hostname in self.down:
            raise Refusal("it is down")
        if (status := self.statuses.get(body, 200)) == 200:
            self.got.append(body)
        return {"status": status, "headers": self.headers, "body": ""}


@pytest.fixture
def web(monkeypatch):
    web = Web()
    monkeypatch.setattr(Appliance, "_furnish", lambda self: self.plant.stand_in(WebClient, web))
    return web


async def start(plant, fields="", settings="", more=""):
    step = f"{{kind: http, deliver: durable, url: 'http://{{{{ host }}}}/x', body: '{{{{ n }}}}', {fields}}}"
    await plant.start(plant_with(workflow(step, more=more), NOTIFIER) + settings)


async def post(plant, *bodies, host="mes"):
    errors = [(await run(plant, host=host, n=body))["error"] for body in bodies]
    await plant.advance(0)
    return errors


async def test_an_outage_keeps_order_and_keys_through_restarts_and_holds_up_no_other_host(plant, web):
    web.down = {"mes"}
    await start(plant)
    await post(plant, *"abc")
    await plant.restart(crash=True, down_s=3600)
    await post(plant, "d")
    await post(plant, "other", host="erp")
    await plant.restart()
    assert web.got == ["other"]
    web.down = set()
    await plant.advance(30)
    await plant.restart(crash=True)
    assert web.got == ["other", *"abcd"]
    keys = [headers["Idempotency-Key"] for headers in web.tries]
    assert (len(set(keys)), keys[0]) == (5, keys[-4])


async def test_why_names_what_is_held_up(plant, web):
    web.down = {"mes"}
    await start(plant)
    await post(plant, *"ab")
    held_up = "The outbox keeps 2 items of it for http/mes:80: it is down."
    assert held_up in (await plant.appliance.why("w"))["sentences"]
    assert held_up not in (await plant.appliance.why("told"))["sentences"]


async def test_an_outage_is_one_log_line_and_its_tries_grow_rare(plant, web, caplog):
    web.down = {"mes"}
    await start(plant)
    await post(plant, *"ab")
    await plant.advance(3600)
    assert 120 <= len(web.tries) <= 130
    lines = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert lines == ["The outbox keeps what is for http/mes:80: it is down"]


@pytest.mark.parametrize("status", [301, 400, 403, 404, 422, 501])
async def test_a_refusal_for_good_is_a_failure_and_blocks_nothing(plant, web, status):
    web.statuses = {"b": status}
    await start(plant)
    await post(plant, *"abc")
    assert web.got == ["a", "c"]
    (failure,) = await plant.runs("w", outcome="failed")
    queued_by = failure["detail"]["cause"][0]["runId"]
    assert failure["error"].startswith(
        f"the outbox gave up on POST http://mes/x of run {queued_by}: the server answered {status}"
    )
    assert (failure["trigger"], failure["detail"]["requests"][0]["body"]) == ("outbox", "b")
    assert await plant.logs("told") == [f"w: {failure['error']}"]


@pytest.mark.parametrize("status", [401, 408, 429, 500, 503])
async def test_other_answers_are_tried_again_when_the_server_says(plant, web, status):
    web.statuses, web.headers = {"a": status}, {"retry-after": "120"}
    await start(plant)
    await post(plant, *"ab")
    web.statuses = {}
    await plant.advance(119)
    assert web.got == []
    await plant.advance(1)
    assert web.got == ["a", "b"]


@pytest.mark.parametrize("status", [401, 500, 502])
@pytest.mark.parametrize("poison", ["a", "ab", "ac"])
async def test_one_that_is_always_declined_while_its_like_is_accepted_is_given_up(plant, web, status, poison):
    web.statuses = dict.fromkeys(poison, status)
    await start(plant)
    await post(plant, *"abcde")
    await plant.advance(290)
    assert web.got == []
    await plant.advance(400)
    assert web.got == [body for body in "abcde" if body not in poison]
    failures = await plant.runs("w", outcome="failed")
    assert [failure["detail"]["requests"][0]["body"] for failure in failures] == [*poison]
    assert f"answered {status}, again and again, though it accepted a later one" in failures[0]["error"]


@pytest.mark.parametrize("down_s", [200, 400, 1000, DAY_S])
async def test_a_server_that_declines_everything_loses_nothing_and_keeps_the_order(plant, web, down_s):
    web.statuses = dict.fromkeys(bodies := [f"n{number}" for number in range(30)], 500)
    await start(plant)
    await post(plant, *bodies)
    await plant.advance(down_s)
    assert len(web.tries) < 10 + down_s / 14
    web.statuses = {}
    await plant.advance(30)
    assert (web.got, await plant.logs("told")) == (bodies, [])


async def test_a_url_that_is_broken_keeps_its_items_and_holds_up_no_other(plant, web):
    step = "{kind: http, deliver: durable, url: 'http://mes/lots', body: '{{ n }}'}"
    web.statuses = dict.fromkeys(shifts := [f"shift {number}" for number in range(20)], 500)
    await plant.start(plant_with(workflow(step.replace("lots", "shifts")), workflow(step, name="lots")))
    await post(plant, *shifts)
    for number in range(3):
        await plant.api("POST", "/workflows/lots/run", {"parameters": {"n": f"lot {number}"}})
        await plant.advance(30 if number else 330)
        assert web.got[number:] == [f"lot {number}"]
    await plant.advance(DAY_S / 10)
    await plant.api("POST", "/workflows/lots/run", {"parameters": {"n": "lot 3"}})
    await plant.advance(30)
    web.statuses = {}
    await plant.advance(30)
    assert web.got[3:] == ["lot 3", *shifts]


async def test_requests_wait_for_a_damaged_key_to_be_restored(plant, web):
    web.down = {"mes"}
    await start(plant)
    await post(plant, *"ab")
    key = (file := plant.data / "outbox.key").read_bytes()
    file.write_bytes(key[:9])
    await plant.restart()
    assert "is damaged" in (await plant.api("GET", "/outbox"))["destinations"][0]["problem"]
    file.write_bytes(key)
    web.down = set()
    await plant.advance(30)
    assert web.got == ["a", "b"]


async def test_what_expires_together_is_one_failure_and_downtime_counts(plant, web):
    web.down = {"mes"}
    await start(plant, more="failureTag: Flag")
    await post(plant, *"abc")
    await plant.restart(down_s=6 * DAY_S)
    await post(plant, "d")
    web.down = set()
    await plant.restart(down_s=DAY_S)
    (failure,) = await plant.runs("w", outcome="failed")
    assert failure["error"].endswith("and 2 more: it expired unsent")
    assert (web.got, plant.value("Flag")) == (["d"], True)


async def test_a_step_has_its_own_expiry_and_setting_the_clock_expires_nothing(plant, web):
    web.down = {"mes"}
    await start(plant, "expireAfterMs: 600000")
    await post(plant, "a")
    plant.clock.step_wall(1000 * DAY_S)
    await plant.advance(599)
    assert await plant.logs("told") == []
    await plant.advance(31)
    assert (await plant.logs("told"))[0].endswith("it expired while it is down")


async def test_a_full_line_fails_the_step_and_spares_the_others(plant, web):
    web.down = {"mes"}
    await start(plant, settings="outbox: {items: 2, megabytes: 1}")
    assert (await post(plant, "a", "b", "c"))[1:] == [
        None, "the outbox is full: 2 items (0.0 MiB) wait for http/mes:80 (it is down)",
    ]  # fmt: skip
    assert await post(plant, "d", host="erp") == [None]
    web.down |= {"erp"}
    assert "is full: 1 items (0.6 MiB)" in (await post(plant, *["x" * 600_000] * 2, host="erp"))[1]
    web.down = set()
    await plant.advance(30)
    assert sorted(body[0] for body in web.got) == [*"abdx"]


async def test_destinations_are_bounded_and_idle_ones_make_room(plant, web, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_DESTINATIONS", 2)
    web.down = {"b", "c"}
    await start(plant)
    errors = [error for host in "abcd" for error in await post(plant, 1, host=host)]
    assert errors == [None, None, None, "the outbox is full: items wait for 2 destinations"]


async def test_a_notifier_whose_own_item_fails_sets_off_no_loop(plant, web):
    web.statuses = {"x": 400}
    step = "{kind: http, deliver: durable, url: 'http://mes/', body: x}"
    notifiers = [workflow(step, name=name, on="{kind: runFailed}") for name in "ab"]
    await plant.start(plant_with(workflow(step), *notifiers))
    await run(plant)
    await plant.advance(60)
    assert len(web.tries) == 5


async def test_its_depth_is_shown_and_a_person_can_clear_the_way(plant, web):
    web.statuses = {"a": 500}
    await start(plant)
    await post(plant, *"abc")
    [line] = (await plant.api("GET", "/outbox"))["destinations"]
    assert (line["destination"], line["waiting"], line["problem"]) == (
        "http/mes:80",
        3,
        "the server answered 500",
    )
    client = await plant.client()
    for path, text in [
        ("/metrics", "tagwright_outbox_waiting 3"),
        ("/", "Outbox: 3 for http/mes:80"),
        ("/appliance", "POST http://mes/x"),
        ("/actors", "Outbox held up"),
        ("/api/v1/actors/outbox/http/mes:80", '"waiting"'),
    ]:
        assert text in await (await client.get(path)).text()
    page = await plant.api("GET", "/outbox/items?limit=2")
    rest = await plant.api("GET", f"/outbox/items?destination=http/mes:80&after={page['nextAfter']}")
    assert (len(page["items"]), len(rest["items"]), rest["nextAfter"]) == (2, 1, None)
    await plant.api("POST", "/outbox/retry")
    assert len(web.tries) == 2
    await plant.api("DELETE", f"/outbox/items/{page['items'][0]['id']}")
    await plant.api("DELETE", f"/outbox/items/{page['items'][0]['id']}", status=404)
    assert web.got == ["b", "c"]
    assert (await plant.logs("told"))[0].endswith("removed it")


async def test_a_trial_lists_everything_and_does_nothing(plant, web):
    steps = [
        "{kind: http, deliver: durable, url: 'http://mes/', json: 1}",
        "{kind: email, to: a@b.c, subject: Hot}",
        "{kind: appendFile, file: a.csv, row: {a: 1}}",
        "{kind: sql, file: a.db, statement: SELECT 1 AS n, as: found}",
        log("{{ found.rows[0].n }}"),
    ]
    await plant.start(plant_with(workflow(*steps)) + "smtp: {host: 127.0.0.1, from: a@b.c}")
    trial = {"workflow": "w", "answers": {"found": {"rows": [{"n": 7}]}}}
    detail = (await plant.api("POST", "/workflows/test", trial))["detail"]
    assert [each.get("kind") for each in detail["requests"]] == [None, "email", "appendFile", "sql"]
    assert detail["logs"] == ["7"]
    assert (await plant.api("GET", "/outbox"))["destinations"] == web.tries == []
    assert not (plant.data / "files").exists()


@pytest.mark.parametrize("field", ["as: answer", "retry: {times: 1}"])
async def test_what_a_durable_request_cannot_have_is_refused_at_load(plant, field):
    with pytest.raises(Invalid, match="remove this"):
        await start(plant, field)
