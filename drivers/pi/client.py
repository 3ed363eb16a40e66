"""HTTP to one PI Web API: signing in, TLS, deadlines, and holding back when it asks for that."""

import asyncio
import re
import ssl
from collections.abc import Mapping, Sequence
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import httpx

from tagwright.drivers.driver import Host, Offline
from tagwright.drivers.hosts import is_this_machine
from tagwright.drivers.pi.errors import TOO_MANY_REQUESTS, UNAUTHORIZED, Trouble
from tagwright.drivers.pi.replies import body_of
from tagwright.drivers.pi.spec import BasicAuth, BearerAuth, KerberosAuth, PiDevice
from tagwright.runtime.errors import deepest_cause
from tagwright.runtime.secrets import reveal

MAX_REPLY_BYTES = 64 << 20
TIMEOUTS_PER_REPLY = 6  # a long reply may take this many, as long as it keeps coming
FIRST_HOLD_S, MAX_HOLD_S, MAX_RETRY_AFTER_S = 0.5, 30.0, 300.0
TRIES_WHEN_LIMITED = 4

# Each has connections of its own, so that a backfill of many streams delays no poll and no write.
Purpose = Literal["updates", "read", "backfill", "write", "probe"]
CONNECTIONS: dict[Purpose, int] = {"updates": 6, "read": 4, "backfill": 4, "write": 4, "probe": 1}

Query = Sequence[tuple[str, Any]]


class Reply(NamedTuple):
    status: int
    body: Mapping[str, Any]
    location: str


class Client:
    def __init__(self, spec: PiDevice, host: Host) -> None:
        self.heard_at = host.clock.monotonic()
        self.doubt = asyncio.Event()
        """Set by a failure that may mean that the server is gone."""
        self._spec = spec
        self._host = host
        self._clock = host.clock
        self._http: httpx.AsyncClient | None = None
        self._turns = {purpose: asyncio.Semaphore(count) for purpose, count in CONNECTIONS.items()}
        self._held_until = self._hold_s = 0.0
        self._date: tuple[float, float] | None = None

    async def open(self) -> None:
        auth = self._auth()
        self._http = httpx.AsyncClient(
            auth=auth,
            # Reading the system's certificates takes a while. Redirects are not followed, so http needs none.
            verify=self._spec.url.startswith("https:") and await asyncio.to_thread(self._trust),
            headers={"Accept": "application/json", "X-Requested-With": "XmlHttpRequest"},
            timeout=self._spec.timeout_ms / 1000,
            trust_env=False,
        )

    async def close(self) -> None:
        http, self._http = self._http, None
        if http is not None:
            await http.aclose()

    def _trust(self) -> ssl.SSLContext | bool:
        file = self._spec.ca_file and self._host.data_folder / self._spec.ca_file
        try:
            return self._spec.verify_tls and ssl.create_default_context(cafile=file)
        except OSError as error:
            raise Offline(f"the caFile {file} cannot be read as PEM certificates: {error.strerror}") from None

    def _auth(self) -> httpx.Auth | None:
        spec, folder = self._spec, self._host.data_folder
        if isinstance(spec.auth, KerberosAuth):
            from tagwright.drivers.pi.kerberos import Negotiate

            return Negotiate(spec.auth, urlsplit(spec.url).hostname or "", folder)
        if not isinstance(spec.auth, BasicAuth | BearerAuth):
            return None
        if _is_exposed(spec.url) and not spec.allow_plain_password:
            raise Offline(
                "the password would cross the network unencrypted: use https, or set allowPlainPassword: true"
            )
        if isinstance(spec.auth, BasicAuth):
            return httpx.BasicAuth(spec.auth.username, reveal(spec.auth.password, folder))
        return _Bearer(reveal(spec.auth.token, folder))

    def server_now(self) -> float:
        """By PI's clock, to a second. Ours may be far off, as after a start without NTP."""
        if self._date is None:
            return self._clock.now()
        return self._date[0] + self._clock.monotonic() - self._date[1]

    async def request(
        self, purpose: Purpose, method: str, route: str, query: Query = (), content: Any = None
    ) -> Reply:
        """Raises `Rejected` or `Trouble`. A write is sent at once or not at all, and only once."""
        url = f"{self._spec.url}/{route}" + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        tries_left = 1 if purpose == "write" else TRIES_WHEN_LIMITED
        async with self._turns[purpose]:
            while True:
                while (held_s := self._held_until - self._clock.monotonic()) > 0:
                    if purpose == "write":
                        raise Trouble("PI has asked for fewer requests", TOO_MANY_REQUESTS, sent=False)
                    await self._clock.sleep(held_s)
                tries_left -= 1
                try:
                    return await self._exchange(method, url, content)
                except Trouble as trouble:
                    if trouble.status != TOO_MANY_REQUESTS:
                        self.doubt.set()
                    if trouble.status != TOO_MANY_REQUESTS or not tries_left:
                        raise

    async def _exchange(self, method: str, url: str, content: Any) -> Reply:
        if self._http is None:
            raise Trouble("the connection was closed", sent=False)
        received, timeout_ms = bytearray(), self._spec.timeout_ms
        try:
            async with (
                asyncio.timeout(TIMEOUTS_PER_REPLY * timeout_ms / 1000),
                self._http.stream(method, url, json=content) as response,
            ):
                async for chunk in response.aiter_bytes():
                    received += chunk
                    if len(received) > MAX_REPLY_BYTES:
                        raise Trouble(f"PI's reply is larger than {MAX_REPLY_BYTES >> 20} MiB", 200)
        except (httpx.TimeoutException, TimeoutError) as error:
            sent = not isinstance(error, httpx.ConnectTimeout | httpx.PoolTimeout)
            raise Trouble(f"PI did not answer within {timeout_ms} ms", sent=sent) from None
        except (httpx.ConnectError, httpx.InvalidURL) as error:
            raise Trouble(_unreachable(error), sent=False) from None
        except (httpx.RequestError, OSError):
            raise Trouble("the connection broke before PI had answered") from None
        self._note(response)
        status, headers = response.status_code, response.headers
        if status == UNAUTHORIZED:
            offers = headers.get_list("WWW-Authenticate")
            schemes = ", ".join(dict.fromkeys(offer.partition(" ")[0][:20] for offer in offers))
            hint = f" (it offers {schemes})" if schemes else ""
            raise Trouble(f"PI did not accept the sign-in: check auth{hint}", status)
        return Reply(status, body_of(status, bytes(received)), headers.get("Location", ""))

    def _note(self, response: httpx.Response) -> None:
        self.heard_at = now = self._clock.monotonic()
        if (date := _moment(response.headers.get("Date"))) is not None:
            self._date = date, now
        if now < self._held_until:
            return  # It was on its way already when the hold began.
        asked = response.headers.get("Retry-After", "")
        if response.status_code == TOO_MANY_REQUESTS or (response.status_code == 503 and asked):
            self._hold_s = min(max(self._hold_s * 2, FIRST_HOLD_S), MAX_HOLD_S)
            asked_s = float(asked) if asked.isdecimal() else (_moment(asked) or 0) - self.server_now()
            self._held_until = now + max(self._hold_s, min(asked_s, MAX_RETRY_AFTER_S))
        else:
            self._hold_s = 0.0

    @property
    def held_s(self) -> float:
        return max(0, self._held_until - self._clock.monotonic())


class _Bearer(httpx.Auth):
    def __init__(self, token: str) -> None:
        self._token = token.strip().removeprefix("Bearer ")
        # httpx would quote a header that it cannot send in its error.
        if not re.fullmatch(r"[!-~]+", self._token):
            raise Offline("the token is empty, or has a space or a character that no token has")

    def auth_flow(self, request: httpx.Request) -> Any:
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request


def _is_exposed(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme != "https" and not is_this_machine(parts.hostname or "")


def _moment(http_date: str | None) -> float | None:
    try:
        return parsedate_to_datetime(http_date or "").timestamp()
    except (ValueError, OverflowError):
        return None


def _unreachable(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause is not None:
        return f"PI's certificate is not trusted ({cause.verify_message}): check the url's host and caFile"
    return f"PI cannot be reached: {deepest_cause(error)}"
