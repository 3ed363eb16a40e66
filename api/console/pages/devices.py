"""Devices: whether they are online, and what they have to offer."""

from typing import Any

from tagwright.api.console.editing import Part, add_editor
from tagwright.api.console.listing import definition, listing
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.web import Call

ICON = "M7 7h10v10H7zM10 7V3M14 7V3M10 21v-4M14 21v-4M7 10H3M7 14H3M21 10h-4M21 14h-4"

pages = Pages(MenuEntry(15, "Devices", "/devices", "viewer", ICON))
add_editor(pages, "devices", "admin", Part("The connection", "*"), blank={"kind": "modbus"})


@pages.get("/devices", "viewer")
async def list_devices(call: Call) -> Any:
    return render(call, "devices.html", **listing(call, "devices"))


@pages.get("/devices/{key:.+}", "viewer")
async def show_device(call: Call) -> Any:
    return render(call, "device.html", **definition(call, "devices"))
