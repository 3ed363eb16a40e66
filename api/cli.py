"""The `tagwright` command. Commands import what they need when they run, so that `--help` is quick."""

import importlib
import pkgutil
from typing import Annotated

import typer

from tagwright.api import commands
from tagwright.api.terminal import simulate

app = typer.Typer(
    help="Reads PLCs, runs workflows on triggers, and records what ran and why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"Tagwright {version('tagwright')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
app.add_typer(simulate, name="simulate")
