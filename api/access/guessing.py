"""Slowing down the guessing of passwords, without letting a guesser shut out the account's owner.

No account is ever locked. Tries are rationed by where they come from, and a browser that has signed in to an
account before has a ration of its own, which nobody else can use up.
"""

import hmac
import ipaddress
import math
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from tagwright.runtime.errors import Refusal

MAX_STRANGERS_AT_ONCE = 16


class TooMany(Refusal):
    def __init__(self, what: str, wait_s: float) -> None:
        self.wait_s = math.ceil(wait_s)
        super().__init__(f"{what}. Try again in {self.wait_s} s.")


class Ration(NamedTuple):
    tries: int
    """At once, after a quiet time."""
    refill_s: float
    """For each further one."""


AT_ONE_ACCOUNT = Ration(5, 15)
FROM_ONE_ADDRESS = Ration(30, 5)
FROM_ALL_ADDRESSES = Ration(50, 2)

Budget = tuple[Ration, *tuple[str, ...]]


def browser_mark(password_hash: str, nonce: str | None = None) -> str:
    """Proves a former sign-in. It needs no storage, and a new password makes it void."""
    nonce = nonce or secrets.token_hex(8)
    return f"{nonce}.{hmac.digest(password_hash.encode(), nonce.encode(), 'sha256').hex()}"


def is_marked(mark: str, password_hash: str) -> bool:
    return mark.isascii() and hmac.compare_digest(mark, browser_mark(password_hash, mark.partition(".")[0]))


class Guesses:
    def __init__(self, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._full_at: dict[Budget, float] = {}
        self._strangers = 0

    @contextmanager
    def attempt(self, email: str, address: str, known_as: str | None) -> Iterator[None]:
        """Costs a try unless the block ends well. It is paid first, so that tries side by side count too."""
        now, is_stranger = self._monotonic(), known_as is None
        self._full_at = full_at = {key: at for key, at in self._full_at.items() if at > now}
        budgets = _budgets(email, address) if known_as is None else [(AT_ONE_ACCOUNT, known_as)]
        wait_s = max(full_at.get(key, now) - now - (key[0].tries - 1) * key[0].refill_s for key in budgets)
        if wait_s > 0:
            raise TooMany("Too many wrong passwords", wait_s)
        if is_stranger and self._strangers >= MAX_STRANGERS_AT_ONCE:
            raise TooMany("Too many are signing in at once", 1)
        for key in budgets:
            full_at[key] = full_at.get(key, now) + key[0].refill_s
        self._strangers += is_stranger
        try:
            yield
        finally:
            self._strangers -= is_stranger
        for key in self._full_at.keys() & budgets:
            self._full_at[key] -= key[0].refill_s


def _budgets(email: str, address: str) -> list[Budget]:
    budgets: list[Budget] = [(AT_ONE_ACCOUNT, address, email), (FROM_ONE_ADDRESS, address)]
    # So the machine itself, and a tunnel to it, stay open however many addresses are guessing.
    if not ipaddress.ip_address(address).is_loopback:
        budgets.append((FROM_ALL_ADDRESSES, email))
    return budgets
