"""Reading and writing the values of one stream."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from tagwright.drivers.pi.client import Client, Purpose, Query
from tagwright.drivers.pi.errors import Rejected, Trouble
from tagwright.drivers.pi.position import Page, Position, page_of, page_size
from tagwright.drivers.pi.replies import items_of
from tagwright.drivers.pi.updates import escaped, look_up
from tagwright.drivers.pi.values import Value, decode, text_of, ticks_at, ticks_of, timestamp_of
from tagwright.runtime.errors import OutcomeUnknown, Refusal

PAGE_VALUES = 1000
MAX_READ_VALUES = 100_000
REMEMBERED_PATHS = 10_000
YEAR_S = 365 * 24 * 3600
BUFFERED = 202


class Archive:
    def __init__(self, client: Client) -> None:
        self.server_now = client.server_now
        self._client = client
        self._web_ids: dict[str, str] = {}

    @asynccontextmanager
    async def stream(self, path: str) -> AsyncIterator[str]:
        """Gives a path's WebID. It is remembered until PI rejects something, as the object may have gone."""
        try:
            if (web_id := self._web_ids.get(path)) is None:
                if len(self._web_ids) >= REMEMBERED_PATHS:
                    self._web_ids.clear()
                web_id = self._web_ids[path] = await look_up(self._client, "read", path)
            yield web_id
        except Rejected as rejected:
            self._web_ids.pop(path, None)
            raise Rejected(f"{path}: {rejected}", rejected.status) from None

    async def _get(self, purpose: Purpose, web_id: str, what: str, query: Query = ()) -> Mapping[str, Any]:
        return (await self._client.request(purpose, "GET", f"streams/{escaped(web_id)}/{what}", query)).body

    async def _values(self, purpose: Purpose, web_id: str, what: str, query: Query) -> list[Value]:
        items = items_of(await self._get(purpose, web_id, what, query))
        _check_count(len(items))
        return [decode(item) for item in items]

    async def _recorded(self, purpose: Purpose, web_id: str, start: str, end: str, count: int) -> list[Value]:
        query = [("startTime", start), ("endTime", end), ("boundaryType", "Inside"), ("maxCount", count)]
        return await self._values(purpose, web_id, "recorded", query)

    async def current(self, web_id: str) -> Value:
        return decode(await self._get("read", web_id, "value"))

    async def end_of(self, web_id: str) -> tuple[Position, Sequence[Value]]:
        """The position behind the stream's newest value, and all values of that time."""
        try:
            newest = decode(await self._get("backfill", web_id, "value"))
            time = newest[1]["timestamp"]
            recorded = await self._recorded("backfill", web_id, time, time, PAGE_VALUES)
        except Rejected:  # Some attributes have updates, but no history.
            return Position(ticks_at(self.server_now())), ()
        values = [value for value in recorded if value[0] == newest[0]] or [newest]
        return Position(newest[0], len(values)), values

    async def page_after(self, web_id: str, position: Position, wanted: int) -> Page:
        # Values may be stamped ahead of the server's clock. An end before the start would turn the order.
        end = timestamp_of(max(position.ticks, ticks_at(self.server_now() + YEAR_S)))
        return await self._page("backfill", web_id, position, end, wanted)

    async def _page(self, purpose: Purpose, web_id: str, position: Position, end: str, wanted: int) -> Page:
        start, count = timestamp_of(position.ticks), page_size(position, wanted)
        return page_of(await self._recorded(purpose, web_id, start, end, count), position, wanted)

    async def recorded(self, web_id: str, start: str, end: str) -> list[Value]:
        values = await self._recorded("read", web_id, start, end, PAGE_VALUES)
        times = [ticks for ticks, _ in values]
        with suppress(ValueError):  # Of relative times, only the order of PI's answer tells.
            times = [ticks_of(start), ticks_of(end)]
        if times != sorted(times):
            raise Refusal("endTime is before startTime")
        is_last = len(values) < PAGE_VALUES
        position = Position(values[0][0] if values else 0).after_all(values)
        while not is_last:
            _, fresh, is_last = await self._page("read", web_id, position, end, PAGE_VALUES)
            values += fresh
            position = position.after_all(fresh)
            _check_count(len(values))
        return values

    async def interpolated(self, web_id: str, start: str, end: str, interval: str) -> list[Value]:
        query = [("startTime", start), ("endTime", end), ("interval", interval)]
        return await self._values("read", web_id, "interpolated", query)

    async def summary(
        self, web_id: str, start: str, end: str, types: Sequence[str], basis: str
    ) -> dict[str, Value]:
        query = [("startTime", start), ("endTime", end), ("calculationBasis", basis)]
        body = await self._get("read", web_id, "summary", query + [("summaryType", name) for name in types])
        return {text_of(item.get("Type")): decode(item.get("Value")) for item in items_of(body)}

    async def write(self, web_id: str, value: Any, time: str | None = None, option: str = "Replace") -> bool:
        """Tells whether PI has only buffered it so far. With no time, PI stamps it by its own clock."""
        content = {"Value": value} | ({"Timestamp": time} if time else {})
        route = f"streams/{escaped(web_id)}/value"
        try:
            reply = await self._client.request("write", "POST", route, [("updateOption", option)], content)
        except Trouble as trouble:
            if trouble.sent and not 400 <= (trouble.status or 0) < 500:
                raise OutcomeUnknown(f"the outcome is unknown: {trouble}") from None
            raise
        return reply.status == BUFFERED


def _check_count(count: int) -> None:
    if count > MAX_READ_VALUES:
        raise Refusal(f"there are more than {MAX_READ_VALUES:,} values: read a shorter time, or a summary")
