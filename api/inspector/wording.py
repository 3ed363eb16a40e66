"""The inspector's answers as short texts."""

import json
from typing import Any

COLUMNS = {
    "mailbox": "Mailbox",
    "rate": "Rate/s",
    "handlerMs": "Handler",
    "handled": "Handled",
    "dropped": "Dropped",
    "restarts": "Restarts",
}
"""The figures of the table, by the name that sorts on each."""

NEIGHBOURS = {"senders": "Receives from", "receivers": "Sends to"}
UNKNOWN = "-"

OLD_EVENTS = "Events came while it was suspended. Their runs would start now, with the values of back then."
_RUN_ENDS = "Its run is cancelled, its queued events are skipped, and its finally steps are carried out."
RESTART_EFFECTS = {
    "device": "It goes offline and connects again.",
    "workflow": _RUN_ENDS,
    "handler": _RUN_ENDS,
    "alarm": "It keeps its state. Steps that are running are cancelled, and run again.",
    "cron": "Its run is cancelled.",
}


def handler_time(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    return f"{ms * 1000:.0f} µs" if ms < 1 else f"{ms:.1f} ms" if ms < 100 else f"{ms:,.0f} ms"


def rate(per_s: float | None) -> str:
    return UNKNOWN if per_s is None else f"{per_s:,.0f}" if per_s >= 10 else f"{per_s:.2g}"


def figures(actor: dict[str, Any]) -> dict[str, str]:
    """One text for each of `COLUMNS`."""
    return {
        "mailbox": f"{actor['mailbox'] + actor['queued']:,}",
        "rate": rate(actor["rate"]),
        "handlerMs": handler_time(actor["handlerMs"]),
        **{name: f"{actor[name]:,}" for name in ("handled", "dropped", "restarts")},
    }


def is_notable(column: str, text: str) -> bool:
    return column in ("mailbox", "dropped", "restarts") and text != "0"


def brief(content: Any) -> str:
    """A message's content or a field of an actor's state, on one line."""
    match content:
        case {"path": path, "value": value, "previous": _, "quality": quality, "timestamp": timestamp}:
            return f"{path} = {_json(value)}, {quality}, at {timestamp}"
    if isinstance(content, dict):
        return ", ".join(f"{name}: {_json(value)}" for name, value in content.items() if value is not None)
    return "" if content is None else content if isinstance(content, str) else _json(content)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def name_in_tree(path: str) -> str:
    """Without what the place in the tree already says."""
    kind, _, name = path.partition("/")
    return f"trigger {name.rpartition('/')[2]}" if kind == "trigger" else name or path


def problem(diagnosis: dict[str, Any]) -> str:
    return ": ".join(filter(None, (diagnosis["title"], diagnosis["path"], diagnosis["text"])))


def remark_on(neighbours: dict[str, Any]) -> list[str]:
    """What follows the listed paths, if anything."""
    if not neighbours.get("complete", True):
        return ["still searching"]
    more = neighbours["count"] - len(neighbours["paths"])
    return [f"{more:,} more"] if more else [] if neighbours["paths"] else ["no other actor"]
