"""`tagwright run`."""

from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import DEFAULT_DATA, DEFAULT_LISTEN, Data, Listen, reporting


def run(
    plant: Annotated[Path | None, typer.Argument(help="A YAML or JSON file, or a folder of them.")] = None,
    data: Data = DEFAULT_DATA,
    listen: Listen = DEFAULT_LISTEN,
    tls: Annotated[
        bool, typer.Option("--tls", help="Use TLS on loopback too. Beyond it, it is always on.")
    ] = False,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PEM certificate, instead of a self-signed one.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its key, unless that is in the same file.")
    ] = None,
) -> None:
    """Run a plant until SIGTERM or Ctrl-C."""
    import asyncio

    from tagwright.api.data_folder import TOKEN_FILE
    from tagwright.api.service import serve
    from tagwright.api.tls import Tls

    def announce(url: str) -> None:
        typer.echo(f"Tagwright is running at {url}. The API token is in {data / TOKEN_FILE}.")

    with reporting():
        asyncio.run(serve(plant, data, listen, announce, tls=Tls(tls, tls_cert, tls_key)))


def register(app: typer.Typer) -> None:
    app.command()(run)
