"""Definitions as the text that a person would have typed, one tag to a line."""

import json
import re
from collections.abc import Mapping
from typing import Any

# Narrower than YAML allows, so that other tools read the same as the loader does.
_NEEDS_NO_QUOTES = re.compile(r"(?:[^\W\d]|°)[\w./°-]*(?: [\w./°-]+)*")
_YAML_WORDS = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})


def written(value: Any, as_json: bool = False) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join([written_pair(key, item, as_json) for key, item in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join([written(item, as_json) for item in value]) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if not as_json and _NEEDS_NO_QUOTES.fullmatch(value) and value.lower() not in _YAML_WORDS:
        return value
    if not as_json and value.isprintable() and ('"' in value or "\\" in value):
        return "'" + value.replace("'", "''") + "'"
    return json.dumps(value, ensure_ascii=False)


def written_pair(key: str, value: Any, as_json: bool) -> str:
    return f"{written(key, as_json)}: {written(value, as_json)}"
