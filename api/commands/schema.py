"""`tagwright schema`."""

import typer

from tagwright.api.printing import print_json


def schema() -> None:
    """Print the JSON Schema of a plant file, for an editor."""
    from tagwright.api.schema import plant_schema

    print_json(plant_schema())


def register(app: typer.Typer) -> None:
    app.command()(schema)
