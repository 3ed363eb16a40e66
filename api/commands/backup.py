"""`tagwright backup` and `tagwright restore`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import DEFAULT_DATA, Data, reporting
from tagwright.runtime.errors import Refusal


def _clean_up_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))


def backup(
    file: Annotated[Path, typer.Argument(help="The archive to write, or - for standard output.")],
    data: Data = DEFAULT_DATA,
) -> None:
    """Copy the data folder into one file, whether or not the service is running."""
    from tagwright.api.backup.making import back_up, stream_backup

    _clean_up_on_sigterm()
    with reporting():
        if str(file) != "-":
            back_up(data, file)
            size = f"{file.stat().st_size:,} bytes"
            typer.echo(f"Wrote {file} ({size}). It holds keys and secrets, so keep it safe.")
        elif sys.stdout.isatty():
            raise Refusal("a backup is not for a terminal: give a file name, or pipe it")
        else:
            stream_backup(data, sys.stdout.buffer)


def restore(
    file: Annotated[Path, typer.Argument(help="An archive that tagwright backup wrote.")],
    data: Data = DEFAULT_DATA,
    ignore_clock: Annotated[
        bool, typer.Option("--ignore-clock", help="Take a backup whose date lies in the future.")
    ] = False,
) -> None:
    """Check a backup and put it in the data folder. What was there is kept beside it."""
    from tagwright.api.backup.restoring import restore

    _clean_up_on_sigterm()
    with reporting():
        manifest, replaced = restore(file, data, ignore_clock=ignore_clock)
    typer.echo(f"Restored the backup that {manifest.host} made at {manifest.created_at} into {data}.")
    if replaced is not None:
        typer.echo(f"What was there is now in {replaced}. Delete that when you no longer need it.")
    typer.echo("If the box that made the backup still runs, stop it before you start this one.")


def register(app: typer.Typer) -> None:
    app.command()(backup)
    app.command()(restore)
