"""A stand-in for a PI server: streams with an archive, so that a gap is backfilled as it really would be."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast
from urllib.parse import unquote

from tagwright.actors.scenario.devices import Machine, StandInDriver
from tagwright.actors.scenario.format import PiEvent
from tagwright.drivers.driver import DeviceSpec, Driver, Host
from tagwright.drivers.pi.archive import Archive
from tagwright.drivers.pi.client import Reply
from tagwright.drivers.pi.errors import Rejected
from tagwright.drivers.pi.spec import PiDevice
from tagwright.drivers.pi.subscription import Subscription
from tagwright.drivers.pi.tags import reading_of
from tagwright.drivers.pi.values import decode, ticks_at
from tagwright.drivers.point import Point
from tagwright.drivers.simulators.pi.points import Stream, parse_time, span_ticks
from tagwright.runtime.messages import Message


class Historian(Machine):
    driver: "StandInPi | None"

    def __init__(self, spec: PiDevice, points: Sequence[Point], created_s: float, *callbacks: Any) -> None:
        super().__init__(*callbacks)
        self.spec = spec
        self.streams = {
            stream.pi_path: Stream(stream.pi_path, ticks_at(created_s) - 1) for stream in spec.streams
        }
        self._points = points

    def emit(self, event: PiEvent, at_s: float) -> None:
        stream = self.streams[self.spec.streams_by_name[event.stream].pi_path]
        value = event.value
        if isinstance(value, dict):
            value = {
                "Name": value.get("name"),
                "Value": value.get("code"),
                "IsSystem": value.get("isSystem", False),
            }
        recorded = (ticks_at(at_s), value, {"Good": event.good, "Questionable": event.questionable})
        action = "Delete" if event.action == "Remove" else event.action
        stream.apply(action, recorded)
        _, newest = decode(stream.envelope(stream.newest(), has_annotated=True))
        for point in self._points:
            if point.address == event.stream:
                self.set(*reading_of(point, newest)[:3])
        if self.driver is not None:
            self.driver.tell(
                event.stream, decode(stream.envelope(recorded, has_annotated=True) | {"Action": action})
            )

    def make_driver(self, spec: DeviceSpec, points: Sequence[Point], host: Host) -> Driver:
        return StandInPi(self, spec, host)


class StandInPi(StandInDriver):
    """It is also the client of its own `Archive`, so reads go through the code that pages real ones."""

    def __init__(self, historian: Historian, spec: DeviceSpec, host: Host) -> None:
        super().__init__(historian, spec, host)
        self.server_now = host.clock.now
        self.archive = Archive(cast(Any, self))
        self._historian = historian
        self._subscriptions: dict[str, Subscription] = host.shared.setdefault((StandInPi, spec.name), {})
        self._serving: dict[str, Any] = {}

    async def listen(self) -> None:
        for name in self._subscriptions:
            self._start_serving(name)
        try:
            await super().listen()
        finally:
            for task in self._serving.values():
                task.cancel()

    def subscribe(self, name: str, listener: Callable[[Message], None]) -> Subscription:
        self._subscriptions.setdefault(name, Subscription()).listener = listener
        self._start_serving(name)
        return self._subscriptions[name]

    def _start_serving(self, name: str) -> None:
        if name not in self._serving:
            self._serving[name] = asyncio.create_task(self._answer_asks(name))

    async def _answer_asks(self, name: str) -> None:
        subscription, is_new = self._subscriptions[name], True
        path = self._historian.spec.streams_by_name[name].pi_path
        while True:
            subscription.wanted.clear()
            subscription.answered = subscription.asked
            subscription.tell(
                ("begun", path, path, is_new, subscription.asked, await self.archive.end_of(path))
            )
            is_new = False
            await subscription.wanted.wait()

    def tell(self, name: str, event: Any) -> None:
        if name in self._subscriptions:
            self._subscriptions[name].tell(("events", (event,)))

    async def request(
        self, _purpose: str, method: str, route: str, query: Any = (), content: Any = None
    ) -> Reply:
        """A stream's WebID is its path."""
        self.check_connected()
        given = dict(query)
        if "path" in given:
            return Reply(200, {"WebId": given["path"]}, "")
        _, escaped, what = route.split("/")
        if method == "POST":
            self._historian.on_request({"piPath": unquote(escaped), "value": content["Value"]})
            return Reply(204, {}, "")
        if (stream := self._historian.streams.get(unquote(escaped))) is None:
            raise Rejected("a scenario's PI server has only the streams of its connection", 404)
        return Reply(200, self._read(stream, what, given), "")

    def _read(self, stream: Stream, what: str, query: Mapping[str, Any]) -> Mapping[str, Any]:
        if what == "value":
            return stream.envelope(stream.newest(), has_annotated=True)
        try:
            start, end = (
                parse_time(query[name], ticks_at(self.server_now())) for name in ("startTime", "endTime")
            )
        except ValueError as error:
            raise Rejected(
                f"a scenario's PI server knows only times such as * and *-8h: {error}", 400
            ) from None
        if what == "recorded":
            found = stream.between(start, end, query["maxCount"])
        elif what == "interpolated":
            found = [stream.at(ticks) for ticks in range(start, end + 1, span_ticks(query["interval"]))]
        else:
            raise Rejected("a scenario's PI server does not work out summaries", 400)
        return {"Items": [stream.envelope(recorded, has_annotated=True) for recorded in found]}
