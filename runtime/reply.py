"""The answer to an ask."""

import asyncio
import sys
from collections.abc import Generator
from typing import Any

import pykka

from tagwright.runtime.errors import Unavailable


class Reply(pykka.Future[Any]):
    """A Pykka future that is awaited, since blocking on it would stop the loop that has to answer."""

    def __init__(self) -> None:
        super().__init__()
        self.future: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    def get(self, *, timeout: float | None = None) -> Any:
        if self._get_hook is not None:
            return super().get(timeout=timeout)
        if not self.future.done():
            raise pykka.Timeout("the reply has not come yet: await it")
        return self.future.result()

    def set(self, value: Any = None) -> None:
        """A handler that answers later returns a future, whose outcome becomes the reply."""
        if isinstance(value, asyncio.Future):
            follow(value, self.future)
        elif not self.future.done():
            self.future.set_result(value)

    def set_exception(self, exc_info: Any = None) -> None:
        error = (exc_info or sys.exc_info())[1]
        assert error is not None
        self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not self.future.done():
            self.future.set_exception(error)

    def __await__(self) -> Generator[Any, None, Any]:
        return self.future.__await__()


def follow(source: asyncio.Future[Any], target: asyncio.Future[Any]) -> None:
    """Give `target` the outcome of `source`. Cancelling `target` cancels `source`."""

    def copy(_: object) -> None:
        error = Unavailable("the work was stopped") if source.cancelled() else source.exception()
        if target.done():
            return
        if error is None:
            target.set_result(source.result())
        else:
            target.set_exception(error)

    source.add_done_callback(copy)
    target.add_done_callback(lambda _: target.cancelled() and source.cancel())
