"""JSON Schemas, made from the models that do the checking."""

import ast
import inspect
import sys
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.settings import Settings
from tagwright.actors.plant.templates.template import PARAMETER_NAME
from tagwright.runtime.messages import thaw
from tagwright.runtime.model import Model


class _Generator(GenerateJsonSchema):
    def function_plain_schema(self, schema: Any) -> dict[str, Any]:
        """One of several `Kinds` is described by its model, and only once, since steps hold steps."""
        if (model := schema.get("metadata", {}).get("model")) is None:
            return super().function_plain_schema(schema)
        if model not in self._references:
            model.model_rebuild()
            whole = model.__pydantic_core_schema__
            itself = whole["schema"] if whole["type"] == "definitions" else whole
            _, self._references[model] = self.get_cache_defs_ref_schema(itself["ref"])
            self.generate_inner(whole)
        return dict(self._references[model])

    @cached_property
    def _references(self) -> dict[type[Model], dict[str, Any]]:
        return {}

    def field_title_should_be_set(self, _schema: Any) -> bool:
        """Titles would only repeat the fields' names."""
        return False

    def encode_default(self, default: Any) -> Any:
        return super().encode_default(thaw(default) if isinstance(default, dict) else default)

    def str_schema(self, schema: Any) -> dict[str, Any]:
        """An editor reads `address: 40001` as a number."""
        text = super().str_schema(schema)
        return {"anyOf": [text, {"type": "number"}]} if schema.get("coerce_numbers_to_str") else text

    def model_schema(self, schema: Any) -> dict[str, Any]:
        """Pydantic can read the fields' docstrings too, but would do so at every start of the service."""
        made, model = super().model_schema(schema), schema["cls"]
        for owner in filter(lambda base: issubclass(base, Model), model.__mro__):
            notes = _field_notes(owner.__module__)
            for name, field in model.model_fields.items():
                if (text := notes.get((owner.__name__, name))) and field.alias in made.get("properties", ()):
                    made["properties"][field.alias].setdefault("description", text)
        return made


@cache
def _field_notes(module: str) -> dict[tuple[str, str], str]:
    """By class and field."""
    notes = {}
    for definition in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(definition, ast.ClassDef):
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(
                        value=ast.Constant(value=str(text))
                    ):
                        notes[definition.name, name] = " ".join(text.split())
    return notes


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
    schema = model.model_json_schema(schema_generator=_Generator) | heading
    _add_templates(schema)
    return schema


def _add_templates(schema: dict[str, Any]) -> None:
    shared = schema["$defs"]
    shared |= {f"{name}InTemplate": _with_placeholders(each) for name, each in shared.items()}
    shared["Placeholder"] = {"type": "string", "pattern": "<.+>"}
    scalar = {"type": ["string", "number", "boolean"]}
    value = [scalar, {"type": "array", "items": scalar}]
    with_default = {"type": "object", "maxProperties": 1, "additionalProperties": {"anyOf": value}}
    parameter = {"anyOf": [{"type": "string", "pattern": f"^{PARAMETER_NAME}$"}, with_default]}
    keys = {
        "name": {"type": "string"},
        "description": {"type": "string"},
        "parameters": {"type": "array", "items": parameter},
        **{name: _with_placeholders(schema["properties"][name]) for name in SECTIONS},
    }
    ends = {end: {"type": ["integer", "string"]} for end in ("from", "to")}
    numbers = _object(ends, ["from", "to"], False)
    instance = _object({"template": {"type": "string"}}, ["template"], {"anyOf": [*value, numbers]})
    for name, item in (("templates", _object(keys, ["name"], False)), ("instances", instance)):
        schema["properties"][name] = {"type": "array", "items": item, "default": []}


def _object(properties: dict[str, Any], required: list[str], others: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": others}


def _with_placeholders(schema: Any) -> Any:
    """A copy in which any field may be a text such as `<port>`, whatever its type."""
    if not isinstance(schema, dict):
        return schema
    made = {key: part for key, part in schema.items() if key not in ("discriminator", "oneOf")}
    if "$ref" in schema:
        made["$ref"] += "InTemplate"
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        made["anyOf"] = [_with_placeholders(choice) for choice in choices]
    for key in schema.keys() & {"items", "additionalProperties"}:
        made[key] = _with_placeholders(schema[key])
    if "properties" in schema:
        made["properties"] = {
            name: {"anyOf": [_with_placeholders(field), {"$ref": "#/$defs/Placeholder"}]}
            for name, field in schema["properties"].items()
        }
    return made
