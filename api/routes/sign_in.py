"""Signing in and out, and one's own account."""

from typing import Any

from aiohttp import web
from pydantic import Field

from tagwright.api.access.sessions import Sessions
from tagwright.api.access.users import MAX_PASSWORD_LENGTH, NewPassword, shown_user
from tagwright.api.answers import UserAccount
from tagwright.api.auth import check_origin, cookie_name, set_cookies
from tagwright.api.web import Call, Routes, json_response
from tagwright.runtime.model import Model

routes = Routes()


class Credentials(Model):
    email: str = Field(max_length=300)
    password: str = Field(max_length=MAX_PASSWORD_LENGTH)


class PasswordChange(Model):
    current_password: str = Field(max_length=MAX_PASSWORD_LENGTH)
    password: NewPassword


@routes.add("POST", "/login", "anyone", answer=UserAccount)
async def sign_in(call: Call) -> Any:
    """Sign in, and get a session cookie."""
    given, mark = await call.body(Credentials), call.request.cookies.get(cookie_name(call.request, "browser"))
    sessions = call.plant.service(Sessions)
    user, session = await sessions.sign_in(given.email, given.password, call.address, mark or "")
    response = json_response(shown_user(user))
    set_cookies(call.request, response, user, session)
    return response


@routes.add("POST", "/logout", "anyone", status=204)
async def sign_out(call: Call) -> Any:
    """End the session, if there is one."""
    check_origin(call.request, required=call.caller.session is not None)
    await call.plant.service(Sessions).sign_out(call.caller, call.address)
    response = web.Response(status=204)
    response.del_cookie(cookie_name(call.request))
    return response


@routes.add("GET", "/me", "viewer")
async def read_caller(call: Call) -> Any:
    """Who is asking, and in which role."""
    return {"id": call.caller.user_id, "name": call.user, "role": call.role}


@routes.add("PUT", "/me/password", "viewer", status=204)
async def change_password(call: Call) -> Any:
    """Change one's own password, which ends one's other sessions."""
    change, sessions = await call.body(PasswordChange), call.plant.service(Sessions)
    renewed = await sessions.change_password(
        call.caller, change.current_password, change.password, call.address
    )
    response = web.Response(status=204)
    set_cookies(call.request, response, *renewed)
    return response
