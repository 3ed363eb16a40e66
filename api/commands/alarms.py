"""`tagwright alarms`."""

from datetime import tzinfo
from itertools import islice
from typing import Annotated, Any

import typer

from tagwright.api.printing import AsJson, as_json, local_time, print_json, print_table
from tagwright.api.terminal import DEFAULT_DATA, Data, connected

commands = typer.Typer(help="List and acknowledge the alarms of the running service.")


def _state(alarm: dict[str, Any]) -> str:
    if "problem" in alarm:
        return f"does not run: {alarm['problem']}"
    words = ["active" if alarm["active"] else "clear"]
    if not alarm["acknowledged"]:
        words.append("unacknowledged")
    elif alarm["active"]:
        words.append(f"acknowledged by {alarm['acknowledgedBy']}")
    words += ["paused"] * (not alarm["enabled"]) + ["bad quality"] * (alarm["quality"] == "bad")
    return ", ".join(words)


def _needs_attention(alarm: dict[str, Any]) -> bool:
    return bool(alarm.get("active") or not alarm.get("acknowledged"))


def _show(alarms: list[dict[str, Any]], zone: tzinfo | None) -> None:
    rows = [
        (
            alarm["id"],
            alarm.get("severity"),
            f"{alarm['path']} {alarm.get('operator', '=')} {alarm.get('threshold', 0)}",
            as_json(alarm.get("value")),
            local_time(alarm.get("raisedAt"), zone),
            _state(alarm),
        )
        for alarm in sorted(alarms, key=_needs_attention, reverse=True)
    ]
    print_table(("ID", "SEVERITY", "WHEN", "VALUE", "RAISED", "STATE"), rows, "There are no such alarms.")


Standing = Annotated[bool, typer.Option("--attention", help="Only those that are active or unacknowledged.")]


@commands.command("list")
def list_alarms(attention: Standing = False, data: Data = DEFAULT_DATA, json_output: AsJson = False) -> None:
    """List the alarms, with those that need attention first."""
    with connected(data) as client:
        zone = client.zone
        alarms = [
            each for each in client.each("/alarms", "alarms") if not attention or _needs_attention(each)
        ]
    print_json({"alarms": alarms}) if json_output else _show(alarms, zone)


@commands.callback(invoke_without_command=True)
def by_default(
    context: typer.Context,
    attention: Standing = False,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        return list_alarms(attention, data, json_output)
    # Options before the command's name count too.
    given = {"attention": attention, "data": data, "json_output": json_output}
    context.default_map = {context.invoked_subcommand: given}


@commands.command()
def ack(
    alarm: Annotated[str, typer.Argument(metavar="ID", help="The alarm's id or name.")],
    comment: Annotated[str | None, typer.Option(help="For the journal.")] = None,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """Acknowledge an alarm, which ends its reminders."""
    from tagwright.api.client import in_path

    with connected(data) as client:
        zone = client.zone
        answer = client.send("POST", f"/alarms/{in_path(alarm)}/ack", {"comment": comment})
    print_json(answer) if json_output else _show([answer], zone)


@commands.command()
def journal(
    alarm: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this alarm's.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many.")] = 20,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """List the newest changes of alarms."""
    with connected(data) as client:
        zone = client.zone
        pages = client.each("/alarm-journal", "entries", alarm=alarm, limit=min(limit, 1000))
        entries = list(islice(pages, limit))
    if json_output:
        return print_json({"entries": entries})
    rows = [
        (
            local_time(each["at"], zone),
            *(each[name] for name in ("alarm", "change", "value", "by", "comment")),
        )
        for each in entries
    ]
    print_table(("AT", "ALARM", "CHANGE", "VALUE", "BY", ""), rows, "The journal has no such entries.")


def register(app: typer.Typer) -> None:
    app.add_typer(commands, name="alarms")
