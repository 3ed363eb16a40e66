"""Tags: finding them, watching them and writing them."""

from collections.abc import Collection
from typing import Any

from tagwright.api.console.editing import Part, add_editor
from tagwright.api.console.listing import definition, listing
from tagwright.api.console.page import MenuEntry, Pages, render
from tagwright.api.routes.why import why
from tagwright.api.web import Call

MAX_USERS_SHOWN = 20

pages = Pages(MenuEntry(10, "Tags", "/tags", "viewer", "M4 4h8l8.5 8.5-8 8L4 12zM8.5 8.5v.01"))
add_editor(
    pages,
    "tags",
    "engineer",
    Part("The tag", "path type unit description"),
    Part(
        "Its value",
        "device address initial writable",
        "Without a device it is a memory tag, kept across restarts.",
    ),
    Part("Limits and scaling", "min max scale offset deadband"),
    Part("A total of another tag", "counter timeInState resetOn"),
    Part("Protocol details", "*"),
)


@pages.get("/tags", "viewer")
async def list_tags(call: Call) -> Any:
    plant, query = call.plant, call.request.query

    def narrow(paths: Collection[str]) -> Collection[str]:
        if name := query.get("device"):
            of_device = plant.devices[name].tags if name in plant.devices else {}
            paths = [path for path in paths if path in of_device]
        if quality := query.get("quality"):
            tags = plant.tags
            paths = [path for path in paths if (tag := tags.get(path)) and tag.sample[1] == quality]
        return paths

    return render(call, "tags.html", **listing(call, "tags", narrow))


@pages.get("/tags/{key:.+}", "viewer")
async def show_tag(call: Call) -> Any:
    use = ("tags", call["key"])
    users = [
        (section, key)
        for section, entries in call.appliance.definitions.entries.items()
        if section != "tags"
        for key, entry in entries.items()
        if use in entry.uses
    ]
    return render(
        call,
        "tag.html",
        **definition(call, "tags"),
        users=users[:MAX_USERS_SHOWN],
        user_count=len(users),
        why=await why(call, "tags"),
    )
