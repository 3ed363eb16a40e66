"""JSON Schemas, made from the models that do the checking."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.settings import Settings
from tagwright.runtime.messages import thaw


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, _schema: Any) -> bool:
        """Titles would only repeat the fields' names."""
        return False

    def encode_default(self, default: Any) -> Any:
        return super().encode_default(thaw(default) if isinstance(default, dict) else default)


def schemas_of(types: Mapping[Any, Any], place: str) -> tuple[dict[Any, Any], dict[str, Any]]:
    """The schema of each type, and the named schemas that they refer to, which belong at `place`."""
    schemas, shared = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(each)) for key, each in types.items()],
        ref_template=place + "/{model}",
        schema_generator=_Generator,
    )
    return {key: schema for (key, _), schema in schemas.items()}, shared.get("$defs", {})


def plant_schema() -> dict[str, Any]:
    lists: dict[str, Any] = {name: (list[section.model], []) for name, section in SECTIONS.items()}  # type: ignore[name-defined]
    model: type[Settings] = create_model("Plant", __base__=Settings, **lists)
    heading = {"$schema": _Generator.schema_dialect, "title": "Tagwright plant file"}
    return model.model_json_schema(schema_generator=_Generator) | heading
