"""State and messages as they may be shown: short, and without secrets."""

import math
import re
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import quote

from pydantic import SecretStr

from tagwright.actors.plant.parts import parts_of
from tagwright.actors.plant.plant import Plant
from tagwright.runtime.messages import Message
from tagwright.runtime.secrets import all_secrets

HIDDEN = "(hidden)"
MAX_CHARS = 500
MAX_ITEMS = 30
MAX_PARTS = 300
SHORTEST_SOUGHT = 4  # A shorter secret is hidden only where it stands alone, or it would garble all text.

_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token|api.?key|private.?key|authorization|cookie|credential", re.I
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")


class Censor:
    """For one answer, so that it knows the secrets of that moment.

    Actors hold no secret themselves, but a server may echo one in a reply or an error, which then travels.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._parts_left = 0

    @cached_property
    def _secrets(self) -> list[str]:
        typed_in = parts_of([self._plant.settings, *self._plant.specs["devices"].values()])
        secrets = {part.get_secret_value() for part in typed_in if isinstance(part, SecretStr)}
        secrets |= all_secrets(self._plant.data_folder)
        # A header's secret may be `Bearer TOKEN`, of which a server repeats only the token.
        secrets |= {
            secret.partition(" ")[2] for secret in secrets if secret.startswith(("Bearer ", "Basic "))
        }
        secrets |= {quote(secret, safe="", errors="replace") for secret in secrets}
        return sorted(filter(None, secrets), key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= SHORTEST_SOUGHT or text == secret:
                text = text.replace(secret, HIDDEN)
        text = _LOGIN_IN_URL.sub(HIDDEN, text[: 4 * MAX_CHARS])
        return text if len(text) <= MAX_CHARS else f"{text[:MAX_CHARS]}…"

    def data(self, value: Any) -> Any:
        self._parts_left = MAX_PARTS
        return self._part(value)

    def message(self, message: Message) -> dict[str, Any]:
        content, cause = _meaning_of(message)
        return {"verb": message[0], "content": self.data(content), "cause": cause and self.text(cause[0])}

    def _part(self, value: Any) -> Any:
        self._parts_left -= 1
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bytes):
            return f"({len(value):,} packed bytes)"
        if not isinstance(value, dict | tuple | list):
            return str(value) if isinstance(value, float) and not math.isfinite(value) else value
        room = max(0, min(MAX_ITEMS, self._parts_left))
        more = f"{len(value) - room:,} more" if len(value) > room else None
        if not isinstance(value, dict):
            return [*map(self._part, value[:room]), *([f"({more})"] if more else [])]
        shown = {self.text(str(key)): self._field(key, item) for key, item in islice(value.items(), room)}
        return shown | {"…": more} if more else shown

    def _field(self, key: Any, value: Any) -> Any:
        return HIDDEN if value is not None and _SECRET_NAME.search(str(key)) else self._part(value)


def _meaning_of(message: Message) -> tuple[Any, Any]:
    """What a message says, and its cause, without the parts that are only there for speed."""
    match message:
        case ("update" | "event", _, (variables, cause, bytes()), *_) | ("message", (variables, cause, _), _):
            return variables, cause
        case ("write", value, tuple() as cause, int() | float()):
            return value, cause
        case ("reading" | "written", (value, quality, reason), cause, _):
            return {"value": value, "quality": quality} | ({"reason": reason} if reason else {}), cause
        case ("write" | "written", str() as path, value, cause):
            return {path: value}, cause
        case ("readings", readings):
            return {each[0]: each[1] if each[2] == "good" else f"({each[2]})" for each in readings}, None
        case (_, only):
            return only, None
    return message[1:] or None, None
