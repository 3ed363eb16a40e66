"""`tagwright demo`."""

from typing import TYPE_CHECKING

import typer

from tagwright.api.terminal import DEFAULT_LISTEN, Listen, reporting

if TYPE_CHECKING:
    from tagwright.api.demo import Welcome


def _announce(welcome: "Welcome") -> None:
    url, email, password, token, plant = welcome
    typer.echo(f"""
A small bakery is running: an oven on Modbus, a packer on OPC UA and a PI historian.

  Console:   {url}
  E-mail:    {email}
  Password:  {password}

  Token:     {token}
  Plant:     {plant}

The API works too. In another terminal, try:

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
