"""Delivering durable HTTP requests."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from tagwright.actors.outbox.courier import Courier, Later
from tagwright.actors.outbox.item import Item
from tagwright.actors.outbox.overtaking import Declined
from tagwright.actors.outbox.sealing import Seal
from tagwright.actors.plant.plant import Plant
from tagwright.actors.web_client import Unsendable, WebClient, complaint, header_revealer, public_url
from tagwright.runtime.errors import Refusal, Unavailable
from tagwright.runtime.secrets import SecretName

# A login that has lapsed is mended by a person, and then all that waited should arrive.
WORTH_ANOTHER_TRY = frozenset({401, 407, 408, 425, 429, *range(500, 600)}) - {501, 505}
TOO_MANY_REQUESTS = 429
MAX_RETRY_AFTER_S = 3600


def destination_of(url: str) -> str:
    parts = urlsplit(url)
    return f"http/{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"


def content_of(
    plant: Plant,
    method: str,
    url: str,
    headers: Mapping[str, SecretName | str],
    body: str | None,
    wait_ms: int,
) -> dict[str, Any]:
    """Named secrets stay names. The URL and other headers are sealed, since any of them may hold a token."""
    texts = {name: value for name, value in headers.items() if isinstance(value, str)}
    secrets = {name: value.secret for name, value in headers.items() if not isinstance(value, str)}
    sealed = plant.service(Seal).close((url, texts))
    return {"method": method, "sealed": sealed, "secrets": secrets, "body": body, "timeoutMs": wait_ms}


def title_of(method: str, url: str) -> str:
    return f"{method} {public_url(url).partition('?')[0][:200]}"


class HttpCourier(Courier):
    async def deliver(self, first: Item) -> None:
        plant, request = self.plant, first.content
        url, given = plant.service(Seal).open(request["sealed"])
        given = {**given, **{name: SecretName(secret=each) for name, each in request["secrets"].items()}}
        if not any(name.lower() == "idempotency-key" for name in given):
            given["Idempotency-Key"] = first.id
        try:
            headers = plant.service(header_revealer)(given)
        except Refusal as missing:
            raise Declined(str(missing)) from None
        try:
            response = await plant.service(WebClient).request(
                request["method"], url, headers, request["body"], request["timeoutMs"] / 1000, whole=False
            )
        except Unsendable:
            raise
        except Refusal as refusal:
            raise Unavailable(str(refusal).replace(public_url(url), first.title.partition(" ")[2])) from None
        if response["status"] < 300:
            return self.delivered(first)
        reason = f"the server answered {complaint(response, headers)}"
        if response["status"] not in WORTH_ANOTHER_TRY:
            raise Refusal(reason + (", and redirects are not followed" if response["status"] < 400 else ""))
        after = response["headers"].get("retry-after", "")[:9]
        if after or response["status"] == TOO_MANY_REQUESTS:
            raise Later(reason, min(int(after), MAX_RETRY_AFTER_S) if after.isdecimal() else 0)
        raise Declined(reason)

    def shown(self, item: Item) -> dict[str, Any]:
        method, _, url = item.title.partition(" ")
        return {"method": method, "url": url, "body": super().shown(item)["body"]}
