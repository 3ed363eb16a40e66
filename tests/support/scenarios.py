"""`tagwright test` on a plant and a scenario that are given as text."""

import textwrap

from typer.testing import CliRunner

from tagwright.api.cli import app


def rehearse(folder, plant, scenario, *options):
    (folder / "plant.yaml").write_text(textwrap.dedent(plant).lstrip("\n"))
    (folder / "scenario.yaml").write_text(textwrap.dedent(scenario).lstrip("\n"))
    arguments = ["test", folder / "plant.yaml", folder / "scenario.yaml", *options]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output.replace(f"{folder}/", "")


def passes(folder, plant, scenario):
    code, output = rehearse(folder, plant, scenario)
    assert code == 0, output
