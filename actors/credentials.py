"""Passwords and tokens that were typed into a request's URL or headers. They are used, and never shown."""

import re
from typing import Any

from pydantic import (
    SecretStr,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from tagwright.runtime.errors import BadField
from tagwright.runtime.model import Model
from tagwright.runtime.secrets import STARS, STARS_REFUSED

EXACT, PORTABLE = "exact", "portable"
"""Contexts for a dump: with the credentials, to compare; and with secrets in their place, to export."""

_LOGIN = re.compile(r"(\s*https?://)([^/?#]+)@", re.IGNORECASE)
_HEADER = re.compile(
    r"authoriz|token|secret|passw|cookie|(?<!idempotency)[-_]key$|apikey|auth$", re.IGNORECASE
)


def _with_login(url: str, login: str) -> str:
    found = _LOGIN.match(url)
    return url if found is None or "{{" in found[2] else found[1] + login + url[found.end() :]


def _typed_headers(fields: dict[str, Any]) -> list[str]:
    headers = fields.get("headers")
    return [
        name
        for name, value in (headers.items() if isinstance(headers, dict) else ())
        if isinstance(value, str) and "{{" not in value and _HEADER.search(name)
    ]


def starred(fields: dict[str, Any]) -> dict[str, Any]:
    if isinstance(url := fields.get("url"), str):
        fields = fields | {"url": _with_login(url, f"{STARS}@")}
    if names := _typed_headers(fields):
        fields = fields | {"headers": fields["headers"] | dict.fromkeys(names, STARS)}
    return fields


def _portable(fields: dict[str, Any]) -> dict[str, Any]:
    names, url = _typed_headers(fields), fields.get("url", "")
    if (bare := _with_login(url, "")) != url:
        fields["url"] = bare
        names += ["Authorization"] if fields["kind"] == "http" else []
    if names:
        fields["headers"] = fields.get("headers", {}) | dict.fromkeys(names, SecretStr(""))
    return fields


class WithCredentials(Model):
    # For a model with a `url`, and perhaps `headers`. No docstring, which its subclasses would show.

    @model_validator(mode="after")
    def _refuse_stars(self) -> Any:
        fields = vars(self)
        if f"://{STARS}@" in fields["url"]:
            raise BadField(STARS_REFUSED, "url")
        for name in _typed_headers(fields):
            if fields["headers"][name] == STARS:
                raise BadField(STARS_REFUSED, "headers", name)
        return self

    @model_serializer(mode="wrap")
    def _hide(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        if info.context == PORTABLE:
            return _portable(dump(self))
        return starred(dump(self)) if info.mode_is_json() and info.context != EXACT else dump(self)
