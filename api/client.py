"""How commands talk to the running service, which they find through its data folder.

with connected(data) as client:  # from `terminal`; or `Client(data)`
    client.get("/tags", search="oven")
    client.send("PUT", f"/tags/{in_path('Oven.Fan')}/value", {"value": True})

It stands on http.client, since importing httpx takes longer than all else that such a command does.
"""

import json
import ssl
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from zoneinfo import ZoneInfo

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


def _trusting_only(certificate: str) -> ssl.SSLContext:
    """The service's own certificate proves it, whatever names and dates that has."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _NO_CHECK_TIME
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
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._trust = _trusting_only(address.certificate) if address.certificate else None

    @cached_property
    def zone(self) -> ZoneInfo | None:
        """The plant's, in which the console and `why` show times too. None is this machine's nameless one."""
        name = self.get("/appliance")["timeZone"]
        return None if name == "local" else ZoneInfo(name)

    def _connection(self) -> HTTPConnection:
        host = urlsplit(self.address.url).netloc
        if self._trust is not None:
            return HTTPSConnection(host, timeout=TIMEOUT_S, context=self._trust)
        return HTTPConnection(host, timeout=TIMEOUT_S)

    def get(self, path: str, /, **query: Any) -> Any:
        return self.send("GET", path, **query)

    def send(self, method: str, path: str, body: Any = None, /, **query: Any) -> Any:
        """The JSON answer, or None for an empty one. Parameters that are None are left out."""
        given = {name: value for name, value in query.items() if value is not None}
        with closing(self._connection()) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise Unavailable(f"The service at {self.address.url} cannot be reached: {error}") from None
            try:
                content = (
                    None if body is None else json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
                )
                target = f"/api/v1{quote(path, safe='/%')}?{urlencode(given, doseq=True)}"
                connection.request(method, target, content, self._headers)
                response = connection.getresponse()
                answer = response.read()
            except (OSError, HTTPException) as error:
                raise OutcomeUnknown(f"The service at {self.address.url} did not answer: {error}") from None
            except ValueError as error:
                raise Refusal(f"This cannot be sent: {error}") from None
        if response.status >= 400:
            is_ours = response.headers.get_content_type() == "application/json"
            raise Refused(
                response.status, json.loads(answer) if is_ours else {"error": response.reason, "problems": []}
            )
        return json.loads(answer) if answer else None

    def each(self, path: str, name: str, /, **query: Any) -> Iterator[Any]:
        """All items of the list `name`, page after page."""
        while True:
            page = self.get(path, **query)
            yield from page[name]
            position = {"after": page.get("nextAfter"), "before": page.get("nextBefore")}
            if not any(position.values()):
                return
            query |= position
