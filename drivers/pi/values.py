"""PI's values and times, as runs see them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from tagwright.drivers.pi.errors import Trouble
from tagwright.drivers.point import Quality
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import FrozenMap, freeze

# PI counts in 100 ns, which neither a float nor a datetime can hold.
TICKS_PER_S = 10_000_000

# Its time in ticks since 1970, and its fields: what `$trigger.result` holds.
Value = tuple[int, Mapping[str, Any]]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[-+]\d\d:\d\d)", re.ASCII)


def ticks_of(timestamp: str) -> int:
    """Raises `ValueError` unless it is RFC 3339."""
    if (parts := _TIME.fullmatch(timestamp)) is None:
        raise ValueError(f"{timestamp[:40]} is not a time")
    try:
        seconds = (datetime.fromisoformat(parts[1] + parts[3]).astimezone(UTC) - _EPOCH) // _SECOND
    except OverflowError:
        raise ValueError(f"{timestamp[:40]} is outside the years 1 to 9999") from None
    return seconds * TICKS_PER_S + int((parts[2] or "")[:7].ljust(7, "0"))


def ticks_at(moment_s: float) -> int:
    return round(moment_s * 1e6) * (TICKS_PER_S // 1_000_000)


def timestamp_of(ticks: int) -> str:
    seconds, fraction = divmod(ticks, TICKS_PER_S)
    whole = (_EPOCH + timedelta(seconds=seconds)).isoformat()[:19]
    return f"{whole}.{fraction:07}".rstrip("0").removesuffix(".") + "Z"


def decode(envelope: Any) -> Value:
    """One value of a reply. One that is no event, but was read, counts as added."""
    try:
        timestamp = envelope["Timestamp"]
        ticks = ticks_of(timestamp)
    except (TypeError, KeyError, ValueError):
        raise Trouble("PI sent a value without a time that can be read", 200) from None
    value, usable = _content(envelope.get("Value"))
    action = text_of(envelope.get("Action") or "Add")
    return ticks, FrozenMap(
        timestamp=timestamp if timestamp[-1] == "Z" else timestamp_of(ticks),
        value=value,
        unitsAbbreviation=text_of(envelope.get("UnitsAbbreviation") or ""),
        good=usable and envelope.get("Good", True) is True and not envelope.get("Errors"),
        questionable=envelope.get("Questionable") is True,
        substituted=envelope.get("Substituted") is True,
        annotated=envelope.get("Annotated") is True,
        action="Remove" if action == "Delete" else action,
    )


def text_of(raw: Any) -> str:
    """JSON can spell half a character, which could be neither stored nor sent."""
    return str(raw).encode(errors="replace").decode()


def _content(raw: Any) -> tuple[Any, bool]:
    """The frozen value, and whether it can be a measurement."""
    usable = raw is not None
    if isinstance(raw, dict):
        if not isinstance(raw.get("Name"), str):
            return None, False
        usable = not raw.get("IsSystem")
        raw = {"name": raw["Name"], "code": raw.get("Value"), "isSystem": not usable}
    try:
        return freeze(raw), usable
    except Refusal:  # NaN, for one
        return None, False


def quality_of(fields: Mapping[str, Any]) -> Quality:
    return "bad" if not fields["good"] else "uncertain" if fields["questionable"] else "good"
