"""Signing in."""

import re
from typing import Any

from tagwright.api.console.page import Pages, render
from tagwright.api.web import Call

pages = Pages()


@pages.get("/signin", "anyone")
async def sign_in(call: Call) -> Any:
    wanted = call.request.query.get("next", "")
    # Browsers read //host and /\host as another site, and drop tabs and line ends first.
    is_ours = re.fullmatch(r"/(?![/\\])[^\x00-\x1f]*", wanted)
    return render(call, "signin.html", destination=wanted if is_ours else "/")
