"""The templates' filters: times, durations and values as people read them."""

import json
import re
from datetime import datetime
from typing import Any
from urllib.parse import quote

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

SPELLINGS = {
    "opcua": "OPC UA",
    "pi web api": "PI Web API",
    "ms": "(ms)",
} | {word: word.upper() for word in ("http", "json", "mqtt", "pi", "qos", "sql", "tls", "url")}


def _moment(context: Context, time: str | float) -> datetime:
    seconds = datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
    return datetime.fromtimestamp(seconds, context["plant"].zone)


def _time_element(moment: datetime, text: str) -> Markup:
    exact = moment.isoformat(timespec="milliseconds")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(exact, text)


@pass_context
def when(context: Context, time: str | float | None) -> str:
    """In the plant's zone, with as much of the date as differs from today's."""
    if time is None:
        return ""
    moment, now = _moment(context, time), _moment(context, context["plant"].clock.now())
    day = "" if moment.date() == now.date() else f"{moment.day} {moment:%b} "
    year = "" if moment.year == now.year else f"{moment.year} "
    return _time_element(moment, f"{day}{year}{moment:%H:%M:%S}")


@pass_context
def ago(context: Context, time: str | float | None) -> str:
    """Such as `5 min ago`, or `in 2 h`."""
    if time is None:
        return ""
    moment = _moment(context, time)
    passed_s = context["plant"].clock.now() - moment.timestamp()
    span = duration(round(abs(passed_s)) * 1000)
    return _time_element(
        moment, "now" if abs(passed_s) < 1 else f"{span} ago" if passed_s > 0 else f"in {span}"
    )


def duration(ms: float | None) -> str:
    if ms is None:
        return ""
    for unit, size_ms in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000), ("ms", 1)):
        if ms >= size_ms:
            return f"{round(ms / size_ms, 1 if ms < 10 * size_ms else 0):g} {unit}"
    return f"{ms:.2f} ms"


def value(given: Any) -> str:
    """Short, for a table: a float32 does not show the digits that it never had."""
    if isinstance(given, float):
        return f"{round(given, 3):.15g}" if abs(given) >= 1 else f"{given:.4g}"
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"


def words(name: str) -> str:
    """A kind or a field in camelCase, as a label."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    spelt = re.sub(r"\b(" + "|".join(SPELLINGS) + r")\b", lambda word: SPELLINGS[word[0]], spaced)
    return spelt[:1].upper() + spelt[1:]


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


FILTERS: dict[str, Any] = {
    "when": when,
    "ago": ago,
    "duration": duration,
    "value": value,
    "sentence": sentence,
    "words": words,
    "number": "{:,}".format,
    "pretty": lambda given: json.dumps(given, ensure_ascii=False, indent=2),
    "segment": lambda name: quote(str(name), safe=""),
}
