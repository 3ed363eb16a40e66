"""The worker process: takes batches of scripts from the service and reports on them.

The service sends `(entries, sources, variables, tags, now, time_zone, forgotten, drop_sources)`. An entry
is `(job, source, variables, trigger, past)`, where the second and third are places in lists, and `past` is
described at `Worker._carry_on`. The worker may ask `("read", path)`, and ends with
`("report", outcomes, details)`.

Nothing that a script does has an effect until it is reported, so the service may run an unreported script
again elsewhere.
"""

import _random
import _thread
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from time import perf_counter
from typing import Any

import msgpack

from tagwright.runtime.scripts.board import Board
from tagwright.runtime.scripts.engine import Engine, EngineFailure
from tagwright.runtime.scripts.tape import MAX_NOTED_READS, Tape

REPORT_AFTER_S = 0.01
COLLECT_AFTER_S = 0.02  # a script that took this long may have left much behind
TAGS_FRESH_S = 0.01

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Worker:
    def __init__(self, line: int, board: Board, limits: dict[str, Any]) -> None:
        # The socket stays open to the last, so the service hears of a crash when there is an exit status.
        self._input = msgpack.Unpacker(os.fdopen(line, "rb", buffering=0, closefd=False), read_size=1 << 16)
        self._output = os.fdopen(line, "wb", closefd=False)
        self._board = board
        self._scripts: list[Any] = []  # the source until it is first used, then what it compiled to
        self._waiting: dict[int, tuple[Any, Tape]] = {}
        self._variables: dict[bytes, Any] = {}  # parsed once, also for batches that follow each other
        self._tags: dict[str, Any] = {}
        self._tags_expire = 0.0
        self._now: float | None = None
        self._time_zone: str | None = None
        # What the script at hand has done. Most do none of it, so `_touched` saves looking.
        self._touched = False
        self._tape = Tape()
        self._read: dict[str, None] = {}
        self._calls: list[str] = []
        self._suspended: Any = None
        self._replaying = False
        random = _random.Random().random
        self._engine = Engine(
            limits,
            readTag=lambda path: self._observe(self._read_tag, path),
            now=lambda: self._observe(time.time if self._now is None else self._now.__float__),
            random=lambda: self._observe(random),
            log=self._log,
            call=self._call,
            suspend=self._suspend,
        )

    def serve(self) -> None:
        for entries, sources, variables, tags, now, time_zone, forgotten, drop_sources in self._input:
            for job in forgotten:
                self._waiting.pop(job, None)
            if drop_sources:
                self._scripts.clear()
            self._scripts += sources
            self._tags, self._tags_expire, self._now = tags, perf_counter() + TAGS_FRESH_S, now
            if time_zone != self._time_zone:
                os.environ["TZ"] = self._time_zone = time_zone
                time.tzset()
            self._variables = {packed: self._variables.get(packed) for packed in variables}
            self._work(entries, variables)

    def _work(self, entries: list[Any], variables: list[bytes]) -> None:
        """Process entries for a short while. The service sends again those that were not reached."""
        outcomes, details = [], []
        begin, finish = self._board.begin, self._engine.finish
        began = ended = perf_counter()
        deadline = began + REPORT_AFTER_S
        for index, (job, source, shared, trigger, past) in enumerate(entries):
            begin(index)
            try:
                if past is None:
                    self._start(source, variables, shared, trigger)
                else:
                    self._carry_on(job, (source, variables, shared, trigger), *past)
                outcomes.append(finish())
            except EngineFailure:
                # The engine is out of memory, and the service will end this process.
                outcomes.append("null")
                break
            ended = perf_counter()
            if self._touched:
                details.append((index, *self._take_details(job, ended - began)))
            if ended > deadline:
                break
            began = ended
        self._send(("report", json.loads(f"[{','.join(outcomes)}]"), details))
        if ended - began > COLLECT_AFTER_S:
            self._engine.collect_garbage()

    def _start(self, source: int, variables: list[bytes], shared: int | None, trigger: bytes | None) -> None:
        """Without variables, the script is only checked."""
        engine, script = self._engine, self._scripts[source]
        if type(script) is str:
            script = self._scripts[source] = engine.compile(script)
        values = None
        if shared is not None and (values := self._variables[packed := variables[shared]]) is None:
            values = self._variables[packed] = engine.parse(to_json(msgpack.unpackb(packed)))
        engine.start(script, values, None if trigger is None else to_json(msgpack.unpackb(trigger)))

    def _carry_on(
        self, job: int, start: tuple[Any, ...], answers: list[bytes], replay: list[Any] | None
    ) -> None:
        """Give new answers to a script that waits.

        If it began in another worker, `replay` holds what it observed there, the answers it got and the
        number of calls it made. Running it again on those, silently, brings it to the same point.
        """
        self._touched = True
        if replay is None:
            run, self._tape = self._waiting.pop(job)
            self._engine.resume(run)
        else:
            observed, earlier_answers, call_count = replay
            self._tape = Tape(observed)
            self._replaying = True
            self._start(*start)
            self._answer(earlier_answers)
            self._replaying = False
            self._engine.expect_calls(call_count if self._tape.is_played_out() else -1)
        self._answer(answers)

    def _answer(self, answers: list[bytes]) -> None:
        for answer in answers:
            self._tape.count(len(answer))
            self._engine.answer(to_json(msgpack.unpackb(answer)))

    def _take_details(self, job: int, used_s: float) -> tuple[Any, ...]:
        """The tags read, the calls made and, if the script waits, its time and what it newly observed."""
        pause = None
        if self._suspended is not None:
            self._waiting[job] = self._suspended, self._tape
            pause = used_s, self._tape.take_new()
        details = list(self._read), [json.loads(call) for call in self._calls], pause
        self._touched, self._tape, self._read, self._calls, self._suspended = False, Tape(), {}, [], None
        return details

    def _send(self, message: tuple[Any, ...]) -> None:
        self._output.write(msgpack.packb(message))
        self._output.flush()

    # The engine calls the rest on a script's behalf.

    def _observe(self, look: Callable[..., Any], *args: Any) -> Any:
        self._touched = True
        return self._tape.play() if self._replaying else self._tape.record(look(*args))

    def _read_tag(self, path: str) -> str:
        if len(self._read) < MAX_NOTED_READS:
            self._read[path] = None
        if (now := perf_counter()) > self._tags_expire:
            self._tags, self._tags_expire = {}, now + TAGS_FRESH_S
        if path not in self._tags:
            self._send(("read", path))
            self._tags[path] = next(self._input)
        return to_json(self._tags[path])

    def _log(self, line: str) -> None:
        if not self._replaying:
            self._board.log(line)

    def _call(self, call: str) -> None:
        self._touched = True
        if not self._replaying:
            self._calls.append(call)

    def _suspend(self, run: Any) -> None:
        self._touched = True
        self._suspended = run


def exit_with_service() -> None:
    """Standard input closes however the service ends. The engine frees the GIL, so this always runs."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    # systemd signals the whole service at once, and its shutdown chains still need their workers.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _thread.start_new_thread(exit_with_service, ())
    Worker(int(sys.argv[1]), Board(int(sys.argv[2])), json.loads(sys.argv[3])).serve()
