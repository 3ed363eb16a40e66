"""Users and tokens."""

from typing import Any

from tagwright.api.access.tokens import NewToken, Tokens
from tagwright.api.access.users import NewUser, UserChange, Users, shown_user
from tagwright.api.answers import ApiToken, UserAccount, named_page
from tagwright.api.web import Call, NamedPage, Routes

routes = Routes()


@routes.add("GET", "/users", "admin", answer=named_page("users", UserAccount))
async def list_users(call: Call) -> Any:
    users = call.plant.service(Users).by_email()
    return call.query(NamedPage).of("users", users, lambda email: shown_user(users[email]))


@routes.add("POST", "/users", "admin", status=201, answer=UserAccount)
async def create_user(call: Call) -> Any:
    new = await call.body(NewUser)
    return shown_user(await call.plant.service(Users).create(new.email, new.password, new.role, call.cause))


@routes.add("GET", "/users/{key}", "admin", answer=UserAccount)
async def read_user(call: Call) -> Any:
    """Read a user, by id or e-mail address."""
    return shown_user(call.plant.service(Users).find(call["key"]))


@routes.add("PUT", "/users/{key}", "admin", body=UserChange, answer=UserAccount)
async def change_user(call: Call) -> Any:
    """Change a user's role, password or e-mail address."""
    data = await call.json()
    if isinstance(data, dict):  # What was read can be sent back.
        data = {key: value for key, value in data.items() if key not in ("id", "createdAt")}
    change = call.parse(UserChange, data)
    return shown_user(await call.plant.service(Users).change(call["key"], change, call.cause))


@routes.add("DELETE", "/users/{key}", "admin", status=204)
async def delete_user(call: Call) -> None:
    await call.plant.service(Users).delete(call["key"], call.cause)


@routes.add("GET", "/tokens", "admin", answer=named_page("tokens", ApiToken))
async def list_tokens(call: Call) -> Any:
    tokens = call.plant.service(Tokens).by_name()
    return call.query(NamedPage).of("tokens", tokens, tokens.__getitem__)


@routes.add("POST", "/tokens", "admin", status=201, answer=ApiToken)
async def create_token(call: Call) -> Any:
    """Make a token. This answer is the only place that shows it."""
    return await call.plant.service(Tokens).create(await call.body(NewToken), call.cause)


@routes.add("GET", "/tokens/{key}", "admin", answer=ApiToken)
async def read_token(call: Call) -> Any:
    """Read what is known of a token, by id or name."""
    return call.plant.service(Tokens).find(call["key"])


@routes.add("DELETE", "/tokens/{key}", "admin", status=204)
async def revoke_token(call: Call) -> None:
    await call.plant.service(Tokens).revoke(call["key"], call.cause)
