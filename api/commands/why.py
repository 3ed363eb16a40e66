"""`tagwright why`."""

from typing import Annotated, Any

import typer

from tagwright.api.printing import AsJson, print_json, printable
from tagwright.api.terminal import DEFAULT_DATA, Data, connected


def _show(heading: str, findings: list[dict[str, Any]]) -> None:
    typer.echo(printable(heading))
    for finding in findings:
        typer.echo(f"  {'!' if finding['tone'] in ('warn', 'bad') else '-'} {printable(finding['text'])}")


def why(
    name: Annotated[str, typer.Argument(help="A workflow, job, handler or alarm, or a tag.")],
    data: Data = DEFAULT_DATA,
    json_output: AsJson = False,
) -> None:
    """Say why a workflow or job has run or not, or where a tag's value came from."""
    with connected(data) as client:
        answer = client.get("/why", name=name)
    if json_output:
        return print_json(answer)
    _show(f'{answer["kind"].title()} "{answer["name"]}"', answer["findings"])
    for trigger in answer.get("triggers", ()):
        typer.echo()
        _show(trigger["heading"], trigger["findings"])


def register(app: typer.Typer) -> None:
    app.command()(why)
