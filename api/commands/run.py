"""`tagwright run`."""

import os
from typing import Annotated

import typer

from tagwright.api.terminal import (
    DEFAULT_DATA,
    DEFAULT_LISTEN,
    Data,
    Listen,
    PlantPath,
    TlsCert,
    TlsKey,
    reporting,
)


def _import_aiohttp_to_serve() -> None:
    """Saves 3 MiB: the system's certificates, loaded twice for a client that is never used, and libstdc++."""
    sparing = {"SSL_CERT_FILE": os.devnull, "FROZENLIST_NO_EXTENSIONS": "1"}
    before = {name: os.environ[name] for name in sparing if name in os.environ}
    os.environ.update(sparing)
    import aiohttp  # noqa: F401

    for name in sparing:
        del os.environ[name]
    os.environ.update(before)


def run(
    plant: PlantPath = None,
    data: Data = DEFAULT_DATA,
    listen: Listen = DEFAULT_LISTEN,
    tls: Annotated[
        bool, typer.Option("--tls", help="Use TLS on loopback too. Beyond it, it is always on.")
    ] = False,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Run a plant until SIGTERM or Ctrl-C. SIGHUP reloads it."""
    _import_aiohttp_to_serve()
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
