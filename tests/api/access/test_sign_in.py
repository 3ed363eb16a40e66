import asyncio

import pytest

from support.access import PASSWORD
from tagwright.api.access.sessions import IDLE_S, LIFETIME_S
from tagwright.api.access.users import Users

ADA = "ada@example.com"
PLANT = """
tags: [{path: Limit, type: int, initial: 1}]
workflows:
  - name: Anyone in
    triggers: [{kind: userLogin}]
    steps: [{kind: log, message: "{{ email }} {{ userId }}"}]
  - name: Ada out
    triggers: [{kind: userLogout, users: [Ada@Example.com]}]
    steps: [{kind: log, message: "{{ email }}"}]
"""


@pytest.fixture(autouse=True)
async def started(plant):
    await plant.start(PLANT)


async def audited(plant, action):
    return [entry for entry in await plant.appliance.plant.audit.newest() if entry["action"] == action][::-1]


async def test_there_is_no_user_at_first(plant, visitors):
    assert (await plant.api("GET", "/users"))["users"] == []
    await (await visitors.new()).sign_in("admin", "admin", status=401)


async def test_a_session_acts_under_its_users_name_until_it_signs_out(plant, visitors):
    ada = await visitors.signed_in("operator", ADA)
    await ada.api("PUT", "/tags/Limit/value", {"value": 2})
    assert [entry["who"] for entry in await audited(plant, "tag.write")] == [ADA]

    stolen = "; ".join(f"{cookie.key}={cookie.value}" for cookie in ada.session.cookie_jar)
    thief = await visitors.new()
    await thief.api("GET", "/me", headers={"Cookie": stolen})
    await ada.api("POST", "/logout", status=204)
    await ada.api("GET", "/me", status=401)
    await thief.api("GET", "/me", headers={"Cookie": stolen}, status=401)


@pytest.mark.parametrize(("scheme", "secure"), [("http", False), ("https", True)])
async def test_cookies_are_hidden_from_scripts_and_behind_a_proxy_kept_to_https(visitors, scheme, secure):
    await visitors.add_user("viewer", ADA)
    visitor = await visitors.new()
    origin = {"Origin": visitor.url.replace("http", scheme)}
    response = await visitor.request("POST", "/api/v1/login", {"email": ADA, "password": PASSWORD}, origin)
    flags = {(each["httponly"], each["samesite"], bool(each["secure"])) for each in response.cookies.values()}
    assert flags == {(True, "Lax", secure)}


async def test_an_address_is_taken_as_people_type_it_and_accents_as_keyboards_send_them(plant, visitors):
    await plant.appliance.plant.service(Users).create(
        " Ada@Example.com", "cr\u00e8me br\u00fbl\u00e9e", "admin"
    )
    user = await (await visitors.new()).sign_in("ADA@example.com ", "cre\u0300me bru\u0302le\u0301e")
    assert (user["email"], user["role"]) == (ADA, "admin")


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:1", "http://example.com"])
async def test_a_change_with_a_cookie_needs_the_services_own_origin(plant, visitors, origin):
    ada = await visitors.signed_in("admin", ADA)
    await ada.api("PUT", "/tags/Limit/value", {"value": 2}, headers={"Origin": origin}, status=403)
    await ada.api("POST", "/logout", headers={"Origin": origin}, status=403)
    assert (await ada.api("GET", "/tags/Limit", headers={"Origin": origin}))["value"] == 1
    await ada.sign_in(ADA, headers={"Origin": origin}, status=403 if origin else 200)


async def test_sign_ins_fire_triggers_and_are_audited(plant, visitors):
    ada, other = await visitors.signed_in("viewer", ADA), await visitors.signed_in("operator")
    ada_id = (await ada.api("GET", "/me"))["id"]
    wrong = await (await visitors.new()).sign_in(ADA, "not her password", status=401)
    assert await (await visitors.new()).sign_in("typed in the wrong field", status=401) == wrong
    for visitor in (other, ada, ada):
        await visitor.api("POST", "/logout")

    first, second = await plant.logs("anyone-in")
    assert (first, second.split()[0]) == (f"{ADA} {ada_id}", "operator@example.com")
    assert await plant.logs("ada-out") == [ADA]
    assert [
        (each["who"], each["result"], each["address"]) for each in await audited(plant, "user.login")
    ] == [
        (ADA, "succeeded", "127.0.0.1"),
        ("operator@example.com", "succeeded", "127.0.0.1"),
        (ADA, "failed", "127.0.0.1"),
        ("(unknown)", "failed", "127.0.0.1"),
    ]
    assert len(await audited(plant, "user.logout")) == 2
    assert (await plant.api("POST", "/workflows/anyone-in/run"))["outcome"] == "succeeded"


async def test_a_session_ends_when_idle_and_when_old(plant, visitors):
    idle, busy = await visitors.signed_in("viewer"), await visitors.signed_in("admin")
    for _ in range(LIFETIME_S // (IDLE_S - 60)):
        await plant.advance(IDLE_S - 60)
        await busy.api("GET", "/me")
    await idle.api("GET", "/me", status=401)
    await plant.advance(IDLE_S - 60)
    await busy.api("GET", "/me", status=401)


async def test_changes_to_a_user_reach_open_sessions_at_once(plant, visitors):
    ada = await visitors.signed_in("admin", ADA)
    await plant.api("PUT", f"/users/{ADA}", await plant.api("GET", f"/users/{ADA}") | {"role": "viewer"})
    await ada.api("GET", "/users", status=403)
    await plant.api("PUT", f"/users/{ADA}", {"password": "another password"})
    await ada.api("GET", "/me", status=401)
    await ada.sign_in(ADA, status=401)
    await ada.sign_in(ADA, "another password")
    await plant.api("DELETE", f"/users/{ADA}")
    await visitors.add_user("admin", ADA)
    await ada.api("GET", "/me", status=401)


async def test_users_change_their_own_password_which_ends_their_other_sessions(visitors):
    here, there = await visitors.signed_in("viewer", ADA), await visitors.new()
    await there.sign_in(ADA)
    await here.api("PUT", "/me/password", {"currentPassword": "a guess", "password": "x" * 9}, status=403)
    await here.api("PUT", "/me/password", {"currentPassword": PASSWORD, "password": "x" * 9})
    await here.api("GET", "/me")
    await there.api("GET", "/me", status=401)
    await there.sign_in(ADA, "x" * 9)


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"email": "ADA@example.com"}, 409, "already exists"),
        ({"email": "admin"}, 400, "must be an e-mail address"),
        ({"password": "short"}, 400, "at least 8 characters"),
        ({"role": "anyone"}, 400, "role"),
    ],
)
async def test_a_bad_user_is_refused(plant, visitors, change, status, words):
    await visitors.add_user("viewer", ADA)
    user = {"email": "bo@example.com", "password": PASSWORD, "role": "viewer"} | change
    answer = await plant.api("POST", "/users", user, status=status)
    assert words in answer["error"]
    assert user["password"] not in str(answer)


async def test_one_of_two_equal_users_made_at_once_is_refused(plant):
    client, user = await plant.client(), {"email": ADA, "password": PASSWORD}
    responses = await asyncio.gather(*(client.post("/api/v1/users", json=user) for _ in range(2)))
    assert sorted(response.status for response in responses) == [201, 409]


async def test_users_sessions_and_tokens_outlive_a_crash_and_are_stored_only_as_hashes(plant, visitors):
    ada = await visitors.signed_in("engineer", ADA)
    token = (await plant.api("POST", "/tokens", {"name": "MES"}))["token"]
    cookie = next(cookie.value for cookie in ada.session.cookie_jar if "session" in cookie.key)
    await plant.restart(crash=True)

    same_browser = {"Host": "box", "Cookie": f"tagwright_session={cookie}"}
    assert (await (await visitors.new()).api("GET", "/me", headers=same_browser))["name"] == ADA
    assert (await (await visitors.new(token=token)).api("GET", "/me"))["name"] == "token:MES"
    await (await visitors.new()).sign_in(ADA)
    store = plant.appliance.plant.store
    kept = str([list(table.items()) for table in store.tables.values()])
    shown = str([await plant.appliance.plant.audit.newest(), await plant.api("GET", "/tokens")])
    assert "$argon2id$" in kept
    assert not [secret for secret in (PASSWORD, token, cookie) if secret in kept + shown]
    assert "argon2" not in shown + str(await plant.api("GET", "/users"))


async def test_a_token_has_its_role_until_it_expires_or_is_revoked(plant, visitors):
    made = await plant.api("POST", "/tokens", {"name": "MES", "role": "operator"}, status=201)
    brief = await plant.api("POST", "/tokens", {"name": "Visit", "expiresInDays": 1})
    await plant.api("POST", "/tokens", {"name": "MES"}, status=409)
    mes, visit = await visitors.new(token=made["token"]), await visitors.new(token=brief["token"])
    await mes.api("PUT", "/tags/Limit/value", {"value": 2})
    await visit.api("PUT", "/tags/Limit/value", {"value": 3}, status=403)
    await plant.advance(24 * 3600)
    await visit.api("GET", "/me", status=401)
    await mes.api("GET", "/me")
    await plant.api("DELETE", f"/tokens/{made['id']}", status=204)
    await mes.api("GET", "/me", status=401)
    assert [entry["who"] for entry in await audited(plant, "tag.write")] == ["token:MES"]


async def test_revoking_the_admins_token_puts_a_new_one_in_its_file(plant, visitors):
    await plant.api("DELETE", "/tokens/admin")
    await plant.api("GET", "/me", status=401)
    file = plant.data / "admin.token"
    assert file.stat().st_mode & 0o777 == 0o600
    assert (await (await visitors.new(token=file.read_text().strip())).api("GET", "/me"))["role"] == "admin"
