"""What every page uses: its route, its menu entry and the frame around its template."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from tagwright.api.access.roles import Forbidden
from tagwright.api.console import formats
from tagwright.api.console import pages as page_modules
from tagwright.api.web import Call, Handler, Role, Routes
from tagwright.runtime.errors import NotFound, Refusal

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= formats.FILTERS
templates.policies["json.dumps_kwargs"] = {}  # Not sorted: the order of a step's writes matters.


class MenuEntry(NamedTuple):
    position: int
    """Below 50 is the plant, from 50 what happened, and from 70 the system."""
    title: str
    path: str
    role: Role
    icon: str
    """An SVG path of strokes, in a square of 24."""

    @property
    def group(self) -> str:
        return "Plant" if self.position < 50 else "History" if self.position < 70 else "System"


class Pages(Routes):
    """Routes without the API's prefix, whose refusals are pages too."""

    def __init__(self, *menu: MenuEntry) -> None:
        super().__init__("")
        self.menu = menu

    def get(self, path: str, role: Role) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def show(call: Call) -> Any:
                try:
                    return await handler(call)
                except Refusal as refusal:
                    return refusal_page(call, refusal)

            self.add("GET", path, role)(show)
            return handler

        return register


@cache
def all_pages() -> list[Pages]:
    names = (module.name for module in pkgutil.iter_modules(page_modules.__path__))
    return [importlib.import_module(f"{page_modules.__name__}.{name}").pages for name in names]


def render(call: Call, template: str | Template, /, *, under: str = "", **values: Any) -> web.Response:
    """`under` is the path of the menu entry to mark, if the page's own path does not begin with it."""
    menu = sorted(entry for pages in all_pages() for entry in pages.menu if call.may(entry.role))
    frame = {
        "call": call,
        "plant": call.plant,
        "may": call.may,
        "query": call.request.query,
        "menu": menu,
        "under": under or "/" + call.request.path.split("/")[1],
        "theme": call.request.cookies.get("theme", ""),
    }
    text = templates.get_template(template).render(frame | values)
    return web.Response(text=text, content_type="text/html", headers=HEADERS)


def refusal_page(call: Call, refusal: Refusal) -> web.Response:
    status = 404 if isinstance(refusal, NotFound) else 403 if isinstance(refusal, Forbidden) else 400
    response = render(call, "refusal.html", status=status, sentence=str(refusal))
    response.set_status(status)
    return response
