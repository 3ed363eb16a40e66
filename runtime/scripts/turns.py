"""Lets jobs that share a key be processed one at a time, in the order they asked."""

from collections import deque
from collections.abc import Callable, Hashable

from tagwright.runtime.scripts.job import Job


class Turns:
    def __init__(self, admit: Callable[[Job], None]) -> None:
        self._admit = admit
        self._lines: dict[Hashable, deque[Job]] = {}  # a key is here while some job has its turn

    def request(self, job: Job) -> None:
        if job.turn in self._lines:
            self._lines[job.turn].append(job)
            return
        if job.turn is not None:
            self._lines[job.turn] = deque()
            job.has_turn = True
        self._admit(job)

    def release(self, job: Job) -> None:
        if not job.has_turn:
            return
        job.has_turn = False
        if line := self._lines[job.turn]:
            line[0].has_turn = True
            self._admit(line.popleft())
        else:
            del self._lines[job.turn]
