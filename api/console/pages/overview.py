"""The first page: how the plant is doing."""

from typing import Any

from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.web import Call

pages = Pages(MenuEntry(0, "Overview", "/", "viewer", "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z"))


@pages.get("/", "viewer")
async def overview(call: Call) -> Any:
    return render(call, "overview.html")
