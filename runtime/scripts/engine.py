"""One QuickJS context with the sandbox loaded. Only workers import this."""

# Importing pathlib would make each worker larger and slower to start.
# ruff: noqa: PTH118, PTH120, PTH123

import json
import os
import resource
import sys
from collections.abc import Callable
from typing import Any

# The `quickjs` package only adds thread pools to this, and their imports.
import _quickjs

from tagwright.runtime.scripts.rejections import track_rejections

FILES = ("lockdown.js", "values.js", "console.js", "errors.js", "builtins.js", "runs.js")
STACK_BYTES = 4 << 20

EngineFailure = _quickjs.JSException


class Engine:
    """Each step also runs the promise jobs that it leads to, so none is left for another script's turn."""

    def __init__(self, limits: dict[str, Any], **host: Callable[..., Any]) -> None:
        self._context = context = _quickjs.Context()
        context.set_max_stack_size(STACK_BYTES)
        full_bytes = _peak_bytes() + limits["memory_bytes"] * 0.7
        host["wasMemoryFull"] = lambda: _peak_bytes() > full_bytes
        for name, function in host.items():
            context.add_callable(name, function)
        self._tracker = track_rejections(context)
        code = "".join(_read(os.path.join(os.path.dirname(__file__), name)) for name in FILES)
        sandbox = context.eval(f'(function (limits, hostNames, ownLines) {{ "use strict"; {code} }})')
        exported = sandbox(
            context.parse_json(json.dumps(limits)),
            context.parse_json(json.dumps([*host, "rejections"])),
            code.count("\n") + 1,
        )
        context.set_memory_limit(limits["memory_bytes"])
        self._run_promise_job = context.execute_pending_job
        self.collect_garbage: Callable[[], None] = context.gc
        self._start = exported("start")
        self._answer = exported("answer")
        self.compile: Callable[[str], Any] = exported("compile")
        self.parse: Callable[[str], Any] = exported("decode")
        self.resume: Callable[[Any], None] = exported("resume")
        self.expect_calls: Callable[[int], None] = exported("expectCalls")
        self.finish: Callable[[], str] = exported("finish")

    def start(self, script: Any, variables: Any, trigger: str | None) -> None:
        self._start(script, variables, trigger)
        while self._run_promise_job():
            pass

    def answer(self, answer: str) -> None:
        self._answer(answer)
        while self._run_promise_job():
            pass


def _peak_bytes() -> int:
    if sys.platform == "linux":
        # There, getrusage would give the peak of the service that started this process.
        return int(_read("/proc/self/status").partition("VmHWM:")[2].split()[0]) << 10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _read(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()
