"""One connection's life. Every attempt starts afresh: a new client, namespaces, types and subscription."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

from tagwright.drivers.driver import Driver, Host
from tagwright.drivers.opcua.browsing import browse
from tagwright.drivers.opcua.datatypes import DataTypes
from tagwright.drivers.opcua.session import Session
from tagwright.drivers.opcua.spec import OpcUaDevice
from tagwright.drivers.opcua.subscription import Subscription
from tagwright.drivers.opcua.writing import Writer
from tagwright.drivers.point import Point


class OpcUaDriver(Driver):
    def __init__(self, spec: OpcUaDevice, points: Sequence[Point], host: Host) -> None:
        self._points = points
        self._session = Session(spec, host)
        self._types = DataTypes(self._session)
        self._writer = Writer(self._session, self._types)
        self._subscription = Subscription(spec, points, host, self._session, self._types)
        self._tasks: set[asyncio.Task[None]] = set()

    async def connect(self) -> None:
        await self._session.open()
        self._spawn(self._session.renew_channel())
        await self._writer.prepare(self._points)
        await self._subscription.create()
        self._spawn(self._subscription.receive())
        self._spawn(self._subscription.start())
        await self._first_to_end()
        self._spawn(self._subscription.maintain())

    async def listen(self) -> None:
        await self._first_to_end()

    async def write(self, point: Point, value: Any) -> Any:
        held = await self._writer.write(point, value)
        self._subscription.refresh(point.path)
        return held

    async def browse(self, node: str | None) -> list[dict[str, Any]]:
        return await browse(self._session, self._types, node)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        try:
            await asyncio.gather(*self._tasks, return_exceptions=True)
        finally:
            await self._session.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(asyncio.create_task(work))

    async def _first_to_end(self) -> None:
        ended, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
        self._tasks -= ended
