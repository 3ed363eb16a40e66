"""Users and tokens, and one's own password."""

from typing import Any, get_args

from tagwright.api.access.roles import UserRole
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.users import list_tokens, list_users
from tagwright.api.web import Call

ICON = "M9 4a3 3 0 1 0 0 7 3 3 0 0 0 0-7M3 20a6 6 0 0 1 12 0M16 5a3 3 0 0 1 0 6M18 15a6 6 0 0 1 3 5"

pages = Pages(MenuEntry(80, "Users and tokens", "/users", "admin", ICON))


@pages.get("/users", "admin")
async def show_users(call: Call) -> Any:
    users, tokens = (await list_users(call))["users"], (await list_tokens(call))["tokens"]
    return render(call, "users.html", users=users, tokens=tokens, roles=get_args(UserRole))


@pages.get("/account", "viewer")
async def show_account(call: Call) -> Any:
    return render(call, "account.html")
