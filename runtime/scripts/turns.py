"""Lets jobs that share a key be processed one at a time, in the order they asked.

A round trip for each would be slow, so the job whose turn it is takes those behind it along in its batch.
They hold the turn together. One that has to leave that batch goes back to the head of the line, so the
turn is never in two workers.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from tagwright.runtime.scripts.job import Job
from tagwright.runtime.scripts.script import Outcome
from tagwright.runtime.scripts.tape import MAX_NOTED_READS


class _Line:
    def __init__(self) -> None:
        self.waiting: deque[Job] = deque()
        self.holders = 1
        self.room = 1
        """How many may go along. It shrinks when some come back, so little is processed in vain."""


class Turns:
    def __init__(self, admit: Callable[[Job], None]) -> None:
        self._admit = admit
        self._lines: dict[Hashable, _Line] = {}  # a key is here while some job has its turn

    def __bool__(self) -> bool:
        return bool(self._lines)

    def count_waiting(self) -> int:
        return sum(len(line.waiting) for line in self._lines.values())

    def request(self, job: Job) -> None:
        if job.turn in self._lines:
            self._lines[job.turn].waiting.append(job)
            return
        if job.turn is not None:
            self._lines[job.turn] = _Line()
            job.has_turn = True
        self._admit(job)

    def companions(self, job: Job, most: int) -> Iterator[Job]:
        """A script that has begun cannot simply be run again, so it goes alone."""
        if job.conversation is None:
            line = self._lines[job.turn]
            count, line.room = min(line.room, most), min(2 * line.room + 1, most)
            while line.holders <= count and line.waiting and line.waiting[0].conversation is None:
                line.holders += 1
                line.waiting[0].has_turn = True
                yield line.waiting.popleft()

    def give_back(self, job: Job) -> bool:
        """Tells whether it is in the line again. The last one to hold the turn keeps it."""
        if not job.has_turn or (line := self._lines[job.turn]).holders == 1:
            return False
        job.has_turn = False
        line.waiting.appendleft(job)
        line.holders -= 1
        line.room = line.holders - 1
        return True

    def release(self, job: Job) -> None:
        if not job.has_turn:
            return
        job.has_turn = False
        line = self._lines[job.turn]
        if line.holders > 1:
            line.holders -= 1
        elif line.waiting:
            line.waiting[0].has_turn = True
            self._admit(line.waiting.popleft())
        else:
            del self._lines[job.turn]


def too_early(jobs: Sequence[Job | None], outcomes: Sequence[Any], details: Sequence[Any]) -> list[int]:
    """The places of a report from which on a turn's scripts read what one before them has yet to write."""
    reads = {index: paths for index, paths, _, _ in details}
    written: dict[Hashable, set[str]] = {}
    spoilt: set[Hashable] = set()
    places = []
    for index, (job, fields) in enumerate(zip(jobs, outcomes, strict=False)):
        if job is None or not job.has_turn:
            continue
        earlier, paths = written.setdefault(job.turn, set()), reads.get(index, ())
        if job.turn in spoilt or (earlier and len(paths) >= MAX_NOTED_READS) or not earlier.isdisjoint(paths):
            spoilt.add(job.turn)
            places.append(index)
        else:
            earlier.update(note[1] for note in Outcome(*fields).notes if note[0] == "write")
    return places
