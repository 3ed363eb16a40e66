"""Workflows and handlers that can start themselves again through writes, messages and calls."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tagwright.actors.causes import MAX_DEPTH
from tagwright.actors.condition import as_number
from tagwright.actors.expressions import is_template
from tagwright.actors.messaging import MAX_HOPS
from tagwright.actors.plant.effects import COMPUTED, Effect
from tagwright.actors.plant.problems import Problem
from tagwright.actors.tag_spec import TagSpec

# Each value is compared with each trigger of its tag, so further ones count as computed.
MAX_VALUES_PER_TAG = 16
MAX_NAMED = 12

Node = tuple[str, str, Any]
"""`("run", owner, part)`, `("write", path, number)`, `("send", name, None)` or `("call", id, None)`."""


class Loops:
    def __init__(self, tags: Mapping[str, TagSpec | None]) -> None:
        self._tags = tags
        self._leads_to: defaultdict[Node, dict[Node, Problem | None]] = defaultdict(dict)
        self._watchers: defaultdict[str, list[tuple[Any, Node]]] = defaultdict(list)
        self._written: defaultdict[str, set[Any]] = defaultdict(set)

    def add_workflow(self, owner: str, spec: Any) -> None:
        for index, trigger in enumerate(spec.triggers):
            if trigger.enabled:
                node = ("run", owner, index)
                self._leads_to["call", spec.id, None][node] = None
                self._leads_to[node]["run", owner, "finally_"] = None
                if trigger.steps is None:
                    self._leads_to[node]["run", owner, "steps"] = None
                if trigger.kind in ("tagValue", "tagChange", "tagEdge"):
                    self._watchers[trigger.path].append((trigger, node))
                elif trigger.kind == "messageReceived":
                    self._leads_to["send", trigger.name, None][node] = None

    def add_handler(self, owner: str, message: str) -> None:
        self._leads_to["send", message, None]["run", owner, "script"] = None

    def add_effect(self, owner: str, effect: Effect, name: str, place: Problem) -> None:
        number: Any = None
        if effect.verb == "write":
            number = (
                COMPUTED if effect.value is COMPUTED or is_template(effect.value) else as_number(effect.value)
            )
            if number not in self._written[name] and len(self._written[name]) >= MAX_VALUES_PER_TAG:
                number = COMPUTED
            self._written[name].add(number)
        part = effect.at[1] if effect.at[0] == "triggers" else effect.at[0]
        self._leads_to["run", owner, part].setdefault((effect.verb, name, number), place)

    def _connect_writes(self) -> None:
        for path in self._written.keys() & self._watchers.keys():
            numbers, tag = self._written[path], self._tags.get(path)
            for number in numbers:
                # A device tag that is given the same value again does not update, nor does an edge re-arm.
                repeats = number is COMPUTED or len(numbers) > 1 or (tag is not None and tag.device is None)
                for trigger, node in self._watchers[path] if repeats else ():
                    if _fires(trigger, number, numbers):
                        self._leads_to["write", path, number][node] = None

    def found(self) -> Iterator[Problem]:
        """One search in depth. A loop that shares a step with one that is reported is left for next time."""
        self._connect_writes()
        leads_to, done = self._leads_to, set[Node]()
        for start in [node for node in leads_to if node[0] == "run"]:
            path, depths, ahead = [start], {start: 0}, [iter(leads_to[start])]
            reported = -1  # The deepest node on the path that is in a reported loop.
            while path and start not in done:
                node = next(ahead[-1], None)
                if node is None:
                    done.add(path[-1])
                    del depths[path.pop()], ahead[-1]
                    reported = min(reported, len(path) - 1)
                elif node in depths:
                    if depths[node] > reported:
                        reported = len(path) - 1
                        yield self._described(path[depths[node] :])
                elif node not in done and node in leads_to:
                    depths[node] = len(path)
                    path.append(node)
                    ahead.append(iter(leads_to[node]))

    def _described(self, loop: list[Node]) -> Problem:
        steps = zip(loop, [*loop[1:], loop[0]], strict=True)
        first, place = next((at, place) for at, (a, b) in enumerate(steps) if (place := self._leads_to[a][b]))
        names: list[str] = []
        for verb, name, _ in (*loop[first:], *loop[: first + 1]):
            word = f'"{name}"' if verb == "send" else name.partition("/")[2] if verb == "run" else name
            if verb == "call":
                names.append("a call")
            elif names[-1:] != [word]:
                names.append(word)
        if len(names) > MAX_NAMED:
            names[MAX_NAMED - 2 : -1] = ["..."]
        verbs = {verb for verb, _, _ in loop}
        end = f"{MAX_HOPS} messages" if "send" in verbs else f"{MAX_DEPTH} runs"
        outcome = "the call fails" if verbs == {"run", "call"} else f"it fails after {end}"
        return place._replace(
            message=f"this can loop: {' -> '.join(names)}. Unless a condition ends it, {outcome}"
        )


def _fires(trigger: Any, number: Any, written: set[Any]) -> bool:
    if trigger.kind == "tagEdge":
        rearms = any(other is COMPUTED or (other is not None and trigger.is_back(other)) for other in written)
        return rearms and number is not COMPUTED and trigger.holds_for(number)
    return bool(trigger.kind == "tagChange" or number is COMPUTED or trigger.holds_for(number))
