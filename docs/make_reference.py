"""Prints reference.md from the models: `make reference`."""

import json
import re
from collections.abc import Container, Iterator
from typing import Any

from tagwright.api.schema import plant_schema

INTRO = """# Reference

Every key of a plant file and of the API's definitions, with its type, bounds and default.
`make reference` writes this page from the models that do the checking. The [other pages](../README.md#manual)
say what the keys mean. A key in bold is required."""
TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "mapping"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}
FAMILIES = {"modbus": "device", "tagValue": "trigger", "delay": "step"}  # by one of their kinds

Schema = dict[str, Any]


class Reference:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.models: dict[str, Schema] = {f"#/$defs/{name}": each for name, each in schema["$defs"].items()}
        self.families: dict[str, list[str]] = {name: [] for name in FAMILIES.values()}
        self.parts: list[str] = []

    def type_of(self, field: Schema) -> str:
        kinds = field.get("discriminator", {}).get("mapping", {})
        if family := next((FAMILIES[kind] for kind in kinds if kind in FAMILIES), None):
            self.families[family] = list(kinds.values())
            return f"[{family}](#{family}s)"
        if choices := field.get("anyOf") or field.get("oneOf"):
            names = [self.type_of(choice) for choice in choices if choice.get("type") != "null"]
            return " or ".join(dict.fromkeys(names)).replace("text or number", "text")
        if place := field.get("$ref"):
            if place not in self.parts:
                self.parts.append(place)
            return f"[{title_of(place)}](#{title_of(place).replace(' ', '-')})"
        if values := field.get("enum") or ("const" in field and [field["const"]]):
            return ", ".join(f"`{value}`" for value in values)
        if field.get("type") == "array":
            return f"list of {self.type_of(field.get('items', {}))}"
        bounds = ", ".join(f"{sign} {field[key]:,}" for key, sign in BOUNDS.items() if key in field)
        name = field.get("type", "any value")
        return f"{TYPES.get(name, name)} {bounds}".strip()

    def table(self, model: Schema, leave_out: Container[object] = ()) -> Iterator[str]:
        fields = {key: field for key, field in model["properties"].items() if (key, field) not in leave_out}
        if not fields:
            yield "No further keys."
            return
        yield "| Key | Takes | Default | Note |\n|---|---|---|---|"
        for key, field in fields.items():
            name = f"**`{key}`**" if key in model.get("required", ()) else f"`{key}`"
            default = field.get("default")
            shown = "" if default in (None, "", [], {}) else f"`{json.dumps(default).strip(chr(34))}`"
            cells = [name, self.type_of(field), shown, field.get("description", "")]
            yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    def family(self, name: str) -> Iterator[str]:
        first, *others = models = [self.models[place] for place in self.families[name]]
        shared = [
            each
            for each in first["properties"].items()
            if all(each in m["properties"].items() for m in others)
        ]
        yield f"\n## {name.title()}s\n\nEach has a `kind`, and these:\n"
        yield from self.table(first | {"properties": dict(shared)})
        for model in models:
            kind = model["properties"]["kind"]
            yield f"\n### `{kind['const']}`\n"
            yield from self.table(model, [*shared, ("kind", kind)])

    def lines(self) -> Iterator[str]:
        keys = {
            key: each
            for key, each in self.schema["properties"].items()
            if key not in ("templates", "instances")
        }
        yield f"{INTRO}\n\n## Plant\n"
        yield from self.table({"properties": keys})
        yield "\n[Templates](templates.md) has `templates` and `instances`."
        yield from self.new_parts()
        for name in self.families:
            yield from self.family(name)
        yield "\n## Parts of devices, triggers and steps"
        yield from self.new_parts()

    def new_parts(self) -> Iterator[str]:
        for place in self.parts:  # which grows meanwhile
            if (model := self.models.pop(place, None)) is not None:
                yield f"\n### {title_of(place).capitalize()}\n"
                yield from self.table(model)


def title_of(place: str) -> str:
    name = place.rpartition("/")[2].removesuffix("Spec")
    return " ".join(re.findall("[A-Z][a-z]*", name)).lower()


if __name__ == "__main__":
    print("\n".join(Reference(plant_schema()).lines()))
