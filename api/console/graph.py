"""A workflow as a graph, with the path and the values of a run laid over it.

It goes by the models alone: any field that holds steps is a lane, so a new kind needs nothing here.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

from pydantic.fields import FieldInfo

from tagwright.actors.steps.step import StepSpec, WaitingStepSpec
from tagwright.actors.triggers.trigger import TriggerSpec
from tagwright.actors.workflow.spec import WorkflowSpec
from tagwright.api.console.formats import duration, value, words
from tagwright.runtime.model import Model

MAX_FACTS = 4


@dataclass
class Node:
    address: str
    spec: Any
    facts: list[str]
    lanes: list["Lane"]
    visits: int = 0
    is_current: bool = False
    error: str | None = None
    values: list[str] = field(default_factory=list)
    """What the run saw, wrote or logged here, at its last visit."""

    @property
    def is_taken(self) -> bool:
        return self.visits > 0

    @cached_property
    def lanes_taken(self) -> list[bool]:
        """A run that came through and took no step of any lane went down the empty ones."""
        taken = [lane.is_taken for lane in self.lanes]
        return (
            [not lane.nodes for lane in self.lanes]
            if self.visits and not (self.error or any(taken))
            else taken
        )


@dataclass
class Lane:
    label: str
    nodes: list[Node]

    @property
    def is_taken(self) -> bool:
        return bool(self.nodes and self.nodes[0].is_taken)


class Graph:
    def __init__(self, spec: WorkflowSpec, run: Mapping[str, Any] | None = None) -> None:
        self.has_run = run is not None
        self.differs_from_run = False
        self._steps: dict[str, Node] = {}
        self.triggers = [self._node(each, f"triggers[{at}]") for at, each in enumerate(spec.triggers)]
        self.chains: list[tuple[list[Node], Lane]] = []
        """Triggers, and the steps that they start."""
        sharing = [trigger for trigger in self.triggers if trigger.spec.steps is None]
        if sharing or spec.steps or not self.triggers:
            self.chains.append((sharing, self._lane("", spec.steps, "steps")))
        for trigger in self.triggers:
            if trigger.spec.steps is not None:
                self.chains.append(
                    ([trigger], self._lane("", trigger.spec.steps, f"{trigger.address}.steps"))
                )
        self.cleanup = self._lane("finally", spec.finally_, "finally")
        if run is not None:
            self._mark_steps(run["detail"])
            self._mark_trigger(run["trigger"], run["detail"]["input"])
            if (
                run["outcome"] == "running"
                and (steps := run["detail"]["steps"])
                and not self.differs_from_run
            ):
                self._steps[steps[-1]["step"]].is_current = True

    def _lane(self, label: str, steps: Sequence[StepSpec], address: str) -> Lane:
        nodes = [self._node(step, f"{address}[{at}]") for at, step in enumerate(steps)]
        self._steps |= {node.address: node for node in nodes}
        return Lane(label, nodes)

    def _node(self, spec: StepSpec | TriggerSpec, address: str) -> Node:
        lanes: list[Lane] = []
        for name, info in _own_fields(spec).items():
            if _holds_steps(info.annotation):
                key = info.alias or name
                lanes += self._lanes_in(key, getattr(spec, name), f"{address}.{key}")
        is_bare = isinstance(spec, TriggerSpec) and not any(lane.nodes for lane in lanes)
        return Node(address, spec, _facts(spec), [] if is_bare else lanes)

    def _lanes_in(self, label: str, content: Any, address: str) -> Iterator[Lane]:
        if isinstance(content, tuple) and all(isinstance(item, StepSpec) for item in content):
            yield self._lane(label, content, address)
        elif isinstance(content, tuple):
            for at, item in enumerate(content):
                yield from self._lanes_in(f"{at + 1}", item, f"{address}[{at}]")
        elif isinstance(content, Model):  # Such as a case: its text says when its steps are taken.
            label = next((_bare(text) for _, text in content if isinstance(text, str)), label)
            for name, item in content:
                yield from self._lanes_in(label, item, f"{address}.{name}")

    def _mark_steps(self, detail: Mapping[str, Any]) -> None:
        writers: defaultdict[str, list[Node]] = defaultdict(list)
        loggers = []
        for visit in detail["steps"]:
            node = self._steps.get(visit["step"])
            if node is None or node.spec.kind != visit["kind"]:
                self.differs_from_run = True
                continue
            node.visits += 1
            node.error = visit.get("error")
            if "result" in visit:
                node.values = [f"{getattr(node.spec, 'as_', None) or 'result'} = {value(visit['result'])}"]
            if node.spec.kind == "log" and node.error is None:
                loggers.append(node)
            elif node.spec.kind == "write":
                for path in node.spec.values or [node.spec.path]:
                    writers[path].append(node)
        # A record does not say which step logged or wrote what. Where the numbers agree, the order does.
        if len(loggers) == len(detail["logs"]):
            for node, line in zip(loggers, detail["logs"], strict=True):
                node.values = [value(line)]
        for path, nodes in writers.items():
            writes = [write for write in detail["writes"] if write["path"] == path]
            if len(writes) == len(nodes):
                last = {node.address: write for node, write in zip(nodes, writes, strict=True)}
                for address, write in last.items():
                    withheld = " (not applied)" if write["error"] else ""
                    self._steps[address].values.append(f"{path} ← {value(write['value'])}{withheld}")

    def _mark_trigger(self, kind: str, variables: Any) -> None:
        variables = variables if isinstance(variables, dict) else {}
        likely = [
            trigger
            for triggers, steps in self.chains
            for trigger in triggers
            if trigger.spec.kind == kind
            and trigger.spec.enabled
            and (steps.is_taken or not steps.nodes)
            and getattr(trigger.spec, "path", None) in (None, variables.get("path"))
        ]
        if len(likely) == 1:
            likely[0].visits = 1
            seen = variables["result"] if isinstance(variables.get("result"), dict) else variables
            likely[0].values = [f"value = {value(seen['value'])}"] if "value" in seen else []


def _own_fields(spec: Model) -> dict[str, FieldInfo]:
    common = (WaitingStepSpec if isinstance(spec, StepSpec) else TriggerSpec).model_fields
    return {name: info for name, info in type(spec).model_fields.items() if name not in common}


def _holds_steps(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        inner = (info.annotation for info in annotation.model_fields.values())
        return annotation is StepSpec or any(map(_holds_steps, inner))
    return any(map(_holds_steps, get_args(annotation)))


def summary(spec: TriggerSpec) -> str:
    """A trigger in a few words."""
    return ", ".join(_facts(spec)[:2])


def _facts(spec: Model) -> list[str]:
    """If the first is text, it is what the step or trigger is about. The others carry their names."""
    names = {name for name, info in _own_fields(spec).items() if not _holds_steps(info.annotation)}
    given = spec.model_dump(mode="json", include=names, exclude_defaults=True)
    facts = []
    if "threshold" in names:
        condition = spec.model_dump(include={"path", "operator", "threshold"})
        facts.append(" ".join(value(part) for part in condition.values()))
        given = {key: item for key, item in given.items() if key not in condition}
    elif given.keys() >= {"path", "value"}:
        given["values"] = {given.pop("path"): given.pop("value")}
    for key, item in given.items():
        if key in ("values", "variables"):
            facts += [f"{name} ← {_bare(each)}" for name, each in item.items()]
        elif key == "headers":  # Their values may be tokens.
            facts.append(f"headers {_bare(', '.join(item))}")
        elif key.lower().endswith("ms") and isinstance(item, int):
            facts.append(f"{key[:-2]} {duration(item)}".strip())
        else:
            is_subject = not facts and isinstance(item, str) and key != "as"
            facts.append(_bare(item) if is_subject else f"{words(key).lower()} {_bare(item)}")
    if len(facts) > MAX_FACTS:
        facts[MAX_FACTS - 1 :] = [f"and {len(facts) - MAX_FACTS + 1} more"]
    return facts


def _bare(given: Any) -> str:
    """One short line. A lone expression reads better without its braces."""
    text = " ".join(value(given).split())
    if text.startswith("{{") and text.endswith("}}") and text.count("{{") == 1:
        text = text[2:-2].strip()
    return text if len(text) <= 80 else f"{text[:80]}…"
