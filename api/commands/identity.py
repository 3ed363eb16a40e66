"""`tagwright identity`."""

import typer

from tagwright.api.terminal import DEFAULT_DATA, Data, reporting


def identity(data: Data = DEFAULT_DATA) -> None:
    """Print this appliance's public key, for others to pair with. The first use makes it."""
    from tagwright.actors.mesh.identity import load_identity
    from tagwright.actors.mesh.keys import key_text

    with reporting():
        typer.echo(key_text(load_identity(data).key))


def register(app: typer.Typer) -> None:
    app.command()(identity)
