"""The three calls that a subscription makes, each for one stream or shared between many."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from tagwright.drivers.pi.client import Client, Purpose
from tagwright.drivers.pi.replies import Marker, Update, items_of, marker_in, matched, update_in, web_id_in
from tagwright.drivers.pi.sharing import Shared
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import Refusal

escaped = partial(quote, safe="")


def _collection(path: str) -> str:
    return "attributes" if "|" in path else "points"  # A point's name cannot have a pipe.


def _length(text: str) -> int:
    return len("&marker=") + len(escaped(text))


async def look_up(client: Client, purpose: Purpose, path: str) -> str:
    return web_id_in(path, (await client.request(purpose, "GET", _collection(path), [("path", path)])).body)


class Updates:
    def __init__(
        self, client: Client, clock: Clock, spawn: Callable[[Coroutine[Any, Any, None]], object]
    ) -> None:
        self._request = partial(client.request, "updates")
        self._paths = {
            collection: Shared(partial(look_up, client, "updates"), self._look_up_all, _length, clock, spawn)
            for collection in ("points", "attributes")
        }
        self.register = Shared(self._register, self._register_all, _length, clock, spawn).ask
        self.poll = Shared(self._poll, self._poll_all, lambda marker: _length(marker.token), clock, spawn).ask

    async def resolve(self, path: str, *, alone: bool) -> str:
        return await self._paths[_collection(path)].ask(path, alone=alone)

    async def _look_up_all(self, paths: Sequence[str]) -> Iterator[tuple[str, str | Refusal]]:
        route = f"{_collection(paths[0])}/multiple"
        reply = await self._request("GET", route, [("path", path) for path in paths])
        return matched(paths, items_of(reply.body), {"Identifier": str}, web_id_in)

    async def _register(self, web_id: str) -> Marker:
        reply = await self._request("POST", f"streams/{escaped(web_id)}/updates")
        in_location = unquote(reply.location.partition("?")[0].rpartition("/")[2])
        return marker_in(web_id, {"LatestMarker": in_location, **reply.body})

    async def _register_all(self, web_ids: Sequence[str]) -> Iterator[tuple[str, Marker | Refusal]]:
        reply = await self._request("POST", "streamsets/updates", [("webId", web_id) for web_id in web_ids])
        return matched(web_ids, items_of(reply.body) if reply.body else [], {"Source": str}, marker_in)

    async def _poll(self, marker: Marker) -> Update:
        return update_in(
            marker, (await self._request("GET", f"streams/updates/{escaped(marker.token)}")).body
        )

    async def _poll_all(self, markers: Sequence[Marker]) -> Iterator[tuple[Marker, Update | Refusal]]:
        reply = await self._request("GET", "streamsets/updates", [("marker", each.token) for each in markers])
        by: dict[str, Callable[[Marker], str]] = {
            "RequestedMarker": lambda marker: marker.token,
            "Source": lambda marker: marker.web_id,
        }
        return matched(markers, items_of(reply.body), by, update_in)
