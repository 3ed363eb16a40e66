"""A session: its life, and the requests that go through it in batches that the server can take."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from tagwright.drivers.driver import Host, Offline
from tagwright.drivers.opcua.address import parse_address
from tagwright.drivers.opcua.channel import Channel, Rejected
from tagwright.drivers.opcua.handshake import Handshake
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.spec import OpcUaDevice
from tagwright.drivers.opcua.status import BAD, describe_status
from tagwright.runtime.errors import NotFound, Refusal

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_BATCH = 250  # for a server that states no limit
MAX_BATCH = 1000  # more would take a PLC longer than a timeout, and hold up our own loop
MAX_REFERENCES = 50_000
CLOSE_TIMEOUT_S = 1.0

READS = ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead
ITEMS = ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall
_TOO_MUCH = (
    "BadTooManyOperations", "BadRequestTooLarge", "BadResponseTooLarge", "BadEncodingLimitsExceeded",
    "BadTcpMessageTooLarge",
)  # fmt: skip


@dataclass
class _Memory:
    """What one session leaves for the next to the same server."""

    abandoned: dict["Session", float] = field(default_factory=dict)
    """Sessions that could not be closed because the link was down, and when the server will drop each."""
    halved_sizes: dict[int, int] = field(default_factory=dict)
    """Some servers hang up on a request that is too large, and would do so at every attempt."""


class Session:
    def __init__(self, spec: OpcUaDevice, host: Host) -> None:
        self.channel = Channel(spec.url, spec.timeout_ms / 1000)
        self.services = self.channel.uaclient
        self.namespaces: list[str] = []
        self._clock = host.clock
        self._handshake = Handshake(spec, host, self.channel)
        self._batch_sizes = {READS: DEFAULT_BATCH, ITEMS: DEFAULT_BATCH}
        self._server_started: object = None
        memory: _Memory = host.shared.setdefault(("opcua", spec.url), _Memory())
        self._abandoned, self._halved_sizes = memory.abandoned, memory.halved_sizes

    async def open(self) -> None:
        await self._handshake.run()
        facts = [ua.ObjectIds.Server_ServerStatus_StartTime, *self._batch_sizes]
        self._server_started, *limits = await self.read([ua.NodeId(fact) for fact in facts])
        for kind, limit in zip(self._batch_sizes, limits, strict=True):
            if isinstance(limit, int) and limit > 0:
                self._batch_sizes[kind] = min(limit, MAX_BATCH)
        self._batch_sizes |= {
            kind: min(size, self._batch_sizes[kind]) for kind, size in self._halved_sizes.items()
        }
        await self.read_namespaces()
        await self._close_abandoned()

    async def close(self) -> None:
        try:
            if self.services.has_session:
                now = self._clock.monotonic()
                self._abandoned[self] = now + self.channel.session_timeout / 1000
                for session in [session for session, until in self._abandoned.items() if until < now]:
                    del self._abandoned[session]
                with suppress(Offline):
                    await self._end()
                    self._abandoned.pop(self, None)
        finally:
            await self.channel.shut()

    async def _end(self) -> None:
        with self.channel.failures_as_offline():
            request = ua.CloseSessionRequest(DeleteSubscriptions=True)
            await self.channel.send(request, min(CLOSE_TIMEOUT_S, self.channel.timeout_s))

    async def _close_abandoned(self) -> None:
        """A PLC has room for few sessions, and a link that comes and goes would soon take them all."""
        while self._abandoned:
            old, _ = self._abandoned.popitem()
            # After a restart of the server, the old session's token could be another client's.
            if self._server_started is not None and old._server_started == self._server_started:
                try:
                    with suppress(Offline), old.channel.failures_as_offline():
                        await old.channel.open()
                        await old._handshake.sign_in()
                        await old._end()
                finally:
                    await old.channel.shut()

    async def renew_channel(self) -> NoReturn:
        while True:
            await self._clock.sleep(max(0.75 * self.channel.secure_channel_timeout / 1000, 0.1))
            with self.channel.failures_as_offline():
                await self.channel.open_secure_channel(renew=True)
            self.services.revolve_security_token()

    async def read_namespaces(self) -> None:
        [namespaces] = await self.read([ua.NodeId(ua.ObjectIds.Server_NamespaceArray)])
        if not isinstance(namespaces, list):
            raise Offline("the server does not list its namespaces")
        namespaces = [uri or "" for uri in namespaces]
        if namespaces[: len(self.namespaces)] != self.namespaces:
            raise Offline("the server renumbered its namespaces")
        self.namespaces = namespaces

    def node(self, address: str | None) -> ua.NodeId:
        parsed = parse_address(address or "")
        return ua.NodeId(parsed.identifier, parsed.namespace_index(self.namespaces))

    async def in_batches(
        self, kind: int, operations: Sequence[T], send: Callable[[list[T]], Awaitable[list[R]]]
    ) -> list[R]:
        """One result for each operation. A batch size that the server refuses is halved for good."""
        results: list[R] = []
        while batch := list(operations[len(results) : len(results) + self._batch_sizes[kind]]):
            try:
                with self.channel.failures_as_offline():
                    answers = await send(batch)
            except Rejected as rejected:
                if rejected.name not in _TOO_MUCH or len(batch) == 1:
                    raise
                self._batch_sizes[kind] = self._halved_sizes[kind] = len(batch) // 2
                continue
            if len(answers or ()) != len(batch):
                raise Offline(f"the server gave {len(answers or ())} results for {len(batch)} operations")
            results += answers
        return results

    async def read_results(self, nodes: Sequence[ua.NodeId], attribute: int) -> list[ua.DataValue]:
        operations = [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node in nodes]
        return await self.in_batches(
            READS, operations, lambda batch: self.services.read(ua.ReadParameters(NodesToRead=batch))
        )

    async def read(self, nodes: Sequence[ua.NodeId], attribute: int = ua.AttributeIds.Value) -> list[Any]:
        """One attribute of each node, or None where the server does not give it."""
        results = await self.read_results(nodes, attribute)
        return [None if status_of(result) & BAD else result.to_python() for result in results]

    async def references(
        self, node: ua.NodeId, kind: int, direction: ua.BrowseDirection
    ) -> list[ua.ReferenceDescription]:
        wanted = ua.BrowseDescription(
            NodeId=node,
            BrowseDirection=direction,
            ReferenceTypeId=ua.NodeId(kind),
            ResultMask=ua.BrowseResultMask.All,
        )
        found: list[ua.ReferenceDescription] = []
        with self.channel.failures_as_offline():
            first = ua.BrowseParameters(RequestedMaxReferencesPerNode=MAX_BATCH, NodesToBrowse=[wanted])
            [page] = await self.services.browse(first)
            for _ in range(MAX_REFERENCES):
                if page.StatusCode.value & BAD:
                    raise NotFound(f"the server answered {describe_status(page.StatusCode.value)}")
                found += page.References or ()
                if not page.ContinuationPoint:
                    return found
                give_up = len(found) >= MAX_REFERENCES
                pages = await self.services.browse_next(
                    ua.BrowseNextParameters(give_up, [page.ContinuationPoint])
                )
                if give_up:
                    break
                [page] = pages
        raise Refusal(f"the node has more than {MAX_REFERENCES:,} nodes directly below it")

    async def source_of(self, node: ua.NodeId, kind: int) -> ua.NodeId | None:
        """The node that has a reference of this kind to `node`."""
        with suppress(NotFound, Rejected):  # a user who may not browse can still read
            for reference in await self.references(node, kind, ua.BrowseDirection.Inverse):
                return self.local_node(reference.NodeId)
        return None

    def local_node(self, node: ua.NodeId) -> ua.NodeId | None:
        """A reference's target as this session names it. None if it is on another server."""
        uri = getattr(node, "NamespaceUri", None)
        if getattr(node, "ServerIndex", None) or (uri and uri not in self.namespaces):
            return None
        return ua.NodeId(node.Identifier, self.namespaces.index(uri) if uri else node.NamespaceIndex)


def status_of(result: ua.DataValue) -> int:
    return result.StatusCode.value if result.StatusCode else 0
