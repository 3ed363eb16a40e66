"""The `templates` and `instances` of all a plant's files, as the definitions that they stand for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tagwright.actors.plant.document import CHARACTERS_PER_NODE, listed_in
from tagwright.actors.plant.problems import Fields, Invalid, Origin, Problem, origin_of
from tagwright.actors.plant.templates.placeholders import Values
from tagwright.actors.plant.templates.template import Template, fault_of
from tagwright.actors.suggestions import nearest

KEYS = ("templates", "instances")
MAX_INSTANCES = 20_000
MAX_VALUES = 2_000_000
NAMED_INSTANCES = 3

_NO_RANGE = "a mapping here must be a range, which is two whole numbers such as {from: 1, to: 40}"
_PARTICULARS = re.compile(r'\(did you mean .*?\)|"[^"]*"|[0-9]+')


class Expansion:
    def __init__(self, documents: list[Fields], problems: list[Problem]) -> None:
        self.definitions: dict[str, list[tuple[str, Fields]]] = defaultdict(list)
        """By section, each with its place in its template."""
        self._problems = problems
        self._templates: dict[str, Template] = {}
        self._instances: dict[tuple[str, ...], tuple[Template, Values, str]] = {}
        self._count = self._size = 0
        problems_before = len(problems)
        for document in documents:
            for place, data in listed_in(document, "templates", problems):
                self._add_template(Template(data, place, problems), place)
        for document in documents:
            for place, data in listed_in(document, "instances", problems):
                self._add_instances(data, place)
        for template, values, instance in self._instances.values():
            try:
                for section, field, made in template.definitions(values, instance):
                    self.definitions[section].append((field, made))
            except Invalid as error:
                problems += in_instance(error.problems, instance)
        self._instances.clear()
        self.is_complete = len(problems) == problems_before

    def _note(self, message: str, field: str, origin: Origin | None) -> None:
        self._problems.append(Problem(message, field, origin))

    def _add_template(self, template: Template, place: str) -> None:
        if isinstance(name := template.name, str):
            first = self._templates.setdefault(name, template)
            if first is not template:
                self._note(
                    f'the template "{name}" is already defined at {first.origin}', place, template.origin
                )

    def _add_instances(self, data: Fields, place: str) -> None:
        name = data.get("template")
        if not isinstance(name, str):
            return self._note("this is required, as text", f"{place}.template", data.origin)
        if (template := self._templates.get(name)) is None:
            message = f'there is no template "{name}"{nearest(name, self._templates)}'
            return self._note(message, f"{place}.template", origin_of(data, "template"))
        if template.is_sound:
            for given in self._sets_of_values(template, data, place):
                self._add_instance(template, given, place, data.origin)

    def _sets_of_values(self, template: Template, data: Fields, place: str) -> Iterator[Values]:
        """One, or one for each number of a range."""
        given = {key: value for key, value in data.items() if key != "template"}
        ranged = next((key for key, value in given.items() if isinstance(value, dict)), None)
        numbers = _numbers(given[ranged]) if ranged else range(1)
        faults = {key: fault_of(value) for key, value in given.items()}
        if ranged:
            faults[ranged] = None if numbers else _NO_RANGE
        missing = [name for name, default in template.parameters.items() if not default and name not in given]
        for key in [key for key in given if key not in template.parameters]:
            hint = nearest(key, template.parameters) or f"; it has {', '.join(template.parameters) or 'none'}"
            faults[key] = f'the template "{template.name}" has no such parameter{hint}'
            missing = [name for name in missing if f'"{name}"?' not in hint]
        for key, fault in faults.items():
            if fault:
                self._note(fault, f"{place}.{key}", origin_of(data, key))
        if missing:
            message = f'the template "{template.name}" at {template.origin} needs {", ".join(missing)}'
            self._note(message, place, data.origin)
        if missing or any(faults.values()):
            return
        self._count += len(numbers)
        if self._count > MAX_INSTANCES:
            raise Invalid([Problem(f"a plant may have {MAX_INSTANCES:,} instances", place, data.origin)])
        for number in numbers:
            yield given | {ranged: _like(given[ranged]["from"], number)} if ranged else given

    def _add_instance(self, template: Template, given: Values, place: str, origin: Origin) -> None:
        instance = f"{template.label_for(given)} at {origin}"
        try:
            values = template.with_defaults(given)
        except Invalid as error:
            self._problems += in_instance(error.problems, instance)
            return
        identity = (str(template.name), *(str(values[name]) for name in template.parameters))
        self._size += template.size_with(values) + sum(map(len, identity)) // CHARACTERS_PER_NODE
        if self._size > MAX_VALUES:
            raise Invalid([Problem(f"the instances make more than {MAX_VALUES:,} values", place, origin)])
        if identity in self._instances:
            self._note(f"this repeats the instance {self._instances[identity][2]}", place, origin)
        else:
            self._instances[identity] = template, values, instance


def _numbers(ends: dict[str, Any]) -> range:
    """Empty if this is no range."""
    if ends.keys() == {"from", "to"} and all(re.fullmatch("[0-9]{1,9}", str(end)) for end in ends.values()):
        return range(int(ends["from"]), int(ends["to"]) + 1)
    return range(0)


def _like(first: str, number: int) -> str:
    """With the leading zeros and the quotes of a range's first number."""
    return type(first)(str(number).zfill(len(first)))


def in_instance(problems: list[Problem], instance: str) -> list[Problem]:
    return [
        each._replace(origin=each.origin and each.origin._replace(instance=instance)) for each in problems
    ]


def folded(problems: list[Problem]) -> list[Problem]:
    """What is wrong in the same way at the same place of a template is said once, with its instances."""
    result = []
    alike: dict[tuple[Origin, str, str], tuple[str, dict[str, None]]] = {}
    for problem in problems:
        message, field, origin = problem
        if origin is None or not origin.instance:
            result.append(problem)
        else:
            key = origin._replace(instance=""), field, _PARTICULARS.sub("", message).strip()
            alike.setdefault(key, (message, {}))[1][origin.instance] = None
    for (origin, field, _), (message, instances) in alike.items():
        first, *others = instances
        where = f"in the instance {first}"
        if others:
            where += "; likewise in " + (
                " and ".join(others) if len(instances) <= NAMED_INSTANCES else f"{len(others):,} more"
            )
        result.append(Problem(f"{message} ({where})", field, origin))
    return result
