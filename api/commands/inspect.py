"""`tagwright inspect`."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagwright.api.inspector import wording
from tagwright.api.printing import AsJson, print_json, print_table, printable
from tagwright.api.terminal import DEFAULT_DATA, Data, connected

if TYPE_CHECKING:
    from tagwright.api.client import Client

MEASURE_AT_MOST_S, LOOK_EVERY_S = 15.0, 0.25
LISTEN_S = 1.0


def _measured(client: "Client") -> dict[str, Any]:
    """A rate takes two readings, and the first look only starts the meters."""
    deadline = time.monotonic() + MEASURE_AT_MOST_S
    while (overview := client.get("/inspector"))["rate"] is None and time.monotonic() < deadline:
        time.sleep(LOOK_EVERY_S)
    return dict(overview)


def _print_actors(actors: list[dict[str, Any]]) -> None:
    titles = ("ACTOR", "STATE", *map(str.upper, wording.COLUMNS.values()))
    rows = [(each["path"], each["state"], *wording.figures(each).values()) for each in actors]
    print_table(titles, rows, "There are no such actors.")


def _print_lines(lines: list[str]) -> None:
    typer.echo("".join(f"\n{printable(line)}" for line in lines))


def _once(client: "Client", selection: dict[str, Any], json_output: bool) -> None:
    client.get("/actors", **selection)  # So that these are the first to be timed.
    overview, table = _measured(client), client.get("/actors", **selection)
    if json_output:
        return print_json(overview | table)
    _print_actors(table["actors"])
    lines = [f"{service['title']}: {service['text']}" for service in overview["services"]]
    _print_lines([*lines, "", *(list(map(wording.problem, overview["problems"])) or ["No problems."])])


def _once_for(client: "Client", path: str, json_output: bool) -> None:
    from tagwright.api.client import in_path

    client.get(route := f"/actors/{in_path(path)}")
    time.sleep(LISTEN_S)
    _measured(client)
    actor = client.get(route)
    if json_output:
        return print_json(actor)
    _print_actors([actor])
    lines = [*map(wording.problem, actor["problems"]), f"State: {wording.brief(actor['detail']) or 'none'}"]
    for name, title in wording.NEIGHBOURS.items():
        lines.append(f"{title}: {', '.join(actor[name]['paths'] + wording.remark_on(actor[name]))}")
    lines += [f"{each['at']} {each['verb']} {wording.brief(each['content'])}" for each in actor["messages"]]
    _print_lines(lines)


def inspect(
    path: Annotated[
        str | None, typer.Argument(metavar="[ACTOR]", help="One to look into, such as workflow/oven-hot.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Measure for a moment, print, and end.")] = False,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only actors with this in their path.")] = "",
    sort: Annotated[
        str, typer.Option(metavar="COLUMN", help=f"path, {', '.join(wording.COLUMNS)}.")
    ] = "path",
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many rows.")] = 200,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """Watch the running service's actors, and suspend, resume or restart one."""
    if sort != "path" and sort not in wording.COLUMNS:
        raise typer.BadParameter(f"choose from path, {', '.join(wording.COLUMNS)}", param_hint="--sort")
    selection = {"search": search, "sort": sort, "limit": limit}
    with connected(data) as client:
        if once or json_output or not sys.stdout.isatty():
            return _once_for(client, path, json_output) if path else _once(client, selection, json_output)
    from tagwright.api.inspector.app import InspectorApp

    InspectorApp(data, selection, path).run()


def register(app: typer.Typer) -> None:
    app.command()(inspect)
