"""`tagwright export`."""

import typer

from tagwright.api.printing import AsJson, print_json
from tagwright.api.terminal import DEFAULT_DATA, Data, connected


def export(data: Data = DEFAULT_DATA, json_output: AsJson = False) -> None:
    """Print the running plant as one plant file, with what was made through the API and no secret."""
    from tagwright.actors.plant.yaml_text import as_yaml

    with connected(data) as client:
        plant = client.get("/plant")
    if json_output:
        return print_json(plant)
    typer.echo(as_yaml(plant, compact=True), nl=False)


def register(app: typer.Typer) -> None:
    app.command()(export)
