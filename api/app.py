"""The HTTP application: every route behind its role, and every failure as JSON."""

import importlib
import logging
import pkgutil
from collections.abc import Awaitable, Callable

from aiohttp import web

from tagwright.actors import Appliance, Invalid
from tagwright.api import routes as route_modules
from tagwright.api.auth import AdminToken
from tagwright.api.web import APPLIANCE, USER, Call, Route, json_response
from tagwright.runtime.errors import Conflict, NotFound, OutcomeUnknown, Refusal, Unavailable

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2 << 20
_STATUSES = ((NotFound, 404), (Conflict, 409), (Unavailable, 503), (OutcomeUnknown, 504), (Refusal, 400))

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def all_routes() -> list[Route]:
    names = (
        f"{route_modules.__name__}.{module.name}" for module in pkgutil.iter_modules(route_modules.__path__)
    )
    return [route for name in names for route in importlib.import_module(name).routes]


def make_app(appliance: Appliance) -> web.Application:
    token = AdminToken(appliance.plant.data_folder)
    app = web.Application(middlewares=[_errors_as_json], client_max_size=MAX_BODY_BYTES)
    app[APPLIANCE] = appliance
    for route in all_routes():
        app.router.add_route(route.method, route.path, _guarded(route, token))
    return app


def _guarded(route: Route, token: AdminToken) -> _Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        if route.role != "anyone":
            if not token.matches(request.headers.get("Authorization", "")):
                sentence = "Send the header Authorization: Bearer TOKEN, with the token in admin.token."
                return _error(401, sentence, headers={"WWW-Authenticate": "Bearer"})
            request[USER] = "admin"
        answer = await route.handler(Call(request))
        return answer if isinstance(answer, web.StreamResponse) else json_response(answer)

    return handle


@web.middleware
async def _errors_as_json(request: web.Request, handler: _Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Invalid as invalid:
        problems = [{"field": problem.field, "message": problem.message} for problem in invalid.problems]
        # A message that begins with a capital is a whole sentence, and needs no field before it.
        sentence = "; ".join(
            each.message if each.message[0].isupper() else str(each) for each in invalid.problems[:10]
        )
        return json_response({"error": sentence, "problems": problems[:1000]}, status=400)
    except Refusal as refusal:
        return _error(next(status for kind, status in _STATUSES if isinstance(refusal, kind)), str(refusal))
    except web.HTTPError as error:
        sentences = {404: "There is no such route.", 413: f"A body may have {MAX_BODY_BYTES:,} bytes."}
        allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return _error(error.status, sentences.get(error.status, f"{error.reason}."), headers=allow)
    except ConnectionError:
        raise
    except Exception:
        log.exception("Internal error in %s %s", request.method, request.path)
        return _error(500, "Internal error. The service's log has the details.")


def _error(status: int, sentence: str, headers: dict[str, str] | None = None) -> web.Response:
    return json_response({"error": sentence, "problems": []}, status=status, headers=headers)
