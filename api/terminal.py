"""What commands share: options, logging, and ending with a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwright.api.logs import start_logging
from tagwright.runtime.errors import Refusal

if TYPE_CHECKING:
    from tagwright.api.client import Client

DEFAULT_LISTEN = "127.0.0.1:8470"
DEFAULT_DATA = Path("tagwright-data")

Listen = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the API listens.")]
Data = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the store and the admin token.")]
PlantPath = Annotated[Path | None, typer.Argument(help="A YAML or JSON file, or a folder of them.")]
TlsCert = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A PEM certificate, instead of a self-signed one.")
]
TlsKey = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Its key, unless that is in the same file.")
]

simulate = typer.Typer(help="Run a simulated device on a real socket.", no_args_is_help=True)
"""A simulator's `register` adds its command here."""


@contextmanager
def reporting() -> Iterator[None]:
    """Log to standard error, and end with exit code 2 on a refusal."""
    start_logging()
    try:
        yield
    except Refusal as refusal:
        typer.echo(str(refusal), err=True)
        raise typer.Exit(2) from None


@contextmanager
def connected(data: Path) -> Iterator["Client"]:
    """`reporting`, with a client of the service that is running on this folder."""
    from tagwright.api.client import Client

    with reporting():
        yield Client(data)
