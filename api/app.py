"""The HTTP application: every route behind its role, and every failure as JSON."""

import importlib
import logging
import pkgutil
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from aiohttp import web

from tagwright.actors import Appliance, Invalid
from tagwright.api import routes as route_modules
from tagwright.api.access.guessing import TooMany
from tagwright.api.access.roles import NOBODY, Forbidden, NotSignedIn
from tagwright.api.access.tokens import Tokens
from tagwright.api.auth import check_origin, identify
from tagwright.api.console.activity import Activity
from tagwright.api.console.page import refusal_page
from tagwright.api.metrics import Metrics
from tagwright.api.web import APPLIANCE, Call, Route, json_response
from tagwright.runtime.errors import Conflict, NotFound, OutcomeUnknown, Refusal, Unavailable

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 << 20
MAX_STRANGERS_BODY_BYTES = 16 << 10
MAX_URL_BYTES = 64 << 10  # An event stream names all its tags there.
SIGN_IN_PAGE = "/signin"
_STATUSES = (
    (NotSignedIn, 401),
    (Forbidden, 403),
    (NotFound, 404),
    (Conflict, 409),
    (TooMany, 429),
    (Unavailable, 503),
    (OutcomeUnknown, 504),
    (Refusal, 400),
)
_SAFE_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Cache-Control": "no-store"}

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def all_routes() -> list[Route]:
    names = (
        f"{route_modules.__name__}.{module.name}" for module in pkgutil.iter_modules(route_modules.__path__)
    )
    return [route for name in names for route in importlib.import_module(name).routes]


def make_app(appliance: Appliance) -> web.Application:
    appliance.plant.service(Tokens)  # which writes admin.token at the first start
    appliance.plant.service(Activity)  # which counts runs whether or not the console is ever opened
    responses = appliance.plant.service(Metrics).responses

    async def count(_request: web.Request, response: web.StreamResponse) -> None:
        responses[str(response.status)] += 1

    app = web.Application(
        middlewares=[_errors_as_json],
        client_max_size=MAX_BODY_BYTES,
        handler_args={"max_line_size": MAX_URL_BYTES, "auto_decompress": False},
    )
    app[APPLIANCE] = appliance
    app.on_response_prepare.extend((_add_safe_headers, count))
    for route in all_routes():
        app.router.add_route(route.method, route.path, _guarded(route))
    return app


def _guarded(route: Route) -> _Handler:
    is_open = route.role == "anyone"

    async def handle(request: web.Request) -> web.StreamResponse:
        caller = identify(request, request.app[APPLIANCE].plant)
        if caller is NOBODY and not is_open:
            if route.is_page and route.method == "GET":
                location = f"{SIGN_IN_PAGE}?next={quote(request.raw_path, errors='replace')}"
                return web.Response(status=302, headers={"Location": location})
            raise NotSignedIn("Sign in, or send the header Authorization: Bearer TOKEN with a valid token.")
        if caller is NOBODY or caller.session is not None:
            check_origin(request, required=not is_open)
        try:
            caller.require(route.role)
        except Refusal as refusal:
            if route.is_page and route.method == "GET":
                return refusal_page(Call(request, caller), refusal)
            raise
        if caller is NOBODY:
            request = request.clone(client_max_size=MAX_STRANGERS_BODY_BYTES)
        if (request.content_length or 0) > request.client_max_size:
            raise web.HTTPRequestEntityTooLarge(request.client_max_size, request.content_length or 0)
        answer = await route.handler(Call(request, caller))
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.Response(status=204) if route.status == 204 else json_response(answer, status=route.status)

    return handle


async def _add_safe_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _SAFE_HEADERS.items():
        response.headers.setdefault(name, value)


@web.middleware
async def _errors_as_json(request: web.Request, handler: _Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Invalid as invalid:
        problems = [
            {"field": field, "message": message, **({"source": str(origin)} if origin else {})}
            for message, field, origin in invalid.problems
        ]
        # A message that begins with a capital is a whole sentence, and needs no field before it.
        sentence = "; ".join(
            each.message if each.message[0].isupper() else str(each) for each in invalid.problems[:10]
        )
        return json_response({"error": sentence, "problems": problems[:1000]}, status=400)
    except Refusal as refusal:
        status = next(status for kind, status in _STATUSES if isinstance(refusal, kind))
        headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if isinstance(refusal, TooMany):
            headers["Retry-After"] = str(refusal.wait_s)
        return _error(status, str(refusal), headers)
    except web.HTTPError as error:
        if error.status == 404 and (page := _page_not_found(request)) is not None:
            return page
        sizes = f"{MAX_BODY_BYTES:,} bytes, or {MAX_STRANGERS_BODY_BYTES:,} without a sign-in"
        sentences = {404: "There is no such route.", 413: f"A body may have {sizes}."}
        allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return _error(error.status, sentences.get(error.status, f"{error.reason}."), headers=allow)
    except (ConnectionError, web.HTTPException):  # The latter is a redirect here.
        raise
    except Exception:
        log.exception("Internal error in %s %s", request.method, request.path)
        return _error(500, "Internal error. The service's log has the details.")


def _page_not_found(request: web.Request) -> web.Response | None:
    """For someone who is signed in, and has mistyped an address in a browser."""
    if request.path.startswith("/api/") or "text/html" not in request.headers.get("Accept", ""):
        return None
    if (caller := identify(request, request.app[APPLIANCE].plant)) is NOBODY:
        return None
    return refusal_page(Call(request, caller), NotFound("there is no such page"))


def _error(status: int, sentence: str, headers: dict[str, str] | None = None) -> web.Response:
    return json_response({"error": sentence, "problems": []}, status=status, headers=headers)
