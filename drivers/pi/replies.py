"""What PI's replies mean. Error texts differ between servers, so nothing here depends on one."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from tagwright.drivers.pi.errors import TOO_MANY_REQUESTS, UNAUTHORIZED, Rejected, Trouble
from tagwright.drivers.pi.values import Value, decode, text_of
from tagwright.runtime.errors import Refusal

MAX_ERROR_LENGTH = 300

K = TypeVar("K")
T = TypeVar("T")


class Marker(NamedTuple):
    """A place among the updates of one stream."""

    token: str
    web_id: str


class Update(NamedTuple):
    marker: Marker
    events: tuple[Value, ...]


def body_of(status: int, content: bytes) -> Mapping[str, Any]:
    """The object in a reply that tells of success. Anything else is raised."""
    try:
        body = json.loads(content or "{}")
    except (ValueError, RecursionError):
        body = None
    if isinstance(body, dict) and isinstance(broken := body.get("WebException"), dict):
        # The reply broke off after its status had been sent.
        code = broken.get("StatusCode")
        status, body = code if isinstance(code, int) and code >= 400 else 500, broken
    if 200 <= status < 300:
        if not isinstance(body, dict):
            raise Trouble("the reply is not JSON from a PI Web API", status)
        if body.get("Errors") and "Timestamp" not in body:
            raise Trouble(_said("PI reported an error", body), status)
        return body
    message = _said(f"PI answered {status}", body)
    if 400 <= status < 500 and status not in (UNAUTHORIZED, 408, TOO_MANY_REQUESTS):
        raise Rejected(message, status)
    raise Trouble(message, status)


def _said(what: str, error: Any) -> str:
    texts = (error.get("Errors") or error.get("Message")) if isinstance(error, dict) else None
    text = " ".join(map(str, texts)) if isinstance(texts, list) else str(texts or "")
    printable = " ".join(text_of(text[:MAX_ERROR_LENGTH]).split())
    return f"{what} ({printable})" if printable else what


def items_of(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    items = body.get("Items")
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Trouble("PI's reply has no list of items", 200)
    return items


def _text(item: Mapping[str, Any], field: str) -> str:
    if item.get("Exception") or item.get("Status") == "Failed":
        raise Rejected(_said("PI refused", item.get("Exception")))
    if not isinstance(text := item.get(field), str) or not text or text != text_of(text):
        raise Trouble(f"PI's reply has no {field}", 200)
    return text


def web_id_in(_path: str, item: Mapping[str, Any]) -> str:
    found = item.get("Object")
    return _text(found if isinstance(found, dict) and not item.get("Exception") else item, "WebId")


def marker_in(web_id: str, item: Mapping[str, Any]) -> Marker:
    return Marker(_text(item, "LatestMarker"), web_id)


def update_in(marker: Marker, item: Mapping[str, Any]) -> Update:
    """Raises `Rejected` if the marker is dead."""
    latest, events = marker_in(marker.web_id, item), item.get("Events") or []
    if not isinstance(events, list):
        raise Trouble("PI's reply has no list of events", 200)
    return Update(latest, tuple(map(decode, events)))


def matched(
    keys: Iterable[K],
    items: list[dict[str, Any]],
    by: Mapping[str, Callable[[K], str]],
    read: Callable[[K, Mapping[str, Any]], T],
) -> Iterator[tuple[K, T | Refusal]]:
    """Give each key of a shared request its item, in whatever order they came. Some may have none.

    `by` has the fields that say whose an item is. The first one that an item fills in decides.
    """
    found: dict[tuple[str, str], dict[str, Any] | None] = {}
    for item in items:
        if field := next((field for field in by if item.get(field)), None):
            name = field, str(item[field])
            found[name] = None if name in found else item
    for key in keys:
        if own := next(filter(None, (found.get((field, name(key))) for field, name in by.items())), None):
            try:
                yield key, read(key, own)
            except Refusal as refusal:
                yield key, refusal
