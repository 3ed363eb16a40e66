"""Paired appliances: this one's key, the connection to NATS, and the peers."""

from typing import Any

from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.peers import list_peers
from tagwright.api.web import Call

ICON = "M3 4h7v6H3zM14 14h7v6h-7zM10 7h7.5v7M14 17H6.5v-7"

pages = Pages(MenuEntry(78, "Paired appliances", "/peers", "admin", ICON))


@pages.get("/peers", "admin")
async def show_peers(call: Call) -> Any:
    return render(call, "peers.html", **await list_peers(call))
