"""The manual's examples, as a reader would copy them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tagwright.actors.expressions.filters import FILTERS, TESTS, TIME_FILTERS
from tagwright.actors.plant.loader import load_plant

DOCS = Path(__file__).parents[2] / "docs"


def first_example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.mark.parametrize("page", ["plant-files.md", "tags.md", "alarms.md"])
def test_the_plant_on_a_page_is_valid(page, tmp_path):
    (tmp_path / "plant.yaml").write_text(first_example(page, "yaml"), encoding="utf-8")
    assert "Oven.Temp" in load_plant(tmp_path).entries["tags"]


def test_the_outbox_page_has_a_valid_plant(tmp_path):
    (tmp_path / "plant.yaml").write_text(first_example("outbox.md", "yaml"), encoding="utf-8")
    assert load_plant(tmp_path).settings.smtp.endpoint == ("mail.example.com", 587)


def test_the_python_program_runs(tmp_path):
    (tmp_path / "plant.yaml").write_text("tags: [{path: Oven.Batches, type: int}]")
    command = [sys.executable, "-c", first_example("python.md", "python")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["12", "good", "[]"], "")


def test_every_filter_and_test_is_described():
    named = re.findall(r"`(\w+)[`(]", (DOCS / "expressions.md").read_text(encoding="utf-8"))
    assert {*FILTERS, *TIME_FILTERS, *TESTS} <= set(named)


def test_the_reference_is_what_the_models_say():
    made = subprocess.run(
        [sys.executable, DOCS / "make_reference.py"], capture_output=True, check=True
    ).stdout
    assert (DOCS / "reference.md").read_bytes() == made, "run `make reference`"


def test_every_link_leads_to_a_file_and_a_heading():
    def headings(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]

    broken = []
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md"), *DOCS.parent.glob("examples/*/*.md")]:
        for name, heading in re.findall(
            r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / name if name else page
            if not target.exists() or (heading and heading not in headings(target)):
                broken.append(f"{page.name}: {name}#{heading}")
    assert not broken
