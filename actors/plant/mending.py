"""Taking what can only mean one thing: `kind: MQTT`, and an optional key with no value."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tagwright.actors.plant.problems import all_models, trail_of
from tagwright.runtime.messages import FrozenMap

T = TypeVar("T")


def validated(validate: Callable[[Any], T], data: Any) -> T:
    """It changes `data` only after a refusal, so that a file that is right pays nothing."""
    while True:
        try:
            return validate(data)
        except ValidationError as error:
            keys = cache(_keys)  # Not for longer, since kinds are imported when first needed.
            if not sum(_mend(detail, data, keys) for detail in error.errors(include_url=False)):
                raise


def _mend(detail: ErrorDetails, data: Any, keys: Callable[[], frozenset[str]]) -> bool:
    kind, context = detail["type"], detail.get("ctx", {})
    is_empty = detail["input"] is None and (kind.endswith("_type") or kind == "literal_error")
    if not (is_empty or kind in ("literal_error", "union_tag_invalid")) or not (
        trail := trail_of(detail, data)
    ):
        return False
    holder, key = trail[-1]
    if not isinstance(holder, dict) or isinstance(holder, FrozenMap) or key not in holder:
        return False
    if holder[key] is None and key in keys():
        del holder[key]  # If it is required, that is the next error.
        return True
    choices = re.findall(r"'([^']*)'", context.get("expected_tags") or context.get("expected", ""))
    meant = [choice for choice in choices if choice.lower() == str(holder[key]).lower()]
    if len(meant) != 1 or meant[0] == holder[key]:
        return False
    holder[key] = meant[0]
    return True


def _keys() -> frozenset[str]:
    """So that a key of the user's own, such as a header's name, is never dropped."""
    return frozenset(
        field.alias or name for model in all_models() for name, field in model.model_fields.items()
    )
