"""YAML and JSON files as plain data that remembers its lines.

libyaml only parses. Scalars stay as they were typed, so that the schema decides their types and not YAML.
"""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tagwright.actors.plant import hints
from tagwright.actors.plant.hints import MAX_DEPTH
from tagwright.actors.plant.problems import Fields, Invalid, Items, Origin, Problem, origin_of
from tagwright.runtime.model import Plain

MAX_FILE_BYTES = 64 << 20
MAX_ALIASED_NODES = 2_000_000
CHARACTERS_PER_NODE = 32
UNQUOTED_EXPRESSION = "{{ none }}"
"""Stands in for one, so that the rest of its definition can be checked."""

_NULLS = ("", "~", "null", "Null", "NULL")
_SURROGATE_PAIR = re.compile(rb"\\\\|(\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))")


def read_bounded(file: Path, max_bytes: int) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise Invalid([Problem(f"{file} cannot be read: {error.strerror}")]) from None
    if len(content) > max_bytes:
        raise Invalid([Problem(f"{file} is larger than {max_bytes >> 20} MiB: split it into several files")])
    return content


def read_documents(file: Path, problems: list[Problem]) -> list[Any]:
    """Raises `Invalid` if the file cannot be parsed, and adds lesser problems to the list."""
    content = read_bounded(file, MAX_FILE_BYTES)
    if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        with contextlib.suppress(UnicodeDecodeError):  # The parser then says where.
            content = content.decode("utf-16").encode()
    if file.suffix.lower() == ".json":
        if (comment := hints.comment_in_json(str(file), content)) is not None:
            raise Invalid([comment])
        content = _SURROGATE_PAIR.sub(_as_one_character, content)
    try:
        return list(_Reader(file, content, problems).documents())
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        message = "this line has a byte that is not text in UTF-8: save the file with the encoding UTF-8"
        if "control" in error.reason and error.character:
            message = f"this line has the invisible character U+{error.character:04X}: delete it"
        elif "control" in error.reason:
            message = "this line has zero bytes: the file is damaged, or needs saving with the encoding UTF-8"
        raise Invalid([Problem(message, origin=Origin(str(file), line))]) from None
    except UnicodeDecodeError:  # libyaml has checked all the text but the %-escapes in YAML's own tags
        line = content.count(b"\n", 0, max(0, content.find(b"!"))) + 1
        raise Invalid([Problem(hints.TAG, origin=Origin(str(file), line))]) from None
    except yaml.MarkedYAMLError as error:
        raise Invalid([hints.syntax_problem(str(file), content, error)]) from None


def listed_in(
    holder: Fields, name: str, problems: list[Problem], prefix: str = ""
) -> Iterator[tuple[str, Fields]]:
    """The mappings in one of its lists, each with its place, such as `tags[3]`."""
    items = holder.get(name)
    if items is not None and not isinstance(items, Items):
        message = 'must be a list, with "- " before each item'
        problems.append(Problem(message, prefix + name, origin_of(holder, name)))
        return
    for index, item in enumerate(items or ()):
        if isinstance(item, Fields):
            yield f"{prefix}{name}[{index}]", item
        elif item is not None:
            message = "must be a mapping of names to values"
            problems.append(Problem(message, f"{prefix}{name}[{index}]", origin_of(items, index)))


def _as_one_character(escape: re.Match[bytes]) -> bytes:
    # JSON writes an emoji as two escapes, which is the one thing in it that YAML refuses.
    return str(json.loads(b'"' + escape[1] + b'"')).encode() if escape[1] else escape[0]


class _Reader:
    def __init__(self, file: Path, content: bytes, problems: list[Problem]) -> None:
        self._file = str(file)
        self._is_json = file.suffix.lower() == ".json"
        self._next: Any = yaml.CSafeLoader(content).get_event
        self._problems = problems
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """The value, its nodes and its height."""
        self._nodes = self._aliased_nodes = self._deepest = 0

    def documents(self) -> Iterator[Any]:
        while (event := self._next()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(self._next(), 0)

    def _problem(self, event: Any, message: str) -> Problem:
        return Problem(message, origin=Origin(self._file, event.start_mark.line + 1))

    def _value(self, event: Any, depth: int) -> Any:
        kind, nodes_before = type(event), self._nodes
        self._nodes += 1
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        deepest_outside, self._deepest = self._deepest, depth
        if event.tag is not None and event.tag != "tag:yaml.org,2002:str":
            self._problems.append(self._problem(event, hints.TAG))
        if kind is yaml.ScalarEvent:
            value = self._scalar(event)
            self._nodes += len(event.value) // CHARACTERS_PER_NODE
        else:
            self._reach(event, depth + 1)
            value = self._fields(depth + 1) if kind is yaml.MappingStartEvent else self._items(depth + 1)
            if value is None:
                self._problems.append(self._problem(event, hints.BRACES))
                value = UNQUOTED_EXPRESSION
            else:
                value.origin = Origin(self._file, event.start_mark.line + 1)
        if event.anchor is not None:
            self._anchors[event.anchor] = value, self._nodes - nodes_before, self._deepest - depth
        if deepest_outside > self._deepest:
            self._deepest = deepest_outside
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Invalid([self._problem(event, hints.TOO_DEEP)])
        self._deepest = max(self._deepest, depth)

    def _scalar(self, event: Any) -> Any:
        if not event.style and event.tag is None:
            if event.value[:1] in hints.CURLY_QUOTES and event.value[-1:] in hints.CURLY_QUOTES:
                message = "these are a word processor's quotes, which would be part of the text: type \" or '"
                self._problems.append(self._problem(event, message))
            self._check_spaces(event)
            return None if event.value in _NULLS else Plain(event.value)
        if (
            event.style == '"'
            and not (self._is_json or event.tag)
            and hints.ACCIDENTAL_ESCAPE.search(event.value)
        ):
            self._problems.append(self._problem(event, hints.BACKSLASH))
        return event.value

    def _check_spaces(self, event: Any) -> None:
        if "\xa0" in event.value and not event.style and hints.MISPLACED_NO_BREAK.search(event.value):
            raise Invalid([self._problem(event, hints.NO_BREAK)])

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise Invalid([self._problem(event, f"there is no anchor &{event.anchor} above this line")])
        value, nodes, height = self._anchors[event.anchor]
        self._reach(event, depth + height)
        self._nodes += nodes
        self._aliased_nodes += nodes
        if self._aliased_nodes > MAX_ALIASED_NODES:
            raise Invalid([self._problem(event, f"aliases repeat more than {MAX_ALIASED_NODES:,} values")])
        return value

    def _items(self, depth: int) -> Items:
        items = Items()
        items.lines = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth))
        return items

    def _fields(self, depth: int) -> Fields | None:
        """None if a key is itself a mapping, which is how YAML reads `{{ value }}` without quotes."""
        fields, plain_keys = Fields(), True
        merged: list[Any] = []
        lines: dict[str, int] = {}
        fields.lines = lines
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + 1
            if type(event) is not yaml.ScalarEvent:
                self._value(event, depth)
                self._value(self._next(), depth)
                plain_keys = False
                continue
            self._check_spaces(event)
            key, value = event.value, self._value(self._next(), depth)
            self._nodes += len(key) // CHARACTERS_PER_NODE
            if key == "<<" and not event.style:
                others = value if isinstance(value, Items) else [value]
                merged += [other for other in others if isinstance(other, Fields)]
                if not all(isinstance(other, Fields) for other in others):
                    self._problems.append(self._problem(event, "<< takes mappings, such as *defaults"))
            elif key in fields:
                self._problems.append(self._problem(event, f'"{key}" is already given on line {lines[key]}'))
            else:
                fields[key], lines[key] = value, line
        for other in merged:
            for key in other:
                if key not in fields:
                    fields[key], lines[key] = other[key], other.lines[key]
        return fields if plain_keys else None
