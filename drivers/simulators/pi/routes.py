"""What the simulator answers on each route, once a request has got past sign-in and the faults."""

import statistics
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from aiohttp import web

from tagwright.drivers.simulators.pi.points import (
    Recorded,
    Signup,
    Stream,
    parse_time,
    span_ticks,
    system_state,
)

if TYPE_CHECKING:
    from tagwright.drivers.simulators.pi.server import PiSimulator

_DEATHS = {
    "expired": (404, "The cache of updates was not found."),
    "invalid": (409, "The marker is invalid."),
    "updated": (200, "The signup was updated, so its cached data may no longer be valid."),
    "removed": (200, "The signup was removed."),
}
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "Average": statistics.fmean,
    "Minimum": min,
    "Maximum": max,
    "Range": lambda numbers: max(numbers) - min(numbers),
    "Total": sum,
    "PopulationStdDev": statistics.pstdev,
    "StdDev": statistics.stdev,
    "Count": len,
}


class Refused(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.body = {"Errors": [text]}


class Routes:
    def __init__(self, server: "PiSimulator") -> None:
        self._server = server

    def table(self) -> list[tuple[str, str, str, Callable[[web.Request], Any]]]:
        """Each has the name by which faults aim at it and requests are counted."""
        return [
            ("home", "GET", "/", self._home),
            ("lookup", "GET", "/{collection:points|attributes}", self._look_up),
            ("lookup", "GET", "/{collection:points|attributes}/multiple", self._look_up_all),
            ("register", "POST", "/streams/{id}/updates", self._register),
            ("register", "POST", "/streamsets/updates", self._register_all),
            ("poll", "GET", "/streams/updates/{marker}", self._poll),
            ("poll", "GET", "/streamsets/updates", self._poll_all),
            ("value", "GET", "/streams/{id}/value", self._value),
            ("recorded", "GET", "/streams/{id}/recorded", self._recorded),
            ("interpolated", "GET", "/streams/{id}/interpolated", self._interpolated),
            ("summary", "GET", "/streams/{id}/summary", self._summary),
            ("write", "POST", "/streams/{id}/value", self._write),
        ]

    def _home(self, _request: web.Request) -> Any:
        if not self._server.quirks.has_home_page:
            raise Refused(404, "No such page.")
        return {"Links": {"Self": self._server.url}}

    def _group(
        self, keys: list[str], item: Callable[[str], Any], about: Callable[[str], Any]
    ) -> web.Response:
        quirks, items = self._server.quirks, []
        for key in keys:
            try:
                items.append(about(key) | item(key))
            except Refused as refused:
                if quirks.bad_item_fails_group:
                    raise
                items.append(about(key) | {"Status": "Failed", "LatestMarker": "", "Exception": refused.body})
        body = {"Items": items[::-1] if quirks.reverses_items else items}
        return web.json_response(body, status=quirks.group_status)

    def _found(self, request: web.Request, path: str) -> dict[str, Any]:
        stream = self._server.streams.get(path.upper())
        if stream is None or ("|" in path) != (request.match_info["collection"] == "attributes"):
            raise Refused(self._server.quirks.unknown_path_status, "The specified path was not found.")
        return {"WebId": stream.web_id, "Path": stream.path}

    def _look_up(self, request: web.Request) -> Any:
        return self._found(request, request.query["path"])

    def _look_up_all(self, request: web.Request) -> Any:
        return self._group(
            request.query.getall("path"),
            lambda path: {"Object": self._found(request, path)},
            lambda path: {"Identifier": path, "IdentifierType": "Path", "Object": None, "Exception": None},
        )

    def _stream(self, web_id: str) -> Stream:
        if (stream := self._server.by_web_id.get(web_id)) is None:
            raise Refused(400, "Unknown or invalid WebID.")
        return stream

    def _sign_up(self, web_id: str) -> dict[str, Any]:
        stream, quirks = self._stream(web_id), self._server.quirks
        if stream.is_static and quirks.static_attributes != "updates":
            refused = Refused(409, "A static attribute has no updates.")
            if quirks.static_attributes == "conflict":
                raise refused
            return {"Source": web_id, "Status": "Failed", "LatestMarker": "", "Exception": refused.body}
        if stream.signup is not None and stream.signup.death is None:
            return {"Source": web_id, "Status": "AlreadyRegistered", "LatestMarker": stream.signup.marker}
        stream.signup = signup = Signup()
        self._server.signups[signup.name] = stream, signup
        marker = signup.marker
        if quirks.first_poll_has_value:
            signup.add("Add", stream.newest())
        return {"Source": web_id, "Status": quirks.success_word, "LatestMarker": marker}

    def _register(self, request: web.Request) -> Any:
        body = self._sign_up(request.match_info["id"])
        status = self._server.quirks.register_status if body["LatestMarker"] else 200
        headers = {"Location": f"{self._server.url}/streams/updates/{body['LatestMarker']}"}
        if status == 204:
            return web.Response(status=status, headers=headers)
        return web.json_response(body, status=status, headers=headers)

    def _register_all(self, request: web.Request) -> Any:
        return self._group(request.query.getall("webId"), self._sign_up, lambda web_id: {"Source": web_id})

    def _updates(self, marker: str) -> dict[str, Any]:
        quirks, (name, _, number) = self._server.quirks, marker.partition("_")
        if name not in self._server.signups:
            raise Refused(*_DEATHS["expired"])
        stream, signup = self._server.signups[name]
        first = int(number) - signup.forgotten
        if death := signup.death or (not 0 <= first <= len(signup.updates) and "invalid"):
            signup.death = "expired"  # Any failed poll ends the registration.
            del self._server.signups[name]
            refused = Refused(*_DEATHS[death])
            if refused.status != 200:
                raise refused
            return {"Source": stream.web_id, "LatestMarker": "", "Exception": refused.body}
        events = [
            self._envelope(stream, recorded)
            | {"Action": quirks.delete_word if action == "Delete" else action}
            for action, recorded in signup.updates[first:]
        ]
        body = {"Source": stream.web_id, "Status": quirks.poll_word, "LatestMarker": signup.marker}
        if not quirks.replays_markers:
            signup.forget(len(signup.updates))
        if not events and quirks.no_events != "empty":
            return body | ({"Events": None} if quirks.no_events == "null" else {})
        return body | {"Events": events}

    def _poll(self, request: web.Request) -> Any:
        marker = request.match_info["marker"]
        return {"RequestedMarker": marker} | self._updates(marker)

    def _poll_all(self, request: web.Request) -> Any:
        named = self._server.quirks.names_items
        return self._group(
            request.query.getall("marker"),
            self._updates,
            lambda marker: {"RequestedMarker": marker} if named else {},
        )

    def _envelope(self, stream: Stream, recorded: Recorded) -> dict[str, Any]:
        return stream.envelope(recorded, has_annotated=self._server.quirks.has_annotated)

    def _asked(self, request: web.Request) -> tuple[Stream, int, int]:
        now, query = self._server.now_ticks(), request.query
        start, end = (
            parse_time(query.get("startTime", "*-1d"), now),
            parse_time(query.get("endTime", "*"), now),
        )
        return self._stream(request.match_info["id"]), start, end

    def _check_count(self, count: int) -> None:
        if count > self._server.quirks.max_items:
            raise Refused(400, "The number of items is greater than the maximum allowed.")

    def _value(self, request: web.Request) -> Any:
        stream = self._stream(request.match_info["id"])
        return self._envelope(stream, stream.newest())

    def _recorded(self, request: web.Request) -> Any:
        stream, start, end = self._asked(request)
        self._check_count(count := int(request.query.get("maxCount", 1000)))
        return {"Items": [self._envelope(stream, each) for each in stream.between(start, end, count)]}

    def _interpolated(self, request: web.Request) -> Any:
        stream, start, end = self._asked(request)
        times = range(start, end + 1, span_ticks(request.query.get("interval", "1h")))
        self._check_count(len(times))
        return {"Items": [self._envelope(stream, stream.at(ticks)) for ticks in times]}

    def _summary(self, request: web.Request) -> Any:
        """Only the average is ever weighted by time."""
        stream, start, end = self._asked(request)
        numbers = [value for _, value, _ in stream.between(start, end) if type(value) in (int, float)]
        by_time = request.query.get("calculationBasis", "TimeWeighted") == "TimeWeighted"
        items = []
        for kind in request.query.getall("summaryType", ["Total"]):
            value: Any
            try:
                value = _time_average(stream, start, end) if by_time and kind == "Average" else None
                value = _SUMMARIES[kind](numbers) if value is None else value
            except (ValueError, KeyError, TypeError, ZeroDivisionError):
                value = system_state("Calc Failed", 249)
            items.append({"Type": kind, "Value": self._envelope(stream, (start, value, None))})
        return {"Items": items}

    async def _write(self, request: web.Request) -> Any:
        server, stream, body = self._server, self._stream(request.match_info["id"]), await request.json()
        ticks = parse_time(body.get("Timestamp", "*"), server.now_ticks())
        option, clashes = request.query.get("updateOption", "Replace"), bool(stream.between(ticks, ticks))
        if option != ("NoReplace" if clashes else "ReplaceOnly"):
            replaces = clashes and option.startswith("Replace")
            action = "Update" if replaces else None
            server.emit(stream.path, body["Value"], ticks, action=action, Substituted=replaces)
        return web.Response(status=server.quirks.write_status)


def _time_average(stream: Stream, start: int, end: int) -> float:
    line = [stream.at(start), *stream.between(start, end), stream.at(end)]
    area: float = sum((b[0] - a[0]) * (a[1] + b[1]) / 2 for a, b in pairwise(line))
    return area / (end - start)
