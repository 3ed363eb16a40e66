"""JSON data as YAML that the loader reads back the same."""

from typing import Any

import yaml

from tagwright.runtime.model import Plain, untyped


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, _data: Any) -> bool:
        return True


def _text(dumper: Any, text: str) -> Any:
    # Text that a plant file would read as a number keeps its quotes, which YAML alone leaves off `1e3`.
    style = "|" if "\n" in text else "'" if untyped(Plain(text)) != text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def as_yaml(data: Any, *, compact: bool = False) -> str:
    """If `compact`, what has nothing nested in it takes one line."""
    flow = None if compact else False
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000, default_flow_style=flow
    )
