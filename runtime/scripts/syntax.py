"""Finding scripts' syntax errors before any runs, from code that cannot await."""

import asyncio
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from tagwright.runtime.clock import Clock
from tagwright.runtime.dispatcher import Dispatcher
from tagwright.runtime.errors import Refusal
from tagwright.runtime.scripts.pool import ScriptPool
from tagwright.runtime.scripts.script import Script
from tagwright.runtime.supervisor import Supervisor


class _NoPlant:
    def tag_info(self, path: str) -> NoReturn:
        raise Refusal("a script that is being checked cannot read tags")


def syntax_errors(sources: Collection[str]) -> dict[str, str]:
    """By source. Workers do the parsing, so that no script can crash or hang this process."""
    if not sources:
        return {}
    with ThreadPoolExecutor(1) as thread:  # The caller's thread may have a loop of its own.
        errors = thread.submit(lambda: asyncio.run(_check(sources))).result()
    # Any other error is this machine's and not the script's, and must not keep a plant from loading.
    found = zip(sources, errors, strict=True)
    return {source: error for source, error in found if error and error.startswith("SyntaxError")}


async def _check(sources: Collection[str]) -> list[str | None]:
    pool = ScriptPool(Supervisor(Clock(), Dispatcher()), _NoPlant())
    try:
        return await asyncio.gather(*(pool.check(Script(source)) for source in sources))
    finally:
        await pool.close()
