"""Hashing passwords with Argon2id: in a thread, and one at a time, which bounds its memory."""

import asyncio
import unicodedata
from typing import TYPE_CHECKING

from tagwright.actors.plant.plant import Plant

if TYPE_CHECKING:
    from argon2 import PasswordHasher

# glibc gives a block of this size back to the system at once. A smaller one would stay with the process.
MEMORY_KIB = 32 << 10
PASSES = 2


def _hasher() -> "PasswordHasher":
    from argon2 import PasswordHasher

    return PasswordHasher(time_cost=PASSES, memory_cost=MEMORY_KIB, parallelism=1)


def _normalised(password: str) -> str:
    """Keyboards differ in how they encode an accent."""
    return unicodedata.normalize("NFKC", password)


def _hash(password: str) -> str:
    return _hasher().hash(_normalised(password))


def _matches(password: str, hashed: str | None) -> bool:
    from argon2.exceptions import VerifyMismatchError

    if hashed is None:
        _hash(password)  # The time of the answer must not tell who has an account.
        return False
    try:
        return _hasher().verify(hashed, _normalised(password))
    except VerifyMismatchError:
        return False


class Passwords:
    def __init__(self, _plant: Plant) -> None:
        self._turn = asyncio.Lock()

    async def hash(self, password: str) -> str:
        async with self._turn:
            return await asyncio.to_thread(_hash, password)

    async def matches(self, password: str, hashed: str | None) -> bool:
        async with self._turn:
            return await asyncio.to_thread(_matches, password, hashed)
