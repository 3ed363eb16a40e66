"""`tagwright init`."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import DEFAULT_DATA, reporting
from tagwright.runtime.errors import Refusal

STARTER = Path(__file__).parents[1] / "starter"


def init(folder: Annotated[Path, typer.Argument(help="Made if it is not there.")] = Path()) -> None:
    """Write a small plant to start from. No file is overwritten."""
    names = [file.relative_to(STARTER) for file in sorted(STARTER.rglob("*.yaml"))]
    with reporting():
        try:
            if taken := [folder / name for name in names if (folder / name).exists()]:
                raise Refusal(f"{taken[0]} already exists, and nothing was written")
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(STARTER / name, folder / name)
            # The data folder holds tokens and secrets.
            with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
                ignored.write("\n" * bool(ignored.tell()) + f"{DEFAULT_DATA}/\n")
        except OSError as error:
            raise Refusal(f"{error.filename} cannot be written: {error.strerror}") from None
    go_there = f"  cd {shlex.quote(str(folder))}\n" if folder != Path() else ""
    typer.echo(
        f"Wrote {', '.join(str(folder / name) for name in names)}. Next:\n\n{go_there}"
        "  tagwright simulate modbus 40001,float32=200..300 &\n  tagwright run plant.yaml"
    )


def register(app: typer.Typer) -> None:
    app.command()(init)
