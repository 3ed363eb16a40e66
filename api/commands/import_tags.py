"""`tagwright import-tags`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import reporting


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


def import_tags(
    file: Annotated[
        Path, typer.Argument(help="A CSV file with columns such as path, device, address, type.")
    ],
    plant: Annotated[
        Path | None,
        typer.Option(
            "--plant", metavar="PLANT", help="Check the tags against this plant, and add them to it."
        ),
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="For rows that name no device.")] = None,
    update: Annotated[bool, typer.Option("--update", help="Change tags that the plant already has.")] = False,
    decimal: Annotated[
        Decimal | None, typer.Option(help="The decimal mark, for numbers such as 1,500 that could be either.")
    ] = None,
    coil_numbers: Annotated[
        bool, typer.Option("--coil-numbers", help="Read a bool's address 17 as the Modbus coil 00017.")
    ] = False,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. May be repeated.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a file that is not Unicode, such as cp1252.")
    ] = None,
) -> None:
    """Print a CSV tag list as YAML, or add it to a plant. Exits with 2, and changes nothing, on errors."""
    from tagwright.actors.plant.tag_list.importing import Options, add_to_plant, as_section
    from tagwright.runtime.collector import collector_paused

    if update and plant is None:
        raise typer.BadParameter("name the plant to update with --plant", param_hint="--update")
    mark = {None: None, Decimal.POINT: ".", Decimal.COMMA: ","}[decimal]
    options = Options(device, mark, encoding, ignore or (), coil_numbers)
    with reporting(), collector_paused():
        if plant is None:
            section, outcome = as_section(file, options)
            typer.echo(section.encode(), nl=False)  # A plant file is UTF-8, whatever the terminal is.
        else:
            outcome = add_to_plant(file, options, plant, update=update)
            counts = {"added": outcome.added, "updated": outcome.updated, "unchanged": outcome.unchanged}
            summary = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
            typer.echo(f"Tags in {', '.join(map(str, outcome.files or [plant]))}: {summary}.")
    if outcome.restored_coils:
        typer.echo(f"Coil addresses that got their leading zeros back: {outcome.restored_coils:,}.", err=True)


def register(app: typer.Typer) -> None:
    app.command()(import_tags)
