"""JSON data as YAML that the loader reads back the same."""

from functools import lru_cache
from typing import Any

import yaml

from tagwright.actors.plant.hints import ACCIDENTAL_ESCAPE, CURLY_QUOTES
from tagwright.runtime.collector import collector_paused
from tagwright.runtime.model import Plain, untyped


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, _data: Any) -> bool:
        return True

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        # With no tag that could be left out, `!!str` is written, which says that an escape is meant.
        if kind is yaml.ScalarNode and ACCIDENTAL_ESCAPE.search(value):
            return None
        return super().resolve(kind, value, implicit)


@lru_cache(maxsize=256)  # Most texts are keys, and repeat.
def _style_of(text: str) -> str | None:
    if ACCIDENTAL_ESCAPE.search(text):
        return '"'
    if "\n" not in text and ("\xa0" in text or text[:1] in CURLY_QUOTES):  # or it passes for a pasting slip
        return "'"
    # Text that a plant file would read as a number keeps its quotes, which YAML alone leaves off `1e3`.
    return "|" if "\n" in text else "'" if untyped(Plain(text)) != text else None


_Dumper.add_representer(
    str, lambda _, text: yaml.ScalarNode("tag:yaml.org,2002:str", text, style=_style_of(text))
)


def as_yaml(data: Any, *, compact: bool = False) -> str:
    """If `compact`, what has nothing nested in it takes one line."""
    flow = None if compact else False
    with collector_paused():
        return yaml.dump(
            data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000, default_flow_style=flow
        )
