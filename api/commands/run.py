"""`tagwright run`."""

from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import DEFAULT_DATA, DEFAULT_LISTEN, Data, Listen, reporting


def run(
    plant: Annotated[Path | None, typer.Argument(help="A YAML or JSON file, or a folder of them.")] = None,
    data: Data = DEFAULT_DATA,
    listen: Listen = DEFAULT_LISTEN,
) -> None:
    """Run a plant until SIGTERM or Ctrl-C."""
    import asyncio

    from tagwright.api.auth import TOKEN_FILE
    from tagwright.api.service import serve

    def announce(url: str) -> None:
        typer.echo(f"Tagwright is running at {url}. The API token is in {data / TOKEN_FILE}.")

    with reporting():
        asyncio.run(serve(plant, data, listen, announce))


def register(app: typer.Typer) -> None:
    app.command()(run)
