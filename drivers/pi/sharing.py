"""One request for all the streams that ask the same thing at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from tagwright.drivers.pi.errors import Rejected
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import Refusal

GATHER_S = 0.005
MAX_QUERY_LENGTH = 3600  # which keeps a URL under 4 KB

K = TypeVar("K")
T = TypeVar("T")


def grouped(keys: Iterable[K], length_of: Callable[[K], int]) -> Iterator[list[K]]:
    group: list[K] = []
    room = MAX_QUERY_LENGTH
    for key in keys:
        length = length_of(key)
        if group and length > room:
            yield group
            group, room = [], MAX_QUERY_LENGTH
        group.append(key)
        room -= length
    if group:
        yield group


class Shared(Generic[K, T]):
    """One bad key can make PI reject a whole group, or leave others out. Those are then asked one by one."""

    def __init__(
        self,
        one: Callable[[K], Awaitable[T]],
        many: Callable[[Sequence[K]], Awaitable[Iterable[tuple[K, T | Refusal]]]],
        length_of: Callable[[K], int],
        clock: Clock,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._one, self._many, self._length_of = one, many, length_of
        self._clock = clock
        self._spawn = spawn
        self._waiting: dict[K, list[asyncio.Future[T | Refusal]]] = {}

    async def ask(self, key: K, *, alone: bool = False) -> T:
        if alone:
            return await self._one(key)
        if not self._waiting:
            self._spawn(self._gather())
        answer: asyncio.Future[T | Refusal] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, []).append(answer)
        if isinstance(outcome := await answer, Refusal):
            raise outcome
        return outcome

    async def _gather(self) -> None:
        await self._clock.sleep(GATHER_S)
        waiting, self._waiting = self._waiting, {}
        for keys in grouped(waiting, self._length_of):
            self._spawn(self._send({key: waiting[key] for key in keys}))

    async def _send(self, group: dict[K, list[asyncio.Future[T | Refusal]]]) -> None:
        keys = list(group)
        outcomes: dict[K, T | Refusal]
        try:
            outcomes = dict(await self._many(keys)) if len(keys) > 1 else {keys[0]: await self._one(keys[0])}
        except Refusal as refusal:
            outcomes = {} if isinstance(refusal, Rejected) and len(keys) > 1 else dict.fromkeys(keys, refusal)
        for key, answers in group.items():
            if key not in outcomes:
                self._spawn(self._send({key: answers}))
                continue
            for answer in answers:
                if not answer.done():
                    answer.set_result(outcomes[key])
