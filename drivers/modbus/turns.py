"""Who uses a line next."""

import asyncio
from collections import deque

MAX_WRITES_IN_A_ROW = 8


class Turns:
    """A lock that serves writes before reads, but not so that a flood of writes stops all polling."""

    def __init__(self) -> None:
        self._is_taken = False
        self._writes: deque[asyncio.Future[None]] = deque()
        self._reads: deque[asyncio.Future[None]] = deque()
        self._writes_in_a_row = 0

    async def take(self, *, to_write: bool) -> None:
        if not self._is_taken:
            self._is_taken = True
            return
        turn = asyncio.get_running_loop().create_future()
        (self._writes if to_write else self._reads).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back()
            raise

    def give_back(self) -> None:
        while self._writes or self._reads:
            if self._writes and (not self._reads or self._writes_in_a_row < MAX_WRITES_IN_A_ROW):
                turn = self._writes.popleft()
                self._writes_in_a_row += 1
            else:
                turn = self._reads.popleft()
                self._writes_in_a_row = 0
            if not turn.cancelled():
                turn.set_result(None)
                return
        self._is_taken, self._writes_in_a_row = False, 0
