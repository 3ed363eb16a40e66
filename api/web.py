"""What every route uses: its role, the request's parts as models, and JSON answers."""

import asyncio
import heapq
import json
import re
from collections.abc import Awaitable, Callable, Collection
from itertools import islice
from typing import Annotated, Any, NamedTuple, TypeVar

from aiohttp import web
from pydantic import AfterValidator, Field, ValidationError

from tagwright.actors import Appliance
from tagwright.actors.causes import Cause, root
from tagwright.actors.plant.known import Known
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.problems import Invalid, Problem, problems_in
from tagwright.api.access.roles import Caller
from tagwright.api.access.roles import Role as Role
from tagwright.runtime.messages import EMPTY, freeze
from tagwright.runtime.model import Model, checked

PREFIX = "/api/v1"
APPLIANCE = web.AppKey("appliance", Appliance)
MAX_BODY_VALUES = 100_000
MAX_PROBLEMS = 20  # Each looks for what was meant, and a stranger can ask for that at the sign-in.
BODY_TIMEOUT_S = 30.0
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')

Handler = Callable[["Call"], Awaitable[Any]]
M = TypeVar("M", bound=Model)


def json_response(data: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    # An error may repeat a part of the request that is not valid Unicode.
    body = json.dumps(data, ensure_ascii=False, allow_nan=False).encode(errors="replace")
    return web.Response(
        body=body, status=status, headers=headers, content_type="application/json", charset="utf-8"
    )


Variables = Annotated[dict[str, Any] | None, AfterValidator(lambda given: checked(freeze, given or EMPTY))]


class Route(NamedTuple):
    method: str
    path: str
    role: Role
    handler: Handler
    status: int = 200
    """Of a good answer."""
    # The rest is for OpenAPI alone, which finds `call.body(Model)` and `call.query(Model)` by itself.
    summary: str | None = None
    """Instead of the handler's docstring or name."""
    body: Any = None
    query: type[Model] | None = None
    answer: Any = None
    media_type: str = "application/json"

    @property
    def is_page(self) -> bool:
        """Whether it is the console's, and so better served by the sign-in page than by a 401."""
        return not self.path.startswith(f"{PREFIX}/") and self.path not in ("/metrics", "/healthz")


class Routes(list[Route]):
    """A handler takes a `Call`, and gives JSON data or a response."""

    def __init__(self, *mounts: str) -> None:
        self._mounts = mounts or (PREFIX,)

    def add(self, method: str, path: str, role: Role, **more: Any) -> Callable[[Handler], Handler]:
        """`more` is any of the further fields of `Route`."""

        def register(handler: Handler) -> Handler:
            self.extend(Route(method, mount + path, role, handler, **more) for mount in self._mounts)
            return handler

        return register


class Page(Model):
    limit: int = Field(100, ge=1, le=1000)


class NamedPage(Page):
    """Of a list in the order of its names."""

    limit: int = Field(1000, ge=1, le=1000)
    after: str = ""

    def of(self, name: str, keys: Collection[str], show: Callable[[str], Any]) -> dict[str, Any]:
        first = heapq.nsmallest(self.limit + 1, filter(self.after.__lt__, keys))
        next_after = first[-2] if len(first) > self.limit else None
        return {name: [show(key) for key in first[: self.limit]], "nextAfter": next_after, "total": len(keys)}


class NumberedPage(Page):
    """Of a list that is newest first."""

    before: int | None = Field(None, ge=0, lt=1 << 63)


class Call:
    def __init__(self, request: web.Request, caller: Caller) -> None:
        self.request = request
        self.caller = caller
        self.appliance = request.app[APPLIANCE]
        self.plant: Plant = self.appliance.plant

    def __getitem__(self, name: str) -> str:
        return self.request.match_info[name]

    @property
    def user(self) -> str:
        """Empty for one who is not signed in."""
        return self.caller.name

    @property
    def role(self) -> Role:
        return self.caller.role

    def may(self, role: Role) -> bool:
        return self.caller.may(role)

    @property
    def address(self) -> str:
        return self.request.remote or "127.0.0.1"

    @property
    def cause(self) -> Cause:
        return root(f"user/{self.user}")

    def query(self, model: type[M]) -> M:
        """Empty parameters count as not given, as a form sends them."""
        return self.parse(model, {name: value for name, value in self.request.query.items() if value})

    async def json(self) -> Any:
        """The body as plain JSON data. No body is an empty object."""
        try:
            data = json.loads(await self._read() or b"{}", object_pairs_hook=_without_repeats)
        except web.RequestPayloadError:
            raise Invalid([Problem("The body is not encoded as its headers say")]) from None
        except ValueError as error:
            raise Invalid([Problem(f"The body is not JSON: {error}")]) from None
        except RecursionError:
            raise Invalid([Problem("The body is nested too deeply")]) from None
        freeze(data)
        return data

    async def _read(self) -> bytes:
        if self.request.headers.get("Content-Encoding", "identity") != "identity":
            raise Invalid([Problem("The body must not be compressed")])
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S):
                body = await self.request.read()
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        # Each value costs the loop microseconds, so they are counted before any is built.
        if (
            _values_in(body) > MAX_BODY_VALUES
            and _values_in(_STRING.sub(b"", body, 2 * MAX_BODY_VALUES)) > MAX_BODY_VALUES
        ):
            raise Invalid([Problem(f"The body has more than {MAX_BODY_VALUES:,} values")])
        return body

    async def body(self, model: type[M]) -> M:
        return self.parse(model, await self.json())

    def view(self, section: str, key: str) -> dict[str, Any]:
        """A definition and how it is doing, as the caller may see it."""
        return self.caller.shown(section, self.appliance.definitions.view(section, key))

    def definition(self, section: str, data: Any) -> Any:
        """The model of a definition that fits the plant, and that the caller may save or try."""
        spec = self.appliance.definitions.check(section, data).spec
        self.caller.require_for(spec)
        return spec

    def parse(self, model: type[M], data: Any) -> M:
        try:
            return model.model_validate(data, context=Known(self.plant.specs))
        except ValidationError as error:
            raise Invalid(list(islice(problems_in(error, data), MAX_PROBLEMS))) from None


def _values_in(text: bytes) -> int:
    return sum(map(text.count, b",[{"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise Invalid([Problem("is given twice", key[:200])])
        fields[key] = value
    return fields


def numbered_page(name: str, items: list[dict[str, Any]], limit: int) -> dict[str, Any]:
    """`items` was fetched with a limit one higher, to learn whether more follow."""
    return {name: items[:limit], "nextBefore": items[limit - 1]["id"] if len(items) > limit else None}
