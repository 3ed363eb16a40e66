"""The fields that `piRead` and `piWrite` share."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Annotated

from pydantic import AfterValidator

from tagwright.actors.expressions import is_template, shown
from tagwright.actors.steps.step import Text
from tagwright.drivers.pi.spec import concrete_path
from tagwright.drivers.pi.values import ticks_of, timestamp_of
from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import checked

# Now, today or yesterday, and spans such as -8h. Other words of PI's depend on its language.
_RELATIVE = re.compile(
    r"(\*|t|y|today|yesterday)?(\s*[-+]\s*\d+(\.\d+)?\s*(ms|s|m|h|d|w|mo|y))*", re.IGNORECASE
)


def pi_time(given: str, zone: tzinfo) -> str:
    """A time as PI is sent it. PI would read one without an offset in its own zone, and not the plant's."""
    text = given.strip()
    if text and _RELATIVE.fullmatch(text):
        return text
    with suppress(ValueError, OverflowError):
        return timestamp_of(ticks_of(text))  # which keeps a seventh digit
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return timestamp_of(ticks_of(moment.replace(tzinfo=moment.tzinfo or zone).isoformat()))
    raise Refusal(f"{shown(text)} is not a time such as 2027-01-04T08:00:00Z, * or *-8h")


def _check_time(text: str) -> str:
    if not is_template(text):
        checked(pi_time, text, UTC)
    return text


def _check_path(text: str) -> str:
    return text if is_template(text) else checked(concrete_path, text)


PiPath = Annotated[Text, AfterValidator(_check_path)]
PiTime = Annotated[Text, AfterValidator(_check_time)]
