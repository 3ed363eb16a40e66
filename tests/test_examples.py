"""Every plant that ships is valid, and passes its own scenarios."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from tagwright.api.cli import app

ROOT = Path(__file__).parents[1]
PLANTS = [ROOT / "api/starter", *sorted(file.parent for file in ROOT.glob("examples/*/plant.yaml"))]


@pytest.mark.parametrize("folder", PLANTS, ids=lambda folder: folder.name)
def test_its_scenarios_pass(folder):
    result = CliRunner().invoke(app, ["test", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
