"""`tagwright runs`."""

from datetime import tzinfo
from itertools import islice
from typing import Annotated, Any

import typer

from tagwright.api.printing import AsJson, as_json, local_time, print_json, print_table, printable
from tagwright.api.terminal import DEFAULT_DATA, Data, connected

_RUNNERS = ("workflow", "job", "handler", "alarm")


def _show(records: list[dict[str, Any]], zone: tzinfo | None) -> None:
    rows = [
        (
            run["id"],
            local_time(run["startedAt"], zone),
            next(f"{kind} {run[kind]}" for kind in _RUNNERS if kind in run),
            run["trigger"],
            run["outcome"] + (f" ({run['count']:,} times)" if run.get("count", 1) > 1 else ""),
            None if run["durationMs"] is None else f"{run['durationMs']:,.1f} ms",
            run["error"],
        )
        for run in records
    ]
    print_table(("ID", "STARTED", "OF", "TRIGGER", "OUTCOME", "TOOK", ""), rows, "There are no such runs.")


def _show_detail(detail: dict[str, Any]) -> None:
    causes = (" ".join(str(part) for part in link.values() if part is not None) for link in detail["cause"])
    lines = [("Cause", " <- ".join(causes)), ("Input", detail["input"] and as_json(detail["input"]))]
    lines += [("Log", line) for line in detail["logs"]]
    for write in detail["writes"]:
        result = "" if write["applied"] else f" (not applied: {write['error']})"
        lines.append(("Write", f"{write['path']} = {as_json(write['value'])}{result}"))
    lines.append(("Value", detail["value"] is not None and as_json(detail["value"])))
    typer.echo("".join(f"\n{label:6} {printable(text)}" for label, text in lines if text))


def runs(
    run_id: Annotated[
        int | None, typer.Argument(metavar="[ID]", min=0, help="One run, to show in full.")
    ] = None,
    workflow: Annotated[str | None, typer.Option(metavar="ID", help="Only this workflow's.")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Only this cron job's.")] = None,
    handler: Annotated[str | None, typer.Option(metavar="ID", help="Only this message handler's.")] = None,
    alarm: Annotated[str | None, typer.Option(metavar="ID", help="Only this alarm's.")] = None,
    outcome: Annotated[
        str | None, typer.Option(help="running, succeeded, failed, skipped or missed.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many.")] = 20,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """List the newest runs of the running service, or show one."""
    with connected(data) as client:
        zone = client.zone
        if run_id is None:
            wanted = {
                "workflow": workflow,
                "job": job,
                "handler": handler,
                "alarm": alarm,
                "outcome": outcome,
            }
            records = list(islice(client.each("/runs", "runs", **wanted, limit=min(limit, 1000)), limit))
        else:
            records = [client.get(f"/runs/{run_id}")]
    if json_output:
        return print_json({"runs": records} if run_id is None else records[0])
    _show(records, zone)
    if run_id is not None:
        _show_detail(records[0]["detail"])


def register(app: typer.Typer) -> None:
    app.command()(runs)
