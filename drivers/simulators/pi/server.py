"""The simulator itself: its socket, who may sign in, and the faults that it can be told to have."""

import base64
import inspect
import ssl
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import formatdate
from functools import partial
from typing import Any, Literal, Self

from aiohttp import web

from tagwright.drivers.pi.values import ticks_at, ticks_of
from tagwright.drivers.simulators.pi.points import Signup, Stream
from tagwright.drivers.simulators.pi.quirks import Quirks
from tagwright.drivers.simulators.pi.routes import Refused, Routes

Death = Literal["expired", "invalid", "updated", "removed"]
# A status, or: handle it and cut the connection; a 200 with an error in it; a 200 that is a web page.
Failure = int | Literal["lost", "broken", "html"]


@dataclass
class Fault:
    how: Failure
    times: float
    route: str | None
    path: str | None
    retry_after: str | None


class PiSimulator:
    """Values last through `stop` and `start`, and the port stays the same. Registrations end."""

    def __init__(
        self,
        port: int = 0,
        host: str = "127.0.0.1",
        *,
        quirks: Quirks | None = None,
        tls: ssl.SSLContext | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.host, self.port, self.now = host, port, now
        self.quirks = quirks or Quirks()
        self.streams: dict[str, Stream] = {}
        self.by_web_id: dict[str, Stream] = {}
        self.signups: dict[str, tuple[Stream, Signup]] = {}
        self.faults: list[Fault] = []
        self.requests: Counter[str] = Counter()
        """By route: home, lookup, register, poll, value, recorded, interpolated, summary, write."""
        self.scheme = "Basic"
        self.accepts: Callable[[str], bool] = lambda _: True
        """Judges the `Authorization` header."""
        self._tls = tls
        self._runner: web.AppRunner | None = None
        self._second = self._requests_in_second = 0

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.stop()

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}/piwebapi"

    async def start(self) -> None:
        app = web.Application()
        for name, method, path, handler in Routes(self).table():
            app.router.add_route(method, f"/piwebapi{path}", partial(self._serve, name, handler))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, max_line_size=1 << 16)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self) -> None:
        runner, self._runner = self._runner, None
        if runner is not None:
            await runner.cleanup()
        self.end_subscriptions()
        self.signups.clear()

    def now_ticks(self) -> int:
        return ticks_at(self.now())

    def add(self, path: str, *, units: str = "", static: bool = False) -> None:
        """A point, or with a | in its path an attribute. It reads Pt Created until it has a value."""
        self.remove(path)
        stream = self.streams[path.upper()] = Stream(path, self.now_ticks(), units, static)
        self.by_web_id[stream.web_id] = stream

    def remove(self, path: str) -> None:
        if path.upper() in self.streams:
            self.end_subscriptions("removed", path)
            del self.by_web_id[self.streams.pop(path.upper()).web_id]

    def emit(
        self,
        path: str,
        value: Any,
        at: str | int | None = None,
        *,
        action: str | None = None,
        archived: bool = True,
        **fields: Any,
    ) -> None:
        """`at` is RFC 3339, or ticks. Compression drops what is not `archived`. `fields` go on the wire."""
        stream = self.streams[path.upper()]
        ticks = self.now_ticks() if at is None else ticks_of(at) if isinstance(at, str) else at
        action = action or ("Insert" if stream.archive and ticks < stream.archive[-1][0] else "Add")
        recorded = (ticks, value, fields or None)
        if archived:
            stream.apply(action, recorded)
        if stream.signup is not None and stream.signup.death is None:
            stream.signup.add(action, recorded)

    def values(self, path: str) -> list[Any]:
        return [value for _, value, _ in self.streams[path.upper()].archive]

    def is_registered(self, path: str) -> bool:
        signup = self.streams[path.upper()].signup
        return signup is not None and signup.death is None

    def end_subscriptions(self, how: Death = "expired", path: str | None = None) -> None:
        """The next poll gets a 404, a 409, or an error about a signup that was updated or removed."""
        for stream in [self.streams[path.upper()]] if path else self.streams.values():
            if stream.signup is not None:
                stream.signup.death = how

    def fail(
        self,
        how: Failure,
        times: float = 1,
        *,
        route: str | None = None,
        path: str | None = None,
        retry_after: str | None = None,
    ) -> None:
        """Fail the next requests, or only those of one route, or those that involve one stream."""
        self.faults.append(Fault(how, times, route, path, retry_after))

    def require_password(self, username: str, password: str) -> None:
        header = "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
        self.scheme, self.accepts = "Basic", header.__eq__

    def require_token(self, token: str) -> None:
        self.scheme, self.accepts = "Bearer", f"Bearer {token}".__eq__

    async def _serve(self, route: str, handler: Callable[[web.Request], Any], request: web.Request) -> Any:
        self.requests[route] += 1
        fault = self._fault_for(route, request)
        how = fault and fault.how
        try:
            self._admit(request)
            if isinstance(how, int):
                raise Refused(how, "The simulator was told to fail.")
            answer = handler(request)
            answer = await answer if inspect.isawaitable(answer) else answer
            response = answer if isinstance(answer, web.Response) else web.json_response(answer)
        except Refused as refused:
            response = web.json_response(refused.body, status=refused.status)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            response = web.json_response({"Errors": [f"The request is malformed: {error}"]}, status=400)
        if how == "lost" and request.transport is not None:
            request.transport.abort()
        elif how == "broken":
            response = web.json_response(
                {"Items": [], "WebException": {"StatusCode": 500, "Errors": ["Cut."]}}
            )
        elif how == "html":
            response = web.Response(
                text="<html>Please sign in to the proxy.</html>", content_type="text/html"
            )
        if response.status == 401:
            response.headers["WWW-Authenticate"] = self.scheme
        if fault is not None and fault.retry_after is not None:
            response.headers["Retry-After"] = fault.retry_after
        response.headers["Date"] = formatdate(self.now(), usegmt=True)
        return response

    def _admit(self, request: web.Request) -> None:
        second, limit = int(self.now()), self.quirks.max_requests_per_s
        self._requests_in_second = self._requests_in_second + 1 if second == self._second else 1
        self._second = second
        if limit is not None and self._requests_in_second > limit:
            raise Refused(429, "Rate limit was reached.")
        if len(request.raw_path) > self.quirks.max_url_length:
            raise Refused(414, "The URL is too long.")
        if not self.accepts(request.headers.get("Authorization", "")):
            raise Refused(401, "Authorization has been denied for this request.")
        if request.method != "GET" and "X-Requested-With" not in request.headers:
            raise Refused(403, "The request has no X-Requested-With header.")
        if "Cache-Control" in request.headers and "streamsets" in request.path:
            raise Refused(400, "Cache-Control is not allowed on bulk requests.")

    def _fault_for(self, route: str, request: web.Request) -> Fault | None:
        for fault in self.faults:
            if fault.route in (None, route) and (fault.path is None or self._involves(request, fault.path)):
                fault.times -= 1
                if fault.times <= 0:
                    self.faults.remove(fault)
                return fault
        return None

    def _involves(self, request: web.Request, path: str) -> bool:
        stream = self.streams[path.upper()]
        return stream.web_id in request.raw_path or bool(
            stream.signup and stream.signup.name in request.raw_path
        )
