"""One template: its parameters, and the definitions that it makes for an instance."""

import re
from collections.abc import Iterator
from typing import Any

from tagwright.actors.plant.document import listed_in
from tagwright.actors.plant.problems import Fields, Invalid, Items, Origin, Problem, origin_of
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.plant.templates.placeholders import Values
from tagwright.actors.plant.templates.stencil import Fill, Stencil, length_of
from tagwright.actors.suggestions import nearest

MAX_PARAMETERS = 200
MAX_VALUE_CHARACTERS = 16_384
PARAMETER_NAME = r"[^\W\d]\w{0,49}"
_KEYS = ("name", "description", "parameters", *SECTIONS)


def fault_of(value: Any) -> str | None:
    """Why this cannot be a parameter's value."""
    if value is None:
        return 'has no value: give one, or "" for empty text'
    if not all(isinstance(item, str) for item in (value if isinstance(value, list) else [value])):
        return "must be text, a number, true or false, or a list of those"
    return (
        f"is longer than {MAX_VALUE_CHARACTERS:,} characters"
        if length_of(value) > MAX_VALUE_CHARACTERS
        else None
    )


class Template:
    def __init__(self, data: Fields, place: str, problems: list[Problem]) -> None:
        self.name = data.get("name")
        self.origin = data.origin
        self.parameters: dict[str, Fill | None] = {}
        """With the function that gives its default, if it has one."""
        problems_before = len(problems)
        if not isinstance(self.name, str) or not self.name:
            problems.append(Problem("this is required, as text", f"{place}.name", data.origin))
        for key in [key for key in data if key not in _KEYS]:
            hint = nearest(key, _KEYS) or f"; its keys are {', '.join(_KEYS)}"
            message = f"a template has no such key{hint}"
            problems.append(Problem(message, f"{place}.{key}", origin_of(data, key)))
        self._declare_all(data, f"{place}.parameters", problems)
        self._stencil = Stencil(self.parameters, problems)
        self._definitions = [
            (section, field, item, self._stencil.compile(item, field, item.origin))
            for section in (SECTIONS if len(problems) == problems_before else ())
            for field, item in listed_in(data, section, problems, f"{place}.")
        ]
        self.is_sound = len(problems) == problems_before

    def _declare_all(self, data: Fields, field: str, problems: list[Problem]) -> None:
        declared = data.get("parameters")
        if declared is None:
            return
        if not isinstance(declared, Items) or len(declared) > MAX_PARAMETERS:
            message = f"must be a list of up to {MAX_PARAMETERS} names, such as [id, host, port: 502]"
            problems.append(Problem(message, field, origin_of(data, "parameters")))
            return
        for index, item in enumerate(declared):
            origin = origin_of(declared, index)
            has_default = isinstance(item, dict) and len(item) == 1
            name, default = next(iter(item.items())) if has_default else (item, "")
            if not isinstance(name, str) or not re.fullmatch(PARAMETER_NAME, name) or name == "template":
                fault = 'must be a name of letters, digits and _ other than "template", or NAME: DEFAULT'
            elif name in self.parameters:
                fault = f'"{name}" is already a parameter'
            elif not (fault := fault_of(default) or ""):
                # Compiled before it is declared, so that it can use earlier parameters only.
                fill = Stencil(self.parameters, problems).compile(default, f"{field}[{index}]", origin)
                self.parameters[str(name)] = (fill or _always(default)) if has_default else None
                continue
            problems.append(Problem(fault, f"{field}[{index}]", origin))

    def with_defaults(self, given: Values) -> Values:
        """Raises `Invalid`."""
        values = dict(given)
        for name, default in self.parameters.items():
            if default is not None and name not in values:
                values[name] = default(values)
                if fault := fault_of(values[name]):
                    raise Invalid([Problem(f"the default of {name} {fault}", origin=self.origin)])
        return values

    def label_for(self, values: Values) -> str:
        """Such as `oven id=7`."""
        shown = [name for name in self.parameters if name in self._stencil.naming and name in values]
        return " ".join([str(self.name), *(f"{name}={str(values[name])[:40]}" for name in shown[:1])])

    def size_with(self, values: Values) -> int:
        return self._stencil.size_with(values)

    def definitions(self, values: Values, instance: str) -> Iterator[tuple[str, str, Fields]]:
        """Each with its section and its place in the template. Raises `Invalid`."""
        for section, field, item, fill in self._definitions:
            made = fill(values) if fill else Fields(item)
            made.lines = made.lines if fill else item.lines
            made.origin = Origin(item.origin.file, item.origin.line, instance)
            yield section, field, made


def _always(value: Any) -> Fill:
    return lambda _: value
