"""`tagwright demo`."""

from pathlib import Path

import typer

from tagwright.api.terminal import DEFAULT_LISTEN, Listen, reporting


def _announce(url: str, token: str, plant: Path) -> None:
    typer.echo(f"""The demo is running at {url}. Its plant file is {plant}.
Token: {token}

An oven heats up, and a workflow turns its fan on at 250 °C. In another terminal, try:

  curl -H 'Authorization: Bearer {token}' {url}/api/v1/tags/Oven.Temp
  curl -H 'Authorization: Bearer {token}' {url}/api/v1/runs

Ctrl-C stops it, and nothing is kept.""")


def demo(listen: Listen = DEFAULT_LISTEN) -> None:
    """Run a simulated plant, to look around in."""
    import asyncio

    from tagwright.api.demo import run_demo

    with reporting():
        asyncio.run(run_demo(listen, _announce))


def register(app: typer.Typer) -> None:
    app.command()(demo)
