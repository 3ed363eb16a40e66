"""Who a request comes from: its token or cookie, and for a cookie, which page sent it."""

from aiohttp import web

from tagwright.actors.plant.plant import Plant
from tagwright.api.access.guessing import browser_mark
from tagwright.api.access.roles import NOBODY, Caller, Forbidden
from tagwright.api.access.sessions import LIFETIME_S, Sessions
from tagwright.api.access.tokens import Tokens
from tagwright.api.access.users import User
from tagwright.api.data_folder import TOKEN_FILE as TOKEN_FILE

SAFE_METHODS = ("GET", "HEAD")
MARK_LIFETIME_S = 366 * 24 * 3600


def cookie_name(request: web.Request, purpose: str = "session") -> str:
    """Browsers share cookies between ports, and tunnels put many appliances on the ports of one host."""
    port = request.host.rpartition(":")[2]
    return f"tagwright_{purpose}_{port}" if port.isascii() and port.isdecimal() else f"tagwright_{purpose}"


def identify(request: web.Request, plant: Plant) -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return plant.service(Tokens).caller(token.strip()) or NOBODY
    cookie = request.cookies.get(cookie_name(request))
    return (plant.service(Sessions).caller(cookie) if cookie else None) or NOBODY


def check_origin(request: web.Request, *, required: bool) -> None:
    """A browser sends its cookies along with whatever another site's page makes it ask."""
    origin = request.headers.get("Origin")
    if request.method in SAFE_METHODS or (origin is None and not required):
        return
    # HTTPS may end at a proxy on this machine.
    own = [f"{scheme}://{request.host}".lower() for scheme in (request.scheme, "https")]
    if origin is None or origin.lower() not in own:
        raise Forbidden(f"A request that changes something with a cookie needs the header Origin: {own[0]}.")


def set_cookies(request: web.Request, response: web.StreamResponse, user: User, session: str) -> None:
    secure = request.secure or request.headers.get("Origin", "").startswith("https:")
    for purpose, value, lifetime_s in (
        ("session", session, LIFETIME_S),
        ("browser", browser_mark(user["hash"]), MARK_LIFETIME_S),
    ):
        name = cookie_name(request, purpose)
        response.set_cookie(name, value, max_age=lifetime_s, httponly=True, samesite="Lax", secure=secure)
