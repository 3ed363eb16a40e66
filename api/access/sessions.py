"""Signing in and out. A session outlives a restart, and the store has only the hash of its cookie."""

import secrets
from typing import Any, NamedTuple

from tagwright.actors.causes import root
from tagwright.actors.plant.plant import Plant
from tagwright.actors.triggers.user import sign_ins
from tagwright.api.access.guessing import Guesses, is_marked
from tagwright.api.access.passwords import Passwords
from tagwright.api.access.roles import Caller, Forbidden, NotSignedIn
from tagwright.api.access.storing import digest
from tagwright.api.access.users import User, UserChange, Users, plain_email

IDLE_S = 12 * 3600
LIFETIME_S = 30 * 24 * 3600
NOTE_USE_EVERY_S = 300
MAX_SESSIONS_PER_USER = 100
UNKNOWN = "(unknown)"


class Session(NamedTuple):
    user_id: str
    epoch: int
    began: float
    used: float


class Sessions:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._table = plant.store.tables["sessions"]
        self._users = plant.service(Users)
        self._passwords = plant.service(Passwords)
        self._guesses = Guesses(plant.clock.monotonic)

    def caller(self, cookie: str) -> Caller | None:
        key, now = digest(cookie), self._plant.clock.now()
        if (row := self._table.get(key)) is None or (user := self._user_of(row)) is None:
            return None
        if now - (session := Session(*row)).used > NOTE_USE_EVERY_S:
            self._table.put(key, tuple(session._replace(used=now)))
        return Caller(user["email"], user["role"], user["id"], key)

    def _user_of(self, row: Any) -> User | None:
        """None for a session that is over."""
        session, now = Session(*row), self._plant.clock.now()
        user = self._users.with_id(session.user_id)
        is_fresh = now - session.used < IDLE_S and abs(now - session.began) < LIFETIME_S
        return user if user and user["epoch"] == session.epoch and is_fresh else None

    async def sign_in(self, email: str, password: str, address: str, mark: str = "") -> tuple[User, str]:
        """Gives the user and the session's cookie. `mark` is what a former sign-in left in the browser."""
        self._plant.check_running()
        email = plain_email(email)
        user = self._users.by_email().get(email)
        with self._guesses.attempt(email, address, mark if user and is_marked(mark, user["hash"]) else None):
            if not await self._passwords.matches(password, user["hash"] if user else None) or user is None:
                # What was typed for an unknown address may well be a password.
                who, error = (email, "wrong password") if user else (UNKNOWN, "there is no such user")
                self._plant.audit.note(root(f"user/{who}"), "user.login", who, error=error, address=address)
                raise NotSignedIn("The e-mail address or the password is wrong.")
        cookie = self._begin(user)
        await self._announce("login", user["id"], email, address)
        return user, cookie

    def _begin(self, user: User) -> str:
        own = []
        for key, row in self._table.items():
            if self._user_of(row) is None:
                self._table.delete(key)
            elif (session := Session(*row)).user_id == user["id"]:
                own.append((session.used, key))
        if len(own) >= MAX_SESSIONS_PER_USER:
            self._table.delete(min(own)[1])
        cookie, now = secrets.token_urlsafe(32), self._plant.clock.now()
        self._table.put(digest(cookie), tuple(Session(user["id"], user["epoch"], now, now)))
        return cookie

    async def sign_out(self, caller: Caller, address: str) -> None:
        if caller.session is not None and caller.user_id is not None:
            self._table.delete(caller.session)
            await self._announce("logout", caller.user_id, caller.name, address)

    async def change_password(self, caller: Caller, current: str, new: str, address: str) -> tuple[User, str]:
        """Ends all the user's sessions, and gives the cookie of a new one."""
        if caller.user_id is None:
            raise Forbidden("A token has no password.")
        user, cause = self._users.find(caller.user_id), root(f"user/{caller.name}")
        with self._guesses.attempt(caller.name, address, caller.session):
            if not await self._passwords.matches(current, user["hash"]):
                self._plant.audit.note(cause, "user.change", caller.name, error="wrong password")
                raise Forbidden("The current password is wrong.")
        user = await self._users.change(user["id"], UserChange(password=new), cause)
        return user, self._begin(user)

    async def _announce(self, verb: str, user_id: str, email: str, address: str) -> None:
        cause = root(f"user/{email}")
        self._plant.audit.note(cause, f"user.{verb}", email, address=address)
        self._plant.service(sign_ins).publish((verb, user_id, email, cause))
        # With a failing disk, people need to get in more than ever.
        await self._plant.store.try_commit()
