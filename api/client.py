"""How commands talk to the running service, which they find through its data folder.

with connected(data) as client:  # from `terminal`; or `Client(data)`
    client.get("/tags", search="oven")
    client.send("PUT", f"/tags/{in_path('Oven.Fan')}/value", {"value": True})
"""

import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from tagwright.api.data_folder import TOKEN_FILE, find_address
from tagwright.runtime.errors import OutcomeUnknown, Refusal, Unavailable

TIMEOUT_S = 90.0  # A run is awaited for 60 s.
_NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME


class Refused(Refusal):
    """The service answered with an error."""

    def __init__(self, status: int, answer: dict[str, Any]) -> None:
        super().__init__(answer["error"])
        self.status = status
        self.problems: list[dict[str, Any]] = answer["problems"]


def in_path(name: str) -> str:
    """A name as one part of a URL's path."""
    return quote(name, safe="", errors="replace") if name.strip(".") else "%2E" * len(name)


def _trusting_only(certificate: str | None) -> ssl.SSLContext:
    """The service's own certificate proves it, whatever names and dates that has."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
    if certificate is not None:
        context.load_verify_locations(cadata=certificate)
    return context


class Client:
    """Paths are those under /api/v1. Every failure is a `Refusal`. Threads may share one client."""

    def __init__(self, data: Path) -> None:
        try:
            if (address := find_address(data)) is None:
                raise Unavailable(
                    f"No service is running on {data}. Start one, or name its folder with --data."
                )
            token = (data / TOKEN_FILE).read_text("utf-8-sig").strip()
        except OSError as error:
            advice = "Run this as the user that runs the service."
            raise Refusal(f"{error.filename} cannot be read: {error.strerror}. {advice}") from None
        self.address = address
        self._http = httpx.Client(
            base_url=f"{address.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            verify=_trusting_only(address.certificate),
            timeout=TIMEOUT_S,
            trust_env=False,  # A proxy must not see the token.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, path: str, /, **query: Any) -> Any:
        return self.send("GET", path, **query)

    def send(self, method: str, path: str, body: Any = None, /, **query: Any) -> Any:
        """The JSON answer, or None for an empty one."""
        response = self.request(method, path, body, **query)
        return response.json() if response.content else None

    def request(self, method: str, path: str, body: Any = None, /, **query: Any) -> httpx.Response:
        """For an answer that is not JSON. Parameters that are None are left out."""
        given = {name: value for name, value in query.items() if value is not None}
        try:
            response = self._http.request(method, path, json=body, params=given or None)
        except httpx.ConnectError as error:
            raise Unavailable(f"The service at {self.address.url} cannot be reached: {error}") from None
        except httpx.TransportError as error:
            raise OutcomeUnknown(f"The service at {self.address.url} did not answer: {error}") from None
        except (ValueError, httpx.InvalidURL) as error:
            raise Refusal(f"This cannot be sent: {error}") from None
        if response.is_error:
            is_ours = response.headers.get("Content-Type", "").startswith("application/json")
            answer = response.json() if is_ours else {"error": response.reason_phrase, "problems": []}
            raise Refused(response.status_code, answer)
        return response

    def each(self, path: str, name: str, /, **query: Any) -> Iterator[Any]:
        """All items of the list `name`, page after page."""
        while True:
            page = self.get(path, **query)
            yield from page[name]
            position = {"after": page.get("nextAfter"), "before": page.get("nextBefore")}
            if not any(position.values()):
                return
            query |= position
