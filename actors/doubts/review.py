"""Going through a plant's checked definitions, for warnings and for the errors in its scripts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from tagwright.actors.causes import RUNNERS
from tagwright.actors.doubts.loops import Loops
from tagwright.actors.doubts.parts import of_part, of_write
from tagwright.actors.doubts.text import lines_of
from tagwright.actors.doubts.variables import Parts, set_by_steps, unknown_in
from tagwright.actors.expressions import is_template
from tagwright.actors.plant.effects import COMPUTED, At, Effect, effects_of, located
from tagwright.actors.plant.known import MAX_SUGGESTIONS, id_from
from tagwright.actors.plant.problems import Origin, Problem, has, problem_at
from tagwright.actors.plant.templates.instances import in_instance
from tagwright.actors.steps.step import StepSpec
from tagwright.actors.suggestions import nearest
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.runtime.scripts.syntax import syntax_errors

RUNNER_SECTIONS = tuple(f"{kind}s" for kind in RUNNERS)
_LITERAL_BLOCK = re.compile(r"script *: *(&\S+ +)?\|[-+0-9]* *(#.*)?$")
_ERROR_LINE = re.compile(r"\(line (\d+)\)$")


class Review:
    """It keeps no definition's raw data, so a place is worked out at once, as a `Problem` with no message."""

    def __init__(self, specs: Mapping[str, Mapping[str, Any]]) -> None:
        self._specs = specs
        self._tags = specs["tags"]
        self._loops = Loops(self._tags)
        self._warnings: list[Problem] = []
        self._scripts: dict[str, list[tuple[Problem, bool]]] = {}
        """By source: each place, and whether that is the script's own file."""
        self._sent: list[tuple[str, Problem]] = []
        self._heard: dict[str, None] = {}
        self._called: set[str | None] = set()
        self._unless_called: list[tuple[str, Problem]] = []
        self._suggestions = 0
        self._lines_of = cache(lines_of)

    def note(self, section: str, spec: Any, data: Any, prefix: str) -> None:
        if section not in RUNNER_SECTIONS:
            return
        owner, parts = f"{section}/{spec.id}", located(spec)
        place = partial(_place, data, prefix)
        triggers = getattr(spec, "triggers", ())
        self._heard |= {each.name: None for each in triggers if each.kind == "messageReceived"}
        if section == "handlers":
            self._heard[spec.message] = None
            self._loops.add_handler(owner, spec.message)
        for at, part in parts:
            if source := part.__dict__.get("script"):
                self._scripts.setdefault(source, []).append(_script_place(part, place, at))
        if not spec.enabled:
            return  # A draft.
        watched = self._note_workflow(owner, spec, parts, place) if section == "workflows" else None
        if section == "alarms":
            self._warnings += self._unknown_variables(["alarm"], parts, set_by_steps(parts), place)
        for at, part in parts:
            self._warnings += (place((*at, *key), text) for text, key in of_part(part, self._tags))
            for effect in effects_of(part, at):
                self._note_effect(owner, effect, self._effect_place(part, effect, place), watched)

    def note_refused(self, section: str, data: Any, prefix: str) -> None:
        """A definition with errors has no model, and those of its scripts are to be reported with them."""
        found: list[tuple[At, Any]] = [((), data)] if section in RUNNER_SECTIONS else []
        for at, node in found:
            if isinstance(node, dict):
                is_script = node.get("kind") == "script" or (section, at) == ("handlers", ())
                if is_script and isinstance(source := node.get("script"), str):
                    place = _place(data, prefix, (*at, "script"))
                    self._scripts.setdefault(str(source), []).append((place, False))
                found += [((*at, key), node[key]) for key in node]
            elif isinstance(node, list):
                found += [((*at, index), item) for index, item in enumerate(node)]

    def _note_workflow(self, owner: str, spec: WorkflowSpec, parts: Parts, place: Any) -> str | None:
        """Gives the tag that `value` comes from, if that is certain."""
        self._loops.add_workflow(owner, spec)
        if not any(trigger.enabled for trigger in spec.triggers):
            self._warnings.append(place(("triggers",), "all its triggers are disabled, so it never runs"))
        elif all(trigger.kind == "calledByWorkflow" for trigger in spec.triggers):
            self._unless_called.append((spec.id, place(("triggers",), "nothing in the plant files calls it")))
        if not any(isinstance(part, StepSpec) for _, part in parts):
            self._warnings.append(place(("steps",), "it has no steps, so its runs do nothing"))
        for index, trigger in enumerate(spec.triggers):
            for name in trigger.__dict__.get("of", ()):
                runners = [self._specs[section] for section in RUNNER_SECTIONS]
                if not any(name in of or id_from(name) in of for of in runners):
                    guess = self._nearest(name, (key for of in runners for key in of))
                    text = f'the plant files have no workflow or job "{name}"{guess}'
                    self._warnings.append(place(("triggers", index, "of"), text))
        assigned = set_by_steps(parts)
        unknown = self._unknown_variables([trigger.kind for trigger in spec.triggers], parts, assigned, place)
        self._unless_called += ((spec.id, each) for each in unknown)  # A caller may give it as a parameter.
        paths = {trigger.__dict__.get("path") for trigger in spec.triggers}
        return paths.pop() if len(paths) == 1 and "value" not in assigned else None

    def _unknown_variables(
        self, kinds: list[str], parts: Parts, assigned: set[str], place: Any
    ) -> Iterator[Problem]:
        for name, given, at in unknown_in(kinds, parts, assigned):
            yield place(
                at, f'no trigger or step gives the variable "{name}"{self._nearest(name, sorted(given))}'
            )

    def _note_effect(self, owner: str, effect: Effect, place: Problem, watched: str | None) -> None:
        verb, name, doubt = effect.verb, effect.name, None
        if verb == "call":
            workflows = self._specs["workflows"]
            if name is not None and name not in workflows:
                if id_from(name) not in workflows:
                    doubt = f'the plant files have no workflow "{name}"{self._nearest(name, workflows)}'
                name = id_from(name)
            self._called.add(name)
        if name is None:
            return
        if verb == "send":
            self._sent.append((name, place))
        elif verb != "call" and name not in self._tags:
            doubt = f'the plant files have no tag "{name}"{self._nearest(name, self._tags)}'
        elif owner.startswith("jobs/") and effect.value is not COMPUTED and is_template(effect.value):
            doubt = "a job writes its value as it is typed: for an expression, use a script or a workflow"
        elif verb == "write" and (tag := self._tags[name]) is not None:
            doubt = of_write(tag, effect.value, self._tags, watched)
        if doubt is not None:
            self._warnings.append(place._replace(message=doubt))
        elif verb != "read":
            self._loops.add_effect(owner, effect, name, place)

    def _effect_place(self, part: Any, effect: Effect, place: Any) -> Problem:
        if effect.script_line is None:
            found: Problem = place(effect.at)
            return found
        return self._at_line(*_script_place(part, place, effect.at[:-1]), effect.script_line)

    def _at_line(self, place: Problem, is_own_file: bool, line: int) -> Problem:
        """Only in a file of its own or in a `|` block does a script have a line for each of its own."""
        if (origin := place.origin) is None:
            return place
        if not is_own_file:
            text = self._lines_of(origin.file)[origin.line - 1 : origin.line]
            line = origin.line + (line if text and _LITERAL_BLOCK.search(text[0]) else 0)
        return place._replace(origin=origin._replace(line=line))

    def _nearest(self, name: str, known: Iterable[str]) -> str:
        self._suggestions += 1
        return nearest(name, known) if self._suggestions <= MAX_SUGGESTIONS else ""

    def errors(self) -> Iterator[Problem]:
        for source, error in syntax_errors(self._scripts).items():
            found = _ERROR_LINE.search(error)
            message = _ERROR_LINE.sub(r"(line \1 of the script)", error)
            for place, is_own_file in self._scripts[source]:
                yield self._at_line(place, is_own_file, int(found[1]) if found else 1)._replace(
                    message=message
                )

    def warnings(self) -> Iterator[Problem]:
        yield from self._warnings
        for name, place in self._sent:
            if name not in self._heard:
                guess = self._nearest(name, self._heard)
                yield place._replace(message=f'nothing in the plant files listens for "{name}"{guess}')
        if None not in self._called:
            yield from (warning for key, warning in self._unless_called if key not in self._called)
        yield from self._loops.found()


def _place(data: Any, prefix: str, at: At, message: str = "") -> Problem:
    """As deep as the data has it: a default is not typed anywhere."""
    trail, node = [], data
    for step in at:
        key = step if isinstance(step, int) or has(node, step) else to_camel(step.rstrip("_"))
        if not has(node, key):
            break
        trail.append((node, key))
        node = node[key]
    place = problem_at(trail, data, prefix, message)
    return in_instance([place], data.origin.instance)[0] if data.origin.instance else place


def _script_place(part: Any, place: Any, at: At) -> tuple[Problem, bool]:
    found: Problem = place((*at, "script" if part.file is None else "file"))
    if part.file is None or found.origin is None:
        return found, False
    file = Path(found.origin.file).parent / part.file.replace("\\", "/")
    return Problem("", origin=Origin(str(file), 1)), True
