"""`tagwright check`."""

from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.printing import printable
from tagwright.api.terminal import reporting


def check(
    plant: Annotated[Path, typer.Argument(help="A YAML or JSON file, or a folder of them.")],
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 2 for warnings too.")] = False,
) -> None:
    """Check a plant with the code that loads it. Exits with 2 if it has errors."""
    from tagwright.actors.plant.loader import load_plant

    with reporting():
        loaded = load_plant(plant)
    for warning in loaded.warnings:
        typer.echo(printable(f"Warning: {warning}"), err=True)
    sections = {name: len(entries) for name, entries in loaded.entries.items() if entries}
    counts = [
        f"{count:,} {name if count > 1 else name.removesuffix('s')}" for name, count in sections.items()
    ]
    doubts = ", with warnings" if loaded.warnings else ""
    typer.echo(f"{plant} is valid{doubts}: {', '.join(counts) or 'it defines nothing'}.")
    if strict and loaded.warnings:
        raise typer.Exit(2)


def register(app: typer.Typer) -> None:
    app.command()(check)
