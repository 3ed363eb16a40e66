"""The plant's HTTP client, for `http` steps, the outbox and `networkEvent` triggers."""

import json
import re
import ssl
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tagwright.actors.expressions import as_text
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.errors import OutcomeUnknown, Refusal, deepest_cause
from tagwright.runtime.messages import MAX_VALUE_BYTES, FrozenMap, freeze
from tagwright.runtime.secrets import SecretName, reveal

if TYPE_CHECKING:
    import httpx

SAFE_TO_REPEAT = ("GET", "HEAD", "OPTIONS", "PUT", "DELETE")
SHORTEST_TOKEN = 6
_FRAMING = ("content-length", "transfer-encoding")  # These follow from the body.


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        )
    except ValueError:
        usable = False
    if not usable:
        raise Refusal("a URL begins with http:// or https:// and a host")
    return url


def check_defined_url(url: str) -> str:
    """Everyone who may see a workflow can read its URLs."""
    if "@" in urlsplit(check_url(url)).netloc:
        raise Refusal(
            "every viewer could read a password in a URL: leave it out, and give an http step "
            "headers: {Authorization: {secret: NAME}}"
        )
    return url


def public_url(url: str) -> str:
    """Without the password that it may carry."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


class Unsendable(Refusal):
    """The request itself is wrong, so no further try could send it."""


def check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if not value.replace("\t", " ").isprintable():
            raise Refusal(f"the header {name} would hold a line break or another control character")


def header_revealer(plant: Plant) -> Callable[[Mapping[str, SecretName | str]], dict[str, str]]:
    """A service of the plant, so that a scenario needs none of its secrets."""
    return lambda headers: {
        name: value if isinstance(value, str) else reveal(value, plant.data_folder)
        for name, value in headers.items()
    }


def without_secrets(answer: Any, secrets: Iterable[str]) -> Any:
    """A server may repeat what it was sent, and an answer goes on into records, logs and tags."""
    # Of `Bearer TOKEN`, it may repeat only the token.
    tokens = {re.sub(r"(?i)^(bearer|basic|token) +", "", secret.strip()) for secret in secrets}
    sought = sorted((token for token in tokens if len(token) >= SHORTEST_TOKEN), key=len, reverse=True)

    def cleaned(part: Any) -> Any:
        if isinstance(part, str):
            return reduce(lambda text, token: text.replace(token, "***"), sought, part)
        if isinstance(part, dict):
            return FrozenMap({cleaned(key): cleaned(value) for key, value in part.items()})
        return tuple(map(cleaned, part)) if isinstance(part, tuple) else part

    return cleaned(answer) if sought else answer


def complaint(response: Mapping[str, Any], headers: Mapping[str, str]) -> str:
    """An answer's status and first words, less any token from the request's headers that it repeats."""
    text = re.sub(r"Basic [\w+/=]{8,}", "Basic ***", as_text(response["body"] or ""))  # from a URL's password
    for name, value in headers.items():
        if name.lower() not in ("content-type", "accept"):
            for word in (word for word in value.split() if len(word) >= SHORTEST_TOKEN):
                text = text.replace(word, "***")
    return f"{response['status']} {' '.join(text[:200].split())}".strip()


class WebClient:
    """It follows no redirect and keeps no cookie, so a request goes only where its step says, and alone."""

    def __init__(self, plant: Plant) -> None:
        from http.cookiejar import CookieJar, DefaultCookiePolicy

        import httpx

        self._clock = plant.clock
        self._client = httpx.AsyncClient(
            verify=ssl.create_default_context(),  # the system's trust store, where a plant's own CA goes
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            timeout=None,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            headers={"User-Agent": "Tagwright", "Accept-Encoding": "identity"},
        )
        plant.on_close.push_async_callback(self._client.aclose)

    async def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: str | None,
        timeout_s: float,
        whole: bool = True,
    ) -> FrozenMap:
        """Gives `status`, `headers` and `body`. Raises `OutcomeUnknown` if repeating it might do harm.

        Unless the `whole` body is needed, one that is too long is cut short.
        """
        import httpx

        check_headers(headers)
        went_out = False

        async def trace(event: str, _details: object) -> None:
            nonlocal went_out
            went_out |= "send_request_headers" in event

        encoded = {
            name.encode(): headers[name].strip().encode() for name in headers if name.lower() not in _FRAMING
        }
        try:
            async with (
                self._clock.timeout(timeout_s),
                self._client.stream(
                    method, url, headers=encoded, content=body, extensions={"trace": trace}
                ) as response,
            ):
                content = await _content_of(response, whole)
        except (TimeoutError, httpx.HTTPError, httpx.InvalidURL, UnicodeError, Refusal) as error:
            cause = (
                f"timed out after {timeout_s:g} s"
                if isinstance(error, TimeoutError)
                else deepest_cause(error)
            )
            message = f"{method} {public_url(url)} failed: {cause}"
            if isinstance(error, httpx.InvalidURL | httpx.LocalProtocolError | UnicodeError):
                raise Unsendable(message) from None
            if went_out and method not in SAFE_TO_REPEAT:
                raise OutcomeUnknown(f"{message}; its outcome is unknown") from None
            raise Refusal(message) from None
        answer = _parsed(content.decode(response.encoding or "utf-8", "replace"), response)
        return FrozenMap(status=response.status_code, headers=FrozenMap(response.headers), body=answer)


async def _content_of(response: "httpx.Response", whole: bool) -> bytes:
    content = b""
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_VALUE_BYTES:
            if not whole:
                break
            raise Refusal(f"the response has more than {MAX_VALUE_BYTES:,} bytes")
    return content


def _parsed(text: str, response: "httpx.Response") -> Any:
    if not text or "json" not in response.headers.get("Content-Type", "").lower():
        return text
    try:
        return freeze(json.loads(text.removeprefix("\ufeff")))
    except (ValueError, RecursionError, Refusal):
        return text
