"""Packs jobs for a worker. What several of them share is packed once."""

import logging
from collections import deque
from collections.abc import Callable
from typing import Any

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import pack
from tagwright.runtime.scripts.job import Job
from tagwright.runtime.scripts.process import WorkerProcess
from tagwright.runtime.scripts.script import Limits, Plant

log = logging.getLogger(__name__)

# Small enough that the service can handle one report while the worker is at the next batch.
MAX_JOBS = 200
MAX_TAGS = 2_000
MAX_BYTES = 1 << 20
CACHE_BYTES = 24 << 20


def read_tag(plant: Plant, path: str) -> Any:
    """What `tag_info` gives, or the text of its refusal."""
    try:
        return plant.tag_info(path)
    except Refusal as refusal:
        return str(refusal)
    except Exception:
        log.exception("Internal error while a script read a tag")
        return f'Tag "{path}" could not be read because of an internal error'


class Batch:
    def __init__(self, worker: WorkerProcess, limits: Limits) -> None:
        self._worker = worker
        self._limits = limits
        self.jobs: list[Job | None] = []
        self._entries: list[tuple[Any, ...]] = []
        self._sources: list[str] = []
        self._variables: list[bytes] = []
        self._variable_places: dict[int, int | None] = {id(None): None}
        self._paths: set[str] = set()
        self._room_bytes = MAX_BYTES
        self._drop_sources = False

    def fill(self, queue: deque[Job], leave_out: Callable[[Job, str | None], None]) -> None:
        """Take jobs while there is room. One that has ended or cannot be sent goes to `leave_out`."""
        jobs, entries, paths = self.jobs, self._entries, self._paths
        source_places, variable_places = self._worker.sources, self._variable_places
        if not jobs and self._worker.source_bytes > CACHE_BYTES:
            source_places.clear()
            self._worker.source_bytes, self._drop_sources = 0, True
        for _ in range(min(len(queue), MAX_JOBS - len(jobs))):
            job = queue.popleft()
            if job.done is None:
                leave_out(job, None)
                continue
            script, room_before = job.script, self._room_bytes
            try:
                if script.source not in source_places:
                    self._add_source(script.source)
                if id(job.variables) not in variable_places:
                    self._variables.append(self._counted(pack(job.variables)))
                    variable_places[id(job.variables)] = len(self._variables) - 1
                if script.uses_trigger and job.trigger is not None:
                    job.packed_trigger = self._counted(job.packed_trigger or pack(job.trigger()))
            except Exception as error:
                if not isinstance(error, Refusal):
                    log.exception("Internal error while preparing a script")
                leave_out(job, f"The script could not be started: {error}")
                continue
            past = job.conversation and job.conversation.past()
            source, variables = source_places[script.source], variable_places[id(job.variables)]
            entries.append((id(job), source, variables, job.packed_trigger, past))
            jobs.append(job)
            if script.last_read:
                paths.update(script.last_read)
                if len(paths) >= MAX_TAGS:
                    break
            # One large value may be shared by all the jobs that follow.
            if self._room_bytes < 0 and self._room_bytes < room_before < MAX_BYTES:
                break

    def message(self, plant: Plant, now: float | None, time_zone: str | None) -> tuple[Any, ...]:
        """In the form that `worker` describes."""
        tags = {path: read_tag(plant, path) for path in self._paths}
        forgotten, self._worker.forgotten = self._worker.forgotten, []
        work = self._entries, self._sources, self._variables
        return *work, tags, now, time_zone, forgotten, self._drop_sources

    def _add_source(self, source: str) -> None:
        if len(source) > self._limits.source_chars:
            raise Refusal(f"it is longer than the limit of {self._limits.source_chars:,} characters")
        try:
            self._counted(source.encode())
        except UnicodeEncodeError:
            raise Refusal("it holds a broken Unicode character") from None
        self._sources.append(source)
        self._worker.sources[source] = len(self._worker.sources)
        # Roughly what a compiled script takes.
        self._worker.source_bytes += 1200 + 5 * len(source)

    def _counted(self, packed: bytes) -> bytes:
        self._room_bytes -= len(packed)
        return packed
