"""A template's data, compiled once into functions that fill in an instance's values.

Filling works on parsed values, so a parameter's text can never become YAML. What has no placeholder in it
is shared by all instances.
"""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from tagwright.actors.plant.document import CHARACTERS_PER_NODE
from tagwright.actors.plant.problems import Fields, Invalid, Items, Origin, Problem, origin_of
from tagwright.actors.plant.templates.placeholders import Placeholder, Values, split

Fill = Callable[[Values], Any]

NAMING_KEYS = frozenset({
    "id", "name", "path", "device", "address", "writeAddress", "field", "host", "serialPort", "url", "topic",
    "file", "workflow", "failureTag", "connection", "stream", "piPath",
})  # fmt: skip


def length_of(value: Any) -> int:
    """Of a parameter's value, in characters."""
    return len(value) if isinstance(value, str) else sum(len(item) + CHARACTERS_PER_NODE for item in value)


class Stencil:
    def __init__(self, parameters: Collection[str], problems: list[Problem]) -> None:
        self._parameters = parameters
        self._problems = problems
        self._characters = 0
        self._uses: Counter[str] = Counter()
        self.naming: set[str] = set()
        """The parameters that go into names and paths. They are no secret, and tell instances apart."""

    def size_with(self, values: Values) -> int:
        """How many values all that was compiled makes, known without making them."""
        filled_in = sum(count * length_of(values[name]) for name, count in self._uses.items())
        return (self._characters + filled_in) // CHARACTERS_PER_NODE

    def compile(self, value: Any, field: str, origin: Origin | None, *, is_name: bool = False) -> Fill | None:
        """None if there is nothing to fill in. The function raises `Invalid`."""
        self._characters += CHARACTERS_PER_NODE
        if isinstance(value, Fields):
            return self._fields(value, field)
        if isinstance(value, Items):
            return self._items(value, field)
        return self._text(value, field, origin, is_name) if isinstance(value, str) else None

    def _text(self, text: str, field: str, origin: Origin | None, is_name: bool) -> Fill | None:
        self._characters += len(text)
        if "<" not in text:
            return None
        try:
            pieces = split(text, self._parameters, is_name=is_name)
        except ValueError as error:
            self._problems.append(Problem(str(error), field, origin))
            return None
        if pieces == [text]:
            return None
        names = [name for each in pieces if isinstance(each, Placeholder) for name in each.names]
        self._uses.update(names)
        if field.endswith((".id", ".name", ".path")):
            self.naming.update(names)
        lone = pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Placeholder) else None
        as_typed = type(text)

        def fill(values: Values) -> Any:
            try:
                if lone is not None:
                    return lone.value(values)
                return as_typed(
                    "".join([each if isinstance(each, str) else each.text(values) for each in pieces])
                )
            except ValueError as error:
                raise Invalid([Problem(str(error), field, origin)]) from None

        return fill

    def _items(self, items: Items, field: str) -> Fill | None:
        fills = [self.compile(item, f"{field}[{at}]", origin_of(items, at)) for at, item in enumerate(items)]

        def fill(values: Values) -> Items:
            made = Items([each(values) if each else item for each, item in zip(fills, items, strict=True)])
            made.lines, made.origin = items.lines, items.origin
            return made

        return fill if any(fills) else None

    def _fields(self, fields: Fields, field: str) -> Fill | None:
        parts = []
        for key, value in fields.items():
            place, origin = f"{field}.{key}", origin_of(fields, key)
            fill_value = self.compile(value, place, origin, is_name=key in NAMING_KEYS)
            parts.append((key, self._text(key, place, origin, True), fill_value))
        has_fixed_keys = not any(fill_key for _, fill_key, _ in parts)

        def fill(values: Values) -> Fields:
            made = Fields()
            made.lines, made.origin = fields.lines if has_fixed_keys else {}, fields.origin
            for key, fill_key, fill_value in parts:
                name = fill_key(values) if fill_key else key
                if not has_fixed_keys:
                    if not isinstance(name, str) or name in made:
                        message = f'"{name}" is given twice' if isinstance(name, str) else "a list is no key"
                        raise Invalid([Problem(message, f"{field}.{key}", origin_of(fields, key))])
                    made.lines[name := str(name)] = fields.lines[key]
                made[name] = fill_value(values) if fill_value else fields[key]
            return made

        return None if has_fixed_keys and not any(fill_value for _, _, fill_value in parts) else fill
