import re
from urllib.parse import unquote

import pytest

from support.access import ROLES
from tagwright.api import app

EVERYONE = ("anyone", *ROLES)
# The manual's table of roles. The first line that fits a route gives the least role that it may have.
LEAST_ROLES = [
    (r"POST /api/v1/log(in|out)|GET /healthz", "anyone"),
    (r"\w+ /api/v1/(users|tokens|peers|appliance/(restart|backup)).*", "admin"),
    (r"(POST|PUT|DELETE) /api/v1/devices(/[^/]+)?", "admin"),
    (r"GET /api/v1/(audit|plant|actors/.+)", "engineer"),
    (r"GET /api/v1/.*|GET /metrics|PUT /api/v1/me/password", "viewer"),
    (r"PUT /api/v1/tags/.+/value|POST /api/v1/(messages|alarms/.+/ack|runs/.+/cancel)", "operator"),
    (r"POST /api/v1/workflows/.+/(run|fire)", "operator"),
    (r"\w+ /api/v1/.*", "engineer"),
    (r"GET /(signin|static/.*|favicon.*)|POST /signin", "anyone"),
    (r".*", "viewer"),
]


def example_of(path):
    def fitting(parameter):
        pattern = parameter[1] or ".+"
        guesses = ("x", "1", "x.css", *pattern.split("|"))
        return next(guess for guess in guesses if re.fullmatch(pattern, guess))

    return re.sub(r"\{\w+(?::((?:[^{}]|\{[^{}]*\})+))?\}", fitting, path)


def test_no_route_asks_for_less_than_the_table_of_roles():
    for route in app.all_routes():
        name = f"{route.method} {example_of(route.path)}"
        least = next(role for pattern, role in LEAST_ROLES if re.fullmatch(pattern, name))
        assert EVERYONE.index(route.role) >= EVERYONE.index(least), name


async def test_every_route_with_every_role_and_with_none(plant, visitors, monkeypatch):
    """Handlers are replaced by one that says it was reached, since some would restart the service."""
    routes, is_walking, reached = app.all_routes(), False, []

    def watched(route):
        async def handle(call):
            if not is_walking:
                return await route.handler(call)
            reached.append((route, call.role))

        return route._replace(handler=handle)

    monkeypatch.setattr(app, "all_routes", lambda: list(map(watched, routes)))
    await plant.start("name: Empty")
    assert len(list((await plant.client()).app.router.routes())) == len(routes)
    callers = [("anyone", await visitors.new()), ("anyone", await visitors.new(token="tw_wrong"))]
    callers += [
        (role, await make(role)) for role in ROLES for make in (visitors.signed_in, visitors.with_token)
    ]
    is_walking = True

    for route in routes:
        path = example_of(route.path)
        for role, visitor in callers:
            reached.clear()
            response = await visitor.request(route.method, path)
            if EVERYONE.index(role) >= EVERYONE.index(route.role):
                assert reached == [(route, role)]
                continue
            assert not reached, (route, role)
            if role != "anyone":
                assert response.status == 403
                assert f"needs the role {route.role}" in await response.text()
            elif route.method == "GET" and not path.startswith(("/api/v1/", "/metrics")):
                assert (response.status, unquote(response.headers["Location"])) == (
                    302,
                    f"/signin?next={path}",
                )
            else:
                assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
        if route.method != "GET" and route.role != "anyone":
            reached.clear()
            response = await callers[-2][1].request(route.method, path, headers={"Origin": None})
            assert (response.status, reached) == (403, [])


PLANT = "devices: [{name: plc, kind: standIn}]"
READ_ONLY = {"path": "Fan", "device": "plc", "type": "bool"}
WRITABLE = READ_ONLY | {"writable": True}
PLAIN = {"name": "Report", "triggers": [{"kind": "manual"}]}
CALL = {"kind": "http", "url": "http://127.0.0.1:9/", "headers": {"X-Key": {"secret": "MES"}}}
WITH_SECRET = [
    PLAIN | {"steps": [CALL]},
    PLAIN
    | {"finally": [{"kind": "parallel", "branches": [[{"kind": "if", "condition": True, "else": [CALL]}]]}]},
    PLAIN | {"enabled": False, "triggers": [{"kind": "manual", "enabled": False, "steps": [CALL]}]},
]


@pytest.mark.parametrize(
    ("section", "key", "harmless", "guarded"),
    [("tags", "Fan", READ_ONLY, WRITABLE), *(("workflows", "report", PLAIN, each) for each in WITH_SECRET)],
)
async def test_writable_device_tags_and_secrets_are_the_admins(
    plant, visitors, section, key, harmless, guarded
):
    await plant.start(PLANT)
    engineer, one = await visitors.with_token("engineer"), f"/{section}/{key}"
    assert "needs the role admin" in (await engineer.api("POST", f"/{section}", guarded, status=403))["error"]
    await engineer.api("POST", f"/{section}", harmless, status=201)
    await engineer.api("PUT", one, guarded, status=403)
    await engineer.api("PUT", one, harmless)

    saved = await plant.api("PUT", one, guarded)
    await engineer.api("PUT", one, harmless, status=403)
    await engineer.api("DELETE", one, status=403)
    assert await engineer.api("GET", one) == saved


@pytest.mark.parametrize("workflow", WITH_SECRET)
async def test_a_trial_with_a_secret_is_the_admins(plant, visitors, workflow):
    await plant.start(PLANT)
    await plant.api("POST", "/workflows", workflow)
    engineer = await visitors.with_token("engineer")
    for body in (workflow, {"workflow": workflow}, {"workflow": "report"}):
        await engineer.api("POST", "/workflows/test", body, status=403)
        await plant.api("POST", "/workflows/test", body)


async def test_an_engineer_may_define_memory_tags_use_the_word_secret_and_pause_anything(plant, visitors):
    await plant.start(PLANT)
    engineer = await visitors.with_token("engineer")
    await engineer.api("POST", "/tags", {"path": "Note", "type": "json", "initial": {"secret": "MES"}})
    await engineer.api("PUT", "/tags/Note", await engineer.api("GET", "/tags/Note"))
    await plant.api("POST", "/workflows", WITH_SECRET[0])
    assert not (await engineer.api("POST", "/workflows/report/pause"))["enabled"]


@pytest.mark.parametrize("steps", ["onRaise", "onClear"])
async def test_an_alarm_with_a_secret_is_the_admins(plant, visitors, steps):
    await plant.start("tags: [{path: Level, type: int}]")
    engineer, alarm = await visitors.with_token("engineer"), {"name": "High", "path": "Level"}
    await engineer.api("POST", "/alarms", alarm | {steps: [CALL]}, status=403)
    await plant.api("POST", "/alarms", alarm | {steps: [CALL]})
    await engineer.api("PUT", "/alarms/high", alarm, status=403)
    await engineer.api("DELETE", "/alarms/high", status=403)


async def test_giving_up_finally_steps_takes_an_engineer(plant, visitors):
    await plant.start(PLANT)
    for role, status in (("operator", 403), ("engineer", 404)):
        visitor = await visitors.with_token(role)
        await visitor.api("POST", "/runs/999/cancel", {"abandonFinally": True}, status=status)
        await visitor.api("POST", "/runs/999/cancel", status=404)


async def test_a_token_typed_into_a_header_is_shown_only_to_those_who_may_edit_it(plant, visitors):
    await plant.start("tags: [{path: Level, type: int}]")
    steps = [
        {"kind": "if", "condition": True, "then": [CALL | {"headers": {"Authorization": "Bearer hush"}}]}
    ]
    engineer, operator = await visitors.with_token("engineer"), await visitors.with_token("operator")
    assert "hush" in str(await engineer.api("POST", "/workflows", PLAIN | {"steps": steps}))
    await engineer.api("POST", "/alarms", {"name": "High", "path": "Level", "threshold": 1, "onRaise": steps})
    assert "hush" not in str(await operator.api("POST", "/alarms/high/ack"))
    for prefix in ("/api/v1", ""):
        for path in ("/workflows", "/workflows/report", "/alarms", "/alarms/high"):
            response = await operator.request("GET", prefix + path)
            assert response.ok and "hush" not in await response.text()
