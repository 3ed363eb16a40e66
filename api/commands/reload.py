"""`tagwright reload`."""

from typing import Annotated, Any

import typer

from tagwright.api.printing import AsJson, print_json, printable
from tagwright.api.terminal import DEFAULT_DATA, Data, connected
from tagwright.runtime.errors import Refusal

_SIGNS = {"add": "+", "change": "~", "remove": "-"}


def _show(plan: dict[str, Any]) -> None:
    for change in plan["changes"]:
        fields = f" ({', '.join(change['fields'])})" if change["fields"] else ""
        typer.echo(printable(f"{_SIGNS[change['action']]} {change['kind']} {change['id']}{fields}"))
    for warning in plan["warnings"]:
        typer.echo(printable(f"Warning: {warning}"))
    count = len(plan["changes"])
    summary = f"{count:,} change{'s' * (count != 1)}, {plan['unchanged']:,} left alone."
    typer.echo(f"Reloaded: {summary}" if plan["applied"] else f"Not applied: {summary}")


def reload(
    plan: Annotated[bool, typer.Option("--plan", help="Only show what would change.")] = False,
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """Make the running service follow its plant files. With errors in them, nothing changes."""
    from tagwright.api.client import Refused

    with connected(data) as client:
        try:
            answer = client.send("POST", "/plant/reload", {"plan": plan})
        except Refused as refused:
            lines = [
                ": ".join(filter(None, (problem.get("source"), problem["field"], problem["message"])))
                for problem in refused.problems
            ]
            raise Refusal("\n".join([*(lines or [str(refused)]), "Nothing was changed."])) from None
    (print_json if json_output else _show)(answer)


def register(app: typer.Typer) -> None:
    app.command()(reload)
