"""Adding and changing tags in a plant file's text. Every other character stays as it is."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tagwright.actors.plant.tag_list.layout import Node, roots_of
from tagwright.actors.plant.tag_list.writing import written, written_pair
from tagwright.runtime.errors import Refusal

MAX_INDENT = 80  # JSON may be one long line

_REST_OF_LINE = re.compile(r"[^\r\n]*")


class Edited(NamedTuple):
    text: str
    anchors: list[tuple[int, int]]
    """For each stretch that was kept, in order: its first line now, and before."""

    def line_before(self, line: int) -> int:
        now, before = self.anchors[bisect_right(self.anchors, line, key=lambda anchor: anchor[0]) - 1]
        return before + line - now


def edited(
    text: str, as_json: bool, new: Sequence[Mapping[str, Any]], changes: Mapping[str, Mapping[str, Any]]
) -> Edited:
    """`changes` has new values by path and key, with None for a key that is to go."""
    if as_json and not text.strip():
        text = "{}\n"
    editor = _Editor(text, as_json)
    roots = list(roots_of(text, changes))
    with_tags = [root for root in roots if "tags" in root.pairs]
    tags = {tag.path: tag for root in with_tags for tag in root.pairs["tags"][1].items}
    for path, values in changes.items():
        if path not in tags:
            raise Refusal(f'the tag "{path}" has an alias or escapes in its path: change it by hand')
        editor.change(tags[path], values)
    if new:
        editor.add(with_tags[-1] if with_tags else roots[0] if roots else None, new)
    return editor.result()


class _Editor:
    def __init__(self, text: str, as_json: bool) -> None:
        self._text = text
        self._as_json = as_json
        self._edits: list[tuple[int, int, str]] = []

    def result(self) -> Edited:
        text = self._text
        newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
        pieces: list[str] = []
        anchors, done = [(1, 1)], 0
        for start, end, replacement in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += text[done:start], replacement.replace("\n", newline)
            now, before = anchors[-1]
            now += text.count(newline, done, start) + replacement.count("\n")
            anchors.append((now, before + text.count(newline, done, end)))
            done = end
        return Edited("".join(pieces) + text[done:], anchors)

    def _insert(self, at: int, text: str) -> None:
        self._edits.append((at, at, text))

    def _line_start(self, at: int) -> int:
        """Or a place that is too far back to count as indentation."""
        far = max(0, at - MAX_INDENT - 1)
        return max(far, self._text.rfind("\n", far, at) + 1, self._text.rfind("\r", far, at) + 1)

    def _line_end(self, at: int) -> int:
        return at + len(_REST_OF_LINE.match(self._text, at)[0])  # type: ignore[index]

    def _indent(self, at: int) -> str:
        """What brings a new line to the column of this place."""
        before = self._text[self._line_start(at) : at]
        return re.sub(r"[^\t]", " ", before) if len(before) <= MAX_INDENT else "  "

    def _comma_before(self, sibling: Node) -> str:
        """Inside brackets: on a line of its own, if the one before has one."""
        before = self._text[self._line_start(sibling.start) : sibling.start]
        return ", " if before.strip() else f",\n{before}"

    def add(self, root: Node | None, tags: Sequence[Mapping[str, Any]]) -> None:
        lines = [written(tag, self._as_json) for tag in tags]
        if root is None:
            gap = "\n" if self._text.rpartition("\n")[2] else ""
            self._insert(len(self._text), f"{gap}tags:{_block(lines, '  - ')}\n")
        elif "tags" not in root.pairs:
            self._add_section(root, lines)
        elif (section := root.pairs["tags"][1]).is_shared:
            raise Refusal("its list of tags has an anchor or is an alias, so more than the tags would change")
        elif not section.items:
            self._fill_section(root, lines)
        elif section.is_flow:
            last = section.items[-1]
            self._insert(last.end, _block(lines, self._indent(last.start), ",\n"))
        else:
            indent = self._indent(self._text.index("-", section.start))
            self._insert(self._line_end(section.end), _block(lines, f"{indent}- "))

    def _add_section(self, root: Node, lines: list[str]) -> None:
        if not root.pairs:
            section = written("tags", self._as_json)
            self._insert(root.end - 1, f"\n  {section}: {_bracketed(lines, '  ')}\n")
            return
        key, value = root.pairs.get("devices") or list(root.pairs.values())[-1]
        indent = self._indent(key.start)
        if root.is_flow:
            section = written("tags", self._as_json)
            self._insert(value.end, f",\n{indent}{section}: {_bracketed(lines, indent)}")
        else:
            self._insert(self._line_end(value.end), f"\n\n{indent}tags:{_block(lines, f'{indent}  - ')}")

    def _fill_section(self, root: Node, lines: list[str]) -> None:
        key, section = root.pairs["tags"]
        indent = self._indent(key.start)
        if section.is_flow and (root.is_flow or "#" in self._text[section.start : section.end]):
            self._insert(section.start + 1, _bracketed(lines, indent)[1:-1])
        elif root.is_flow:
            self._edits.append((key.end, section.end, f": {_bracketed(lines, indent)}"))
        else:
            self._edits.append((key.end, section.end, ":"))
            self._insert(self._line_end(section.end), _block(lines, f"{indent}  - "))

    def change(self, tag: Node, values: Mapping[str, Any]) -> None:
        touched = [tag.pairs[name][1] for name in values if name in tag.pairs]
        if "<<" in tag.pairs or any(node.is_shared for node in (tag, *touched)):
            raise Refusal(f'the tag "{tag.path}" shares values through an anchor: change it by hand')
        names, pairs = list(tag.pairs), list(tag.pairs.values())
        for at, (name, (key, value)) in enumerate(tag.pairs.items()):
            if values.get(name) is not None:
                self._edits.append((key.end, value.end, f": {written(values[name], self._as_json)}"))
            elif name not in values:
                continue
            elif at < names.index("path"):
                self._edits.append((key.start, pairs[at + 1][0].start, ""))
            elif tag.is_flow:
                self._edits.append((pairs[at - 1][1].end, value.end, ""))
            else:
                line_above_ends = self._line_start(key.start) - 1
                line_above_ends -= self._text.startswith("\r\n", line_above_ends - 1)
                self._edits.append((line_above_ends, self._line_end(value.end), ""))
        added = [
            written_pair(name, value, self._as_json)
            for name, value in values.items()
            if value is not None and name not in tag.pairs
        ]
        last_key, last_value = pairs[-1]
        if tag.is_flow:
            self._insert(last_value.end, _block(added, "", self._comma_before(last_key)))
        else:
            self._insert(self._line_end(last_value.end), _block(added, self._indent(last_key.start)))


def _block(lines: list[str], prefix: str, separator: str = "\n") -> str:
    return "".join([f"{separator}{prefix}{line}" for line in lines])


def _bracketed(lines: list[str], indent: str) -> str:
    return "[" + _block(lines, f"{indent}  ", ",\n")[1:] + f"\n{indent}]"
