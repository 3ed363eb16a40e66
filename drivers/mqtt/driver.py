"""One connection's life. Each begins a clean session, so nothing old is delivered or sent again."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tagwright.drivers.driver import Driver, Host, Offline, Reading
from tagwright.drivers.mqtt.client import Client, UnknownVersion
from tagwright.drivers.mqtt.dialling import dial
from tagwright.drivers.mqtt.inbox import Arrival, Inbox
from tagwright.drivers.mqtt.payloads import Payload
from tagwright.drivers.mqtt.source import Source
from tagwright.drivers.mqtt.spec import MqttDevice
from tagwright.drivers.point import Point
from tagwright.runtime.errors import OutcomeUnknown, Refusal
from tagwright.runtime.secrets import reveal

TOPICS_PER_REQUEST = 8  # some cloud brokers take no more
TOPICS_AT_ONCE = 128  # their retained messages must fit the broker's queue
CLOSE_GRACE_S = 0.5


@dataclass
class Memory:
    """What a device keeps from one connection to the next."""

    client_id: str = field(default_factory=lambda: f"tagwright{secrets.token_hex(7)}")
    handed_over: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    """By path, where tags got their values, if a healthy connection was closed for a changed definition."""


class MqttDriver(Driver):
    def __init__(self, spec: MqttDevice, points: Sequence[Point], host: Host) -> None:
        self.memory: Memory = host.shared.setdefault((Memory, spec.name), Memory())
        self._handed_over, self.memory.handed_over = self.memory.handed_over, {}
        self.spec = spec
        self._host = host
        self._timeout_s = spec.timeout_ms / 1000
        self._inbox = Inbox(partial(host.count_loss, "messages come faster than the plant can follow"))
        self._client: Client | None = None
        self._sources = {p.path: Source(p, skips_missing=spec.missing_field == "keep") for p in points}
        self._by_topic: dict[str, list[Source]] = defaultdict(list)
        for source in self._sources.values():
            self._by_topic[source.point.address or ""].append(source)
        self._refused: dict[str, str] | None = None

    async def connect(self) -> None:
        spec = self.spec
        try:
            try:
                client = await self._open("5" if spec.version == "auto" else spec.version)
            except UnknownVersion:
                if spec.version != "auto":
                    raise
                client = await self._open("3.1.1")
            self._refused = await self._subscribe(client)
        except TimeoutError:
            host, port = spec.endpoint
            raise Offline(f"{host}:{port} did not answer within {spec.timeout_ms} ms") from None
        # The retained values are the device's first ones, which a startup trigger may be waiting for.
        first = self._inbox.arrivals
        while (arrival := self._inbox.take()) is not None:
            self._report(arrival)
            await self._host.pace()
            if arrival.number >= first:
                break
        self._host.report(self._tags_without_value(self._refused))

    async def _open(self, version: str) -> Client:
        spec, folder = self.spec, self._host.data_folder
        password = reveal(spec.auth.password, folder) if spec.auth and spec.auth.password else None
        self._client = Client(spec, version, spec.client_id or self.memory.client_id, password, self._inbox)
        async with self._host.clock.timeout(self._timeout_s):
            await self._client.open(await dial(spec, folder))
        return self._client

    async def _subscribe(self, client: Client) -> dict[str, str]:
        topics = list(self._by_topic)
        refused: dict[str, str] = {}
        for start in range(0, len(topics), TOPICS_AT_ONCE):
            some = topics[start : start + TOPICS_AT_ONCE]
            requests = [some[at : at + TOPICS_PER_REQUEST] for at in range(0, len(some), TOPICS_PER_REQUEST)]
            async with self._host.clock.timeout(self._timeout_s):
                for answer in await asyncio.gather(*map(client.ask_for, requests)):
                    refused |= answer
        async with self._host.clock.timeout(self._timeout_s):
            await client.catch_up()
        return refused

    def _tags_without_value(self, refused: dict[str, str]) -> list[Reading]:
        """A tag that only lived through a reload keeps its value, since the next message may be hours off."""
        readings: list[Reading] = []
        for path, source in self._sources.items():
            topic = source.point.address or ""
            if topic in refused:
                reason = f"the broker refused the subscription to {topic}: {refused[topic]}"
                readings.append((path, None, "bad", reason))
            elif source.newest is None and self._handed_over.get(path) != self._origin(source.point):
                readings.append((path, None, "bad", f"no message has come on {topic} yet"))
        return readings

    def _origin(self, point: Point) -> tuple[Any, ...]:
        return self.spec.endpoint, point.address, point.field, point.type, point.scale, point.offset

    async def listen(self) -> None:
        assert self._client is not None
        while True:
            while (arrival := self._inbox.take()) is not None:
                self._report(arrival)
                await self._host.pace()
            self._client.check_alive()
            self._inbox.changed.clear()
            await self._inbox.changed.wait()

    def _report(self, arrival: Arrival) -> None:
        if arrival.retained and not self.spec.use_retained:
            return
        payload, now = Payload(arrival.payload), self._host.clock.monotonic()
        sources = self._by_topic.get(arrival.topic, ())
        self._host.report([reading for each in sources if (reading := each.read(arrival, payload, now))])

    async def write(self, point: Point, value: Any) -> Any:
        assert self._client is not None
        source, topic = self._sources[point.path], point.write_address or point.address or ""
        data, held = source.message_for(value)
        if topic == point.address:
            source.expect_echo(data, self._host.clock.monotonic() + self._timeout_s)
        try:
            qos = min(1, self._client.max_qos)
            source.written_at = await self.publish(topic, data, qos, self.spec.retain_writes)
        except Refusal:
            source.forget_echo()
            raise
        if source.newest_number > source.written_at:
            # The device has answered already, and the host is about to put the written value over that.
            asyncio.get_running_loop().call_soon(self._report_again, source)
        return held

    def _report_again(self, source: Source) -> None:
        if source.newest is not None:
            self._host.report([source.newest])

    async def publish(self, topic: str, payload: bytes, qos: int, retain: bool) -> int:
        """Send once. Raises as `write` does, and gives the number of the last message before the answer."""
        assert self._client is not None
        confirmed = self._client.send(topic, payload, qos, retain)
        try:
            async with self._host.clock.timeout(self._timeout_s):
                return await confirmed
        except TimeoutError:
            reason = f"the broker did not confirm a message within {self.spec.timeout_ms} ms"
            self._client.lose(Offline(reason))
            raise OutcomeUnknown(f"the outcome is unknown: {reason}") from None

    async def close(self) -> None:
        if (client := self._client) is None:
            return
        try:
            if client.unconfirmed:
                await asyncio.wait(client.unconfirmed.values(), timeout=CLOSE_GRACE_S)
        finally:
            if client.lost is None and self._refused is not None:
                self.memory.handed_over = {
                    path: self._origin(source.point) for path, source in self._sources.items()
                }
            client.leave()
