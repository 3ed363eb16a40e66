"""The one subscription of a session: an item for each tag, and the changes that the server publishes."""

import asyncio
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from asyncua.ua.ua_binary import struct_from_binary

from tagwright.drivers.driver import Host, Offline, Reading
from tagwright.drivers.opcua.channel import SESSION_TIMEOUT_S, Rejected
from tagwright.drivers.opcua.datatypes import DataTypes
from tagwright.drivers.opcua.decoding import Change, Publication, Unusable, read_publication
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.readings import to_reading
from tagwright.drivers.opcua.session import ITEMS, MAX_BATCH, Session
from tagwright.drivers.opcua.spec import OpcUaDevice
from tagwright.drivers.opcua.status import BAD, OVERFLOW, describe_status, status_name
from tagwright.drivers.point import Point
from tagwright.runtime.errors import NotFound

KEEP_ALIVE_S = 2.0
RETRY_S = 10.0

_READY = frozenset({float, int, bool, Unusable})  # decoded values that need no further conversion


@dataclass(eq=False, slots=True)
class Item:
    point: Point
    node: ua.NodeId | None = None
    handle: int = 0
    """Our number for it, new each time it is created."""
    server_id: int | None = None


class Subscription:
    def __init__(
        self, spec: OpcUaDevice, points: Sequence[Point], host: Host, session: Session, types: DataTypes
    ) -> None:
        self._spec = spec
        self._host = host
        self._session = session
        self._types = types
        self._items = {point.path: Item(point) for point in points}
        self._by_handle: dict[int, Item] = {}
        self._handles = itertools.count()
        self._id = 0
        self._silence_limit_s = 0.0
        self._publish_s = 0.0
        self._refused: set[Item] = set()
        self._outdated: set[Item] = set()
        self._has_outdated = asyncio.Event()
        self._unheard = set(self._items)
        self._all_heard = asyncio.Event()

    async def create(self) -> None:
        channel, publish_s = self._session.channel, self._spec.publish_ms / 1000
        keep_alive_count = max(1, int(min(KEEP_ALIVE_S, channel.timeout_s) / publish_s))
        request = ua.CreateSubscriptionRequest()
        request.Parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=self._spec.publish_ms,
            RequestedMaxKeepAliveCount=keep_alive_count,
            RequestedLifetimeCount=max(3 * keep_alive_count, int(SESSION_TIMEOUT_S / publish_s)),
            MaxNotificationsPerPublish=MAX_BATCH,
        )
        with channel.failures_as_offline():
            # Sent by hand, because asyncua's own method starts its publish loop.
            response = struct_from_binary(
                ua.CreateSubscriptionResponse, await channel.send(request, channel.timeout_s)
            )
            response.ResponseHeader.ServiceResult.check()
        granted = response.Parameters
        self._id = granted.SubscriptionId
        self._publish_s = granted.RevisedPublishingInterval / 1000
        if self._publish_s > publish_s and keep_alive_count > 1:
            # The count was meant for a shorter interval, and would now hide a dead link for too long.
            count = max(1, int(keep_alive_count * publish_s / self._publish_s))
            granted = await self._set_keep_alive(granted, count)
        self._silence_limit_s = self._publish_s * max(granted.RevisedMaxKeepAliveCount, 1) + channel.timeout_s

    async def _set_keep_alive(self, granted: Any, count: int) -> Any:
        parameters = ua.ModifySubscriptionParameters(
            SubscriptionId=self._id,
            RequestedPublishingInterval=granted.RevisedPublishingInterval,
            RequestedMaxKeepAliveCount=count,
            RequestedLifetimeCount=max(3 * count, int(SESSION_TIMEOUT_S / self._publish_s)),
            MaxNotificationsPerPublish=MAX_BATCH,
        )
        with suppress(Rejected), self._session.channel.failures_as_offline():
            return await self._session.services.update_subscription(parameters)
        return granted

    async def start(self) -> None:
        """Returns once every tag has its first reading. `receive` must be running."""
        await self._watch(list(self._items.values()))
        if self._unheard:
            with suppress(TimeoutError):
                async with self._host.clock.timeout(self._publish_s + self._session.channel.timeout_s):
                    await self._all_heard.wait()
        self._report([(path, None, "bad", "the server has sent no value yet") for path in self._unheard])

    def refresh(self, path: str) -> None:
        """After a write: forget what the server has queued for this tag, and have it send the value anew.

        A new item does both. Its first value comes even if the PLC undid the write before it was sampled.
        """
        item = self._items[path]
        self._by_handle.pop(item.handle, None)
        self._outdated.add(item)
        self._has_outdated.set()

    async def maintain(self) -> NoReturn:
        clock = self._host.clock
        retry_at = clock.monotonic() + RETRY_S
        while True:
            with suppress(TimeoutError):
                async with clock.timeout(retry_at - clock.monotonic()):
                    await self._has_outdated.wait()
            if clock.monotonic() >= retry_at:
                await self._session.read_namespaces()  # which also keeps a quiet session alive
                self._outdated |= self._refused
                retry_at = clock.monotonic() + RETRY_S
            items, self._outdated = list(self._outdated), set()
            self._has_outdated.clear()
            await self._unwatch(items)
            await self._watch(items)

    async def receive(self) -> NoReturn:
        """Asks for the next message only when the last is dealt with, so the server does the queuing."""
        acknowledge: list[ua.SubscriptionAcknowledgement] = []
        while True:
            number, changes, ended_with = await self._next_publication(acknowledge)
            if ended_with is not None:
                raise Offline(f"the server ended the subscription with {describe_status(ended_with)}")
            acknowledge = [] if number is None else [ua.SubscriptionAcknowledgement(self._id, number)]
            if changes:
                await self._take(changes)
                await self._host.pace()

    async def _next_publication(self, acknowledge: list[ua.SubscriptionAcknowledgement]) -> Publication:
        request = ua.PublishRequest()
        request.Parameters.SubscriptionAcknowledgements = acknowledge
        channel = self._session.channel
        with channel.failures_as_offline():
            try:
                return read_publication(await channel.send(request, self._silence_limit_s))
            except TimeoutError:
                raise Offline(
                    f"the server sent neither values nor a keep-alive for {self._silence_limit_s:.1f} s"
                ) from None

    async def _take(self, changes: list[Change]) -> None:
        by_handle = self._by_handle
        for index, (handle, status, value) in enumerate(changes):
            if type(value) not in _READY and (item := by_handle.get(handle)) and item.node:
                changes[index] = handle, status, await self._types.to_json(value, item.node)
        # Nothing waits from here on, so no write can end between looking an item up and reporting it.
        readings = []
        for handle, status, value in changes:
            if item := by_handle.get(handle):
                if status:
                    self._note_status(item, status)
                readings.append(to_reading(item.point, status, value))
        self._report(readings)

    def _note_status(self, item: Item, status: int) -> None:
        if status_name(status) == "BadNodeIdUnknown":
            self._refused.add(item)  # an item does not find its node again when a PLC program brings it back
        if status & OVERFLOW == OVERFLOW:
            self._host.count_loss(
                f"the server's queue overflowed and changes of {item.point.path} were lost."
                " Raise queueSize or lower publishMs"
            )

    def _report(self, readings: list[Reading]) -> None:
        if self._unheard:
            self._unheard.difference_update([reading[0] for reading in readings])
            if not self._unheard:
                self._all_heard.set()
        if readings:
            self._host.report(readings)

    async def _unwatch(self, items: list[Item]) -> None:
        server_ids = [item.server_id for item in items if item.server_id is not None]
        for item in items:
            self._by_handle.pop(item.handle, None)
            item.server_id = None
        delete = self._session.services.delete_monitored_items
        await self._session.in_batches(
            ITEMS, server_ids, lambda batch: delete(ua.DeleteMonitoredItemsParameters(self._id, batch))
        )

    async def _watch(self, items: list[Item]) -> None:
        self._refused.difference_update(items)
        known, failed = [], []
        for item in items:
            try:
                item.node = self._session.node(item.point.address)
                known.append(item)
            except NotFound as missing:
                failed.append((item, str(missing)))
        results = await self._session.in_batches(ITEMS, known, self._create_items)
        for item, result in zip(known, results, strict=True):
            if result.StatusCode.value & BAD:
                self._by_handle.pop(item.handle, None)
                failed.append((item, describe_status(result.StatusCode.value)))
            else:
                item.server_id = result.MonitoredItemId
        self._refused.update(item for item, _ in failed)
        self._report([(item.point.path, None, "bad", reason) for item, reason in failed])

    async def _create_items(self, items: list[Item]) -> list[ua.MonitoredItemCreateResult]:
        requests = []
        for item in items:
            self._by_handle.pop(item.handle, None)
            item.handle = next(self._handles) % 0xFFFF_FFFF + 1
            self._by_handle[item.handle] = item
            parameters = ua.MonitoringParameters(
                ClientHandle=item.handle,
                SamplingInterval=item.point.poll_ms or self._spec.poll_ms,
                QueueSize=self._spec.queue_size,
                DiscardOldest=True,
            )
            target = ua.ReadValueId(NodeId=item.node, AttributeId=ua.AttributeIds.Value)
            requests.append(ua.MonitoredItemCreateRequest(target, ua.MonitoringMode.Reporting, parameters))
        try:
            return await self._session.services.create_monitored_items(
                ua.CreateMonitoredItemsParameters(self._id, ua.TimestampsToReturn.Source, requests)
            )
        except ua.uaerrors.BadTooManyMonitoredItems as full:
            return [ua.MonitoredItemCreateResult(StatusCode=ua.StatusCode(full.code))] * len(items)
