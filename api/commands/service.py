"""`tagwright service`."""

import re
from pathlib import Path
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
from tagwright.runtime.errors import Refusal


def service(
    plant: PlantPath = None,
    data: Data = DEFAULT_DATA,
    listen: Listen = DEFAULT_LISTEN,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    user: Annotated[
        str | None, typer.Option(help="Who runs it. By default you, or for root: tagwright.")
    ] = None,
    name: Annotated[str, typer.Option(help="Of the unit.")] = "tagwright",
    install: Annotated[
        bool, typer.Option("--install", help="Install, enable and start it. Needs sudo.")
    ] = False,
    unit_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where to install it.")] = Path(
        "/etc/systemd/system"
    ),
) -> None:
    """Print or install a hardened systemd unit that runs a plant."""
    from tagwright.actors.plant.loader import load_plant
    from tagwright.api.unit import Unit, default_user

    files = {"--tls-cert": tls_cert, "--tls-key": tls_key}
    options = [word for option, file in files.items() if file for word in (option, file.resolve())]
    unit = Unit(name, plant and plant.resolve(), data.resolve(), listen, user or default_user(), options)
    with reporting():
        for option, word in (("--name", name), ("--user", unit.user)):
            if not re.fullmatch(r"\w[\w.-]*", word, re.ASCII):
                raise Refusal(f"{option} takes letters, digits, dots and hyphens")
        if not install:
            return typer.echo(unit.text(), nl=False)
        if plant is not None:
            load_plant(plant)
        typer.echo(f"Installed and started {unit.install(unit_dir)}. Its log: journalctl -fu {name}")


def register(app: typer.Typer) -> None:
    app.command()(service)
