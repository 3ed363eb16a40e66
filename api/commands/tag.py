"""`tagwright tag`."""

import contextlib
import json
from datetime import tzinfo
from typing import Annotated, Any

import typer

from tagwright.api.printing import AsJson, as_json, local_time, print_json, print_table
from tagwright.api.terminal import DEFAULT_DATA, Data, connected

commands = typer.Typer(help="List, read and write the tags of the running service.", no_args_is_help=True)

TagPath = Annotated[str, typer.Argument(help="The tag's path.")]


def _show(tags: list[dict[str, Any]], zone: tzinfo | None) -> None:
    rows = [
        (
            tag["path"],
            "-" if tag.get("value") is None else f"{as_json(tag['value'])} {tag.get('unit', '')}",
            tag.get("quality", "bad"),
            local_time(tag.get("timestamp"), zone),
            tag.get("reason") or tag.get("problem"),
        )
        for tag in tags
    ]
    print_table(("PATH", "VALUE", "QUALITY", "SINCE", ""), rows, "There are no such tags.")


@commands.command("list")
def list_tags(
    search: Annotated[str | None, typer.Argument(help="Words that the path must have.")] = None,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """List tags with their values."""
    with connected(data) as client:
        zone = client.zone
        tags = list(client.each("/tags", "tags", search=search))
    print_json({"tags": tags}) if json_output else _show(tags, zone)


@commands.command()
def read(path: TagPath, data: Data = DEFAULT_DATA, json_output: AsJson = False) -> None:
    """Show a tag's value, quality and time."""
    from tagwright.api.client import in_path

    with connected(data) as client:
        zone = client.zone
        tag = client.get(f"/tags/{in_path(path)}")
    print_json(tag) if json_output else _show([tag], zone)


# So that -5 is a value and no option.
@commands.command(context_settings={"ignore_unknown_options": True})
def write(
    path: TagPath,
    value: Annotated[
        str, typer.Argument(help="JSON, such as 21.5 or true. For a string tag, the text itself.")
    ],
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """Write a value, and wait until it is applied."""
    from tagwright.api.client import in_path

    with connected(data) as client:
        zone = client.zone
        place = f"/tags/{in_path(path)}"
        tag = client.send("PUT", f"{place}/value", {"value": _typed(value, client.get(place))})
    print_json(tag) if json_output else _show([tag], zone)


def _typed(text: str, tag: dict[str, Any]) -> Any:
    """The tag decides, so `1.10` stays text for one that holds text."""
    if tag.get("type") == "string" or (
        not tag.get("type") and tag.get("device") and type(tag["value"]) is str
    ):
        return text
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    return text


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="tag")
