"""`tagwright test`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from tagwright.api.terminal import reporting


def test(
    plant: Annotated[Path, typer.Argument(help="A YAML or JSON file, or a folder of them.")],
    scenarios: Annotated[
        list[Path] | None, typer.Argument(help="Files or folders. By default the plant's folder scenarios.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
) -> None:
    """Run scenarios on the virtual clock, with stand-in devices. Exits with 1 if an expectation fails."""
    import asyncio
    import logging

    from tagwright.actors.plant.loader import load_plant
    from tagwright.actors.scenario.runner import load_scenarios, run_scenario
    from tagwright.api.junit import write_junit

    results = []
    with reporting():
        logging.getLogger("tagwright").setLevel(logging.ERROR)  # Outages are what scenarios are made of.
        loaded = load_plant(plant)
        for file in load_scenarios(
            scenarios or [(plant if plant.is_dir() else plant.parent) / "scenarios"], loaded
        ):
            results.append(result := asyncio.run(run_scenario(plant, loaded, file)))
            typer.echo(f"{'ok    ' if result.failure is None else 'FAILED'} {file.name}")
            if result.failure is not None:
                typer.echo(f"\n{textwrap.indent(result.failure, '  ')}\n")
        if junit is not None:
            write_junit(junit, str(plant), results)
    failed = sum(result.failure is not None for result in results)
    typer.echo(f"{len(results) - failed} passed, {failed} failed")
    raise typer.Exit(1 if failed else 0)


def register(app: typer.Typer) -> None:
    app.command()(test)
