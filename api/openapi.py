"""The OpenAPI document, made from the routes and their models."""

import inspect
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from tagwright.api.answers import Error
from tagwright.api.schema import schemas_of
from tagwright.api.web import PREFIX, Route

_PARAMETER = re.compile(r"\{(\w+)(?::((?:[^{}]|\{[^{}]*\})+))?\}")
_CHOICE = re.compile(r"\{\w+:(\w+(?:\|\w+)+)\}")
_SCHEMAS = "#/components/schemas"


def openapi(routes: Sequence[Route]) -> dict[str, Any]:
    routes = [_completed(route) for route in routes if not route.is_page]
    types = {
        (number, part): getattr(route, part)
        for number, route in enumerate(routes)
        for part in ("body", "query", "answer")
        if getattr(route, part) is not None
    }
    schemas, shared = schemas_of({**types, "error": Error}, _SCHEMAS)
    paths: dict[str, Any] = {}
    for number, route in enumerate(routes):
        body, query, answer = (schemas.get((number, part)) for part in ("body", "query", "answer"))
        query = shared[query["$ref"].rpartition("/")[2]] if query else {}
        for path in _spelled_out(route.path):
            operation = _operation(route._replace(path=path), body, query, answer)
            paths.setdefault(_PARAMETER.sub(r"{\1}", path), {})[route.method.lower()] = operation
    refusal = {"description": "Refused", "content": {"application/json": {"schema": schemas["error"]}}}
    cookie = {"type": "apiKey", "in": "cookie", "name": "tagwright_session"}
    cookie["description"] = "Set by POST /api/v1/login. If the address has a port, the name ends in _PORT."
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tagwright", "version": version("tagwright")},
        "security": [{"token": []}, {"session": []}],
        "paths": dict(sorted(paths.items())),
        "components": {
            "schemas": shared,
            "responses": {"Refusal": refusal},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}, "session": cookie},
        },
    }


def _completed(route: Route) -> Route:
    """With what the route does not say taken from its handler, so that it is not written twice."""
    handler = inspect.unwrap(route.handler)
    used = dict(re.findall(r"\bcall\.(body|query)\((\w+)\)", inspect.getsource(handler)))
    models = {part: handler.__globals__.get(name) for part, name in used.items() if not getattr(route, part)}
    summary = route.summary or inspect.getdoc(handler) or handler.__name__.replace("_", " ").capitalize()
    return route._replace(summary=" ".join(summary.partition("\n\n")[0].split()).removesuffix("."), **models)


def _spelled_out(path: str) -> Iterator[str]:
    """`/{verb:pause|resume}` is two paths."""
    if (choice := _CHOICE.search(path)) is None:
        yield path
        return
    for word in choice[1].split("|"):
        yield from _spelled_out(path.replace(choice[0], word))


def _operation(route: Route, body: Any, query: dict[str, Any], answer: Any) -> dict[str, Any]:
    words = re.findall(r"\w+", _PARAMETER.sub(r"by/\1", route.path).removeprefix(PREFIX))
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _path_schema(pattern)}
        for name, pattern in _PARAMETER.findall(route.path)
    ]
    parameters += [
        {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        for name, schema in query.get("properties", {}).items()
    ]
    done: dict[str, Any] = {"description": "Done"}
    if route.status != 204:
        done["content"] = {route.media_type: {"schema": answer or {}}}
    operation = {
        "operationId": route.method.lower() + "".join(map(str.title, words)),
        "summary": route.summary,
        "description": "Needs no sign-in." if route.role == "anyone" else f"Needs the role {route.role}.",
        "x-role": route.role,
        "tags": words[:1],
        "parameters": parameters,
        "responses": {str(route.status): done, "default": {"$ref": "#/components/responses/Refusal"}},
    }
    if route.role == "anyone":
        operation["security"] = []
    if body is not None:
        operation["requestBody"] = {"content": {"application/json": {"schema": body}}}
    return operation


def _path_schema(pattern: str) -> dict[str, Any]:
    return (
        {"type": "integer", "minimum": 0} if pattern.startswith(r"\d") else {"type": "string", "minLength": 1}
    )
