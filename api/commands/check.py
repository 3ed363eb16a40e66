"""`tagwright check`."""

from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import reporting


def check(plant: Annotated[Path, typer.Argument(help="A YAML or JSON file, or a folder of them.")]) -> None:
    """Check a plant with the code that loads it. Exits with 2 if it has errors."""
    from tagwright.actors.plant.loader import load_plant

    with reporting():
        sections = {name: len(entries) for name, entries in load_plant(plant).entries.items() if entries}
    counts = [
        f"{count:,} {name if count > 1 else name.removesuffix('s')}" for name, count in sections.items()
    ]
    typer.echo(f"{plant} is valid: {', '.join(counts) or 'it defines nothing'}.")


def register(app: typer.Typer) -> None:
    app.command()(check)
