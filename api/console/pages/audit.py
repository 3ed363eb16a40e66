"""The audit log."""

from typing import Any

from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.audit import list_entries
from tagwright.api.web import Call

pages = Pages(MenuEntry(60, "Audit log", "/audit", "engineer", "M6 3h9l4 4v14H6zM9.5 11h6M9.5 15h6"))


@pages.get("/audit", "engineer")
async def show_audit(call: Call) -> Any:
    return render(call, "audit.html", **await list_entries(call))
