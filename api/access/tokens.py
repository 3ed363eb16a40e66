"""API tokens. The store has only their hashes, and the admin's own lives in the data folder."""

import asyncio
import hmac
import secrets
from typing import Any

from pydantic import Field

from tagwright.actors.causes import Cause
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.saving import save
from tagwright.api.access.roles import Caller, UserRole
from tagwright.api.access.storing import digest
from tagwright.api.data_folder import TOKEN_FILE, write_private
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Conflict, NotFound, Refusal
from tagwright.runtime.model import Model, Name

MAX_TOKENS = 1000
ADMIN = Caller("admin", "admin")


class NewToken(Model):
    name: Name
    role: UserRole = "viewer"
    expires_in_days: float | None = Field(None, gt=0, le=36_500)
    """Left out, it works until it is revoked."""


def _new_secret() -> str:
    # The prefix lets scanners of source code know it, and keeps it from looking like a command's option.
    return f"tw_{secrets.token_urlsafe(32)}"


def _shown(token: dict[str, Any]) -> dict[str, Any]:
    times = {name: token[name] and rfc3339(token[name]) for name in ("createdAt", "expiresAt")}
    return token | times


class Tokens:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._table = plant.store.tables["tokens"]
        self._file = plant.data_folder / TOKEN_FILE
        self._lock = asyncio.Lock()
        try:
            secret = self._file.read_text("utf-8-sig", "replace").strip() if self._file.exists() else ""
        except OSError as error:
            raise Refusal(f"{self._file} cannot be used: {error.strerror}") from None
        self._admin_digest = digest(secret or self._write_admin_token())

    def _write_admin_token(self) -> str:
        secret = _new_secret()
        write_private(self._file, f"{secret}\n".encode())
        return secret

    def caller(self, secret: str) -> Caller | None:
        key = digest(secret)
        if hmac.compare_digest(key, self._admin_digest):
            return ADMIN
        token = self._table.get(key)
        if token is None or (token["expiresAt"] and token["expiresAt"] <= self._plant.clock.now()):
            return None
        return Caller(f"token:{token['name']}", token["role"])

    def by_name(self) -> dict[str, dict[str, Any]]:
        own = {"id": ADMIN.name, "name": TOKEN_FILE, "role": ADMIN.role}
        own |= dict.fromkeys(("createdBy", "createdAt", "expiresAt"))  # type: ignore[arg-type]
        return {TOKEN_FILE: own} | {token["name"]: _shown(token) for _, token in self._table.items()}

    def find(self, key: str) -> dict[str, Any]:
        """By id or by name."""
        tokens = self.by_name()
        if (token := {each["id"]: each for each in tokens.values()}.get(key) or tokens.get(key)) is None:
            raise NotFound(f'there is no token "{key}"')
        return token

    async def create(self, new: NewToken, cause: Cause) -> dict[str, Any]:
        """The answer has the token itself, which nothing can show again."""
        async with self._lock:
            if new.name in (existing := self.by_name()):
                raise Conflict(f'the token "{new.name}" already exists')
            if len(existing) >= MAX_TOKENS:
                raise Refusal(f"there may be {MAX_TOKENS:,} tokens")
            secret, now = _new_secret(), self._plant.clock.now()
            token = {
                "id": secrets.token_hex(8),
                "name": new.name,
                "role": new.role,
                "createdBy": cause[0].removeprefix("user/"),
                "createdAt": now,
                "expiresAt": new.expires_in_days and now + new.expires_in_days * 24 * 3600,
            }
            await save(
                self._plant,
                self._table,
                digest(secret),
                token,
                cause,
                "token.create",
                new.name,
                role=new.role,
            )
            return _shown(token) | {"token": secret}

    async def revoke(self, key: str, cause: Cause) -> None:
        """The admin's own is replaced, so that local commands go on working."""
        async with self._lock:
            token = self.find(key)
            if token["id"] == ADMIN.name:
                self._admin_digest = digest(await asyncio.to_thread(self._write_admin_token))
                self._plant.audit.note(cause, "token.revoke", TOKEN_FILE)
                return
            row = next(row for row, stored in self._table.items() if stored["id"] == token["id"])
            await save(self._plant, self._table, row, None, cause, "token.revoke", token["name"])
