"""Where a plant file's tags are in its text."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from tagwright.runtime.messages import EMPTY


@dataclass(slots=True)
class Node:
    """A value, from its first character to its last. Comments and blank lines after it are not part of it."""

    start: int
    end: int
    is_shared: bool
    """It has an anchor or is an alias, so a change would show elsewhere too."""
    is_flow: bool = False
    pairs: Mapping[str, tuple["Node", "Node"]] = field(default_factory=lambda: EMPTY)
    items: Sequence["Node"] = ()
    path: str | None = None


def roots_of(text: str, wanted_paths: Collection[str]) -> Iterator[Node]:
    """The documents that are mappings. To save memory, a list keeps only its last item and wanted tags."""
    # JSON writes an emoji as two escapes that YAML refuses. Others of the same length move nothing.
    next_event: Any = yaml.CSafeLoader(re.sub(r"\\u[dD][89a-fA-F]", r"\\u00", text)).get_event

    def node_of(event: Any) -> Node:
        start, end, is_shared = event.start_mark.index, event.end_mark.index, event.anchor is not None
        if not isinstance(event, yaml.CollectionStartEvent):
            is_block_text = getattr(event, "style", None) in ("|", ">")
            return Node(start, start + len(text[start:end].rstrip()) if is_block_text else end, is_shared)
        pairs, path = {}, None
        items: list[Node] = []
        while type(inner := next_event()) not in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
            last = node_of(inner)
            if isinstance(event, yaml.MappingStartEvent):
                name, value = sys.intern(getattr(inner, "value", "")), next_event()
                key, last = last, node_of(value)
                pairs[name] = key, last
                path = getattr(value, "value", None) if name == "path" else path
            else:
                if items and items[-1].path not in wanted_paths:
                    items.pop()
                items.append(last)
            end = last.end
        is_flow = bool(event.flow_style)
        return Node(start, inner.end_mark.index if is_flow else end, is_shared, is_flow, pairs, items, path)

    while (event := next_event()) is not None:
        if isinstance(event, yaml.DocumentStartEvent):
            first = next_event()
            if isinstance(first, yaml.MappingStartEvent):
                yield node_of(first)
