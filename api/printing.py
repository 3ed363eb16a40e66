"""How commands show what the service answered."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(data: Any) -> None:
    typer.echo(json.dumps(data, indent=2))


def printable(text: object) -> str:
    """A device's or a user's text must not steer the terminal."""
    plain = "" if text is None else str(text)
    return plain if plain.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in plain)


def as_json(value: Any) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def local_time(moment: str | None, zone: tzinfo | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone(zone):%Y-%m-%d %H:%M:%S}" if moment else ""


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str) -> None:
    """One line for each row however narrow the terminal, so that grep works on it."""
    cells = [[printable(cell) for cell in row] for row in (headings, *rows)]
    if len(cells) == 1:
        return typer.echo(if_empty)
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
