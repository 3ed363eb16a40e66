"""The people who may sign in. From Python: `await plant.service(Users).create(email, password, role)`."""

import asyncio
import re
import secrets
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tagwright.actors.appliance import PYTHON
from tagwright.actors.causes import Cause
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.saving import save
from tagwright.api.access.passwords import Passwords
from tagwright.api.access.roles import UserRole
from tagwright.runtime.clock import rfc3339
from tagwright.runtime.errors import Conflict, NotFound, Refusal
from tagwright.runtime.model import Model

MAX_USERS = 1000
MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1000

User = dict[str, Any]
"""`id`, `email`, `role`, `hash`, `created`, and `epoch`: how many passwords it has had before this one."""


def plain_email(text: str) -> str:
    return text.strip().lower()


def _check_email(text: str) -> str:
    email = plain_email(text)
    if not (re.fullmatch(r"[^\s@/:]+@[^\s@/:]+", email) and email.isprintable()):
        raise ValueError("must be an e-mail address, such as ada@example.com")
    return email


def _check_password(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise ValueError(f"must have at least {MIN_PASSWORD_LENGTH} characters")
    return password


Email = Annotated[str, Field(max_length=254, examples=["ada@example.com"]), AfterValidator(_check_email)]
NewPassword = Annotated[
    str,
    Field(max_length=MAX_PASSWORD_LENGTH, json_schema_extra={"minLength": MIN_PASSWORD_LENGTH}),
    AfterValidator(_check_password),
]


class NewUser(Model):
    email: Email
    password: NewPassword
    role: UserRole = "viewer"


class UserChange(Model):
    """What is left out stays as it is."""

    email: Email | None = None
    password: NewPassword | None = None
    role: UserRole | None = None


def shown_user(user: User) -> dict[str, Any]:
    return {key: user[key] for key in ("id", "email", "role")} | {"createdAt": rfc3339(user["created"])}


class Users:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._table = plant.store.tables["users"]
        self._passwords = plant.service(Passwords)
        self._lock = asyncio.Lock()

    def by_email(self) -> dict[str, User]:
        return {user["email"]: user for _, user in self._table.items()}

    def with_id(self, user_id: str) -> User | None:
        user: User | None = self._table.get(user_id)
        return user

    def find(self, key: str) -> User:
        """By id or by e-mail address."""
        if (user := self.with_id(key) or self.by_email().get(plain_email(key))) is None:
            raise NotFound(f'there is no user "{key}"')
        return user

    async def create(self, email: str, password: str, role: UserRole, cause: Cause = PYTHON) -> User:
        new = NewUser(email=email, password=password, role=role)
        async with self._lock:
            self._check_free(new.email)
            if len(self.by_email()) >= MAX_USERS:
                raise Refusal(f"there may be {MAX_USERS:,} users")
            user: User = {"id": secrets.token_hex(8), "email": new.email, "role": role, "epoch": 0}
            user |= {"hash": await self._passwords.hash(password), "created": self._plant.clock.now()}
            await save(self._plant, self._table, user["id"], user, cause, "user.create", new.email, role=role)
            return user

    async def change(self, key: str, change: UserChange, cause: Cause) -> User:
        """A new password ends the user's sessions."""
        async with self._lock:
            old = self.find(key)
            details = change.model_dump(exclude_none=True, exclude={"password"})
            user = old | details
            if user["email"] != old["email"]:
                self._check_free(user["email"])
            if change.password is not None:
                user |= {"hash": await self._passwords.hash(change.password), "epoch": old["epoch"] + 1}
                details["passwordChanged"] = True
            await save(
                self._plant, self._table, old["id"], user, cause, "user.change", old["email"], **details
            )
            return user

    async def delete(self, key: str, cause: Cause) -> None:
        async with self._lock:
            user = self.find(key)
            await save(self._plant, self._table, user["id"], None, cause, "user.delete", user["email"])

    def _check_free(self, email: str) -> None:
        if email in self.by_email():
            raise Conflict(f'the user "{email}" already exists')
