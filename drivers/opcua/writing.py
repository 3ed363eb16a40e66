"""Writes: each in the variable's own type, sent once, with neither timestamp nor status."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import variant_to_binary
from asyncua.ua.uatypes import VariantType as Type

from tagwright.drivers.driver import Offline
from tagwright.drivers.opcua.channel import Rejected
from tagwright.drivers.opcua.datatypes import DataType, DataTypes
from tagwright.drivers.opcua.decoding import read_variant
from tagwright.drivers.opcua.encoding import WHOLE_TYPES, to_variant
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.readings import scaled, to_reading
from tagwright.drivers.opcua.session import Session, status_of
from tagwright.drivers.opcua.status import BAD, UNCERTAIN, describe_status, status_name
from tagwright.drivers.point import Point
from tagwright.runtime.errors import NotFound, OutcomeUnknown, Refusal

# A server that stands in front of a PLC answers these when it lost track of the write itself.
_LOST_TRACK = (
    "BadTimeout", "BadRequestTimeout", "BadCommunicationError", "BadRequestInterrupted", "BadInternalError",
    "BadUnexpectedError", "BadConnectionClosed",
)  # fmt: skip


class Shape(NamedTuple):
    type_id: ua.NodeId
    rank: int


class Writer:
    def __init__(self, session: Session, types: DataTypes) -> None:
        self._session = session
        self._types = types
        self._shapes: dict[ua.NodeId, Shape] = {}

    async def prepare(self, points: Sequence[Point]) -> None:
        """Ask for the types now, so that a write takes one request."""
        nodes = []
        for point in points:
            if point.writable:
                with suppress(NotFound):
                    nodes.append(self._session.node(point.address))
        await self._read_shapes(nodes)

    async def write(self, point: Point, value: Any) -> Any:
        """Returns the value as the variable holds it, in engineering units."""
        node = self._session.node(point.address)
        try:
            variant = await self._variant(point, node, value)
            status = await self._send(node, variant)
        except Refusal:
            self._shapes.pop(node, None)  # a new PLC program may have changed the type
            raise
        if status_name(status) == "GoodClamped":
            variant = await self._read_back(node)
        held = await self._types.to_json(read_variant(Buffer(variant_to_binary(variant))), node)
        _, value, quality, reason = to_reading(point, 0, held)
        if quality == "bad":  # it was sent, so this must not pass for a refusal
            raise OutcomeUnknown(f"the write was taken, but its outcome is unknown: {reason}")
        return value

    async def _read_shapes(self, nodes: list[ua.NodeId]) -> list[ua.DataValue]:
        results = await self._session.read_results(nodes, ua.AttributeIds.DataType)
        ranks = await self._session.read(nodes, ua.AttributeIds.ValueRank)
        for node, result, rank in zip(nodes, results, ranks, strict=True):
            if isinstance(type_id := result.to_python(), ua.NodeId):
                self._shapes[node] = Shape(type_id, rank if isinstance(rank, int) else ua.ValueRank.Any)
        return results

    async def _variant(self, point: Point, node: ua.NodeId, value: Any) -> ua.Variant:
        if node not in self._shapes:
            [result] = await self._read_shapes([node])
            if node not in self._shapes:
                raise Refusal(
                    f"the server gives no type for {point.address}: {describe_status(status_of(result))}"
                )
        type_id, rank = self._shapes[node]

        def convert(datatype: DataType) -> ua.Variant:
            to_raw = partial(point.to_raw, whole=datatype.builtin in WHOLE_TYPES)
            return to_variant(
                scaled(value, to_raw) if point.is_scaled else value, datatype, rank, self._types
            )

        declared = await self._types.learn(type_id)
        if declared.builtin in (Type.Variant, Type.Null):
            # Such a variable claims to take any type, but often takes only the one that it has now.
            [current] = await self._session.read_results([node], ua.AttributeIds.Value)
            if current.Value and isinstance(current.Value.VariantType, Type):
                with suppress(Refusal):
                    return convert(DataType(current.Value.VariantType))
        return convert(declared)

    async def _send(self, node: ua.NodeId, variant: ua.Variant) -> int:
        channel = self._session.channel
        if not channel.is_open:
            raise Offline("the connection to the server is lost")
        # Siemens and Kepware servers refuse a write that carries anything but the value.
        value = ua.DataValue(variant, StatusCode=None)
        write = ua.WriteValue(NodeId=node, AttributeId=ua.AttributeIds.Value, Value=value)
        try:
            with channel.failures_as_offline():
                [result] = await self._session.services.write(ua.WriteParameters([write]))
            status: int = result.value
        except Offline as failure:
            if not (isinstance(failure, Rejected) and channel.is_open):
                raise OutcomeUnknown(f"the outcome of the write is unknown: {failure}") from None
            status = failure.code
        if status_name(status) in _LOST_TRACK or status & (BAD | UNCERTAIN) == UNCERTAIN:
            raise OutcomeUnknown(f"the outcome of the write is unknown: {describe_status(status)}")
        if status & BAD:
            raise Refusal(f"the server refused the write: {describe_status(status)}")
        return status

    async def _read_back(self, node: ua.NodeId) -> ua.Variant:
        with suppress(Offline):
            [result] = await self._session.read_results([node], ua.AttributeIds.Value)
            if result.Value and not status_of(result) & BAD:
                return result.Value
        raise OutcomeUnknown("the server clamped the value, and it is unknown to what")
