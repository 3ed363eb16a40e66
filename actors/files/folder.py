"""Which names a workflow may use, and the threads on which its files are worked."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from tagwright.actors.expressions import compile_text, shown
from tagwright.actors.plant.plant import Plant
from tagwright.actors.workflow.run import Run
from tagwright.runtime.errors import Refusal

T = TypeVar("T")

FOLDER = "files"
MAX_PART_BYTES, MAX_PARTS = 200, 8
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)


def check_name(name: str) -> str:
    parts = name.split("/")
    if len(parts) > MAX_PARTS or any(len(part.encode()) > MAX_PART_BYTES for part in parts):
        raise Refusal(f"a file's name may have {MAX_PARTS} parts of up to {MAX_PART_BYTES} bytes")
    if not name.isprintable() or "\\" in name or any(part[:1] in ("", ".") for part in parts):
        raise Refusal(
            f"{shown(name)} is not a name inside the data folder's {FOLDER}/: write one such as "
            "reports/shifts.csv, with no part that is empty or begins with a dot"
        )
    return name


def check_template(name: str) -> str:
    if any("tojson" in expression for expression in _EXPRESSION.findall(name)):
        raise Refusal("tojson could add folders to a file's name: leave it out")
    check_name(_EXPRESSION.sub("x", name))
    return name


def _within_part(value: str) -> str:
    return re.sub(r"[/\\%\x00-\x1f\x7f]", lambda found: quote(found[0], safe=""), value)


def compile_name(name: str) -> Callable[[Run], str]:
    render = compile_text(name, _within_part)
    return lambda run: check_name(render(run))


def place_of(root: Path, name: str) -> Path:
    """With its folders made. `root` itself may be a link, since that is for the machine's owner to say."""
    path = root
    for part in name.split("/"):
        path.mkdir(exist_ok=True)
        path /= part
        if path.is_symlink():
            raise Refusal(f"{FOLDER}/{path.relative_to(root)} is a link, and links are not followed")
    if path.exists() and not path.is_file():
        raise Refusal(f"{FOLDER}/{name} is not an ordinary file")
    return path


class Files:
    """A service of the plant. Each kind of work has one thread, so it is done in the order asked."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._threads: dict[str, ThreadPoolExecutor] = {}
        plant.on_close.callback(self._close)

    def work(self, run: Run, kind: str, name: str, job: Callable[[Path], T]) -> Awaitable[T]:
        """Waiting for the disk does not make a workflow busy, or a burst of events would lose its rows."""
        run.progress.is_pausing = True
        return self._work(run, kind, name, job)

    async def _work(self, run: Run, kind: str, name: str, job: Callable[[Path], T]) -> T:
        plant, loop = self._plant, asyncio.get_running_loop()
        if kind not in self._threads:
            self._threads[kind] = ThreadPoolExecutor(1, kind)
        done = loop.run_in_executor(self._threads[kind], self._on_thread, name, job)
        plant.clock.hold(done)
        plant.file_work.add(taken_up := loop.create_future())
        try:
            return await done
        finally:
            run.progress.is_pausing = False
            plant.file_work.remove(taken_up)
            taken_up.set_result(None)

    def _on_thread(self, name: str, job: Callable[[Path], T]) -> T:
        try:
            return job(place_of(self._plant.data_folder / FOLDER, name))
        except OSError as error:
            raise Refusal(f"{FOLDER}/{name} cannot be used: {error.strerror}") from None

    def _close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(wait=False, cancel_futures=True)
