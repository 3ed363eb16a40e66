import pytest

from tagwright.actors.plant.assembly import as_given
from tagwright.actors.plant.loader import load_plant


def test_definitions_that_share_their_given_names_cannot_change_each_other(tmp_path):
    (file := tmp_path / "plant.yaml").write_text("tags: [{path: A, type: int}, {path: B, type: int}]")
    first, second = (entry.spec for entry in load_plant(file).entries["tags"].values())
    assert first.model_fields_set is second.model_fields_set
    assert as_given(first.model_copy(update={"unit": "bar"}))["unit"] == "bar"
    with pytest.raises(TypeError, match="cannot be changed"):
        first.unit = "bar"
    assert "unit" not in as_given(second)
