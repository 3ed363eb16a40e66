"""An OPC UA server on a real socket, for trying a plant without its machines. It has no security."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

from asyncua.server.internal_server import InternalServer
from asyncua.server.server import Server
from asyncua.ua.ua_binary import variant_to_binary

from tagwright.drivers.opcua.address import format_address
from tagwright.drivers.opcua.protocol import ua
from tagwright.runtime.errors import Conflict, Refusal


def _variant(value: Any, builtin: ua.VariantType | None) -> ua.Variant:
    """A value that does not fit fails here, and not later in every client's session."""
    variant = ua.Variant(value, builtin)
    with suppress(ua.UaError):
        variant_to_binary(variant)
        if builtin != ua.VariantType.Boolean or not isinstance(value, str):  # "false" would count as true
            return variant
    raise Refusal(f"{value!r} does not fit the type {variant.VariantType.name}")


class OpcUaSimulator:
    """Variables keep their values through `stop` and `start`, and the port stays the same. Sessions end."""

    def __init__(self, port: int = 0, host: str = "127.0.0.1", *, namespace: str = "urn:packer") -> None:
        self.host = host
        self.port = port
        self.namespace = namespace
        self.core = InternalServer()
        """asyncua's side of it, which outlives each start."""
        self._server: Server | None = None
        self._namespace_index: int | None = None
        self._types: dict[str, ua.VariantType] = {}

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.stop()

    @property
    def url(self) -> str:
        return f"opc.tcp://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def session_count(self) -> int:
        return len(self.core._external_sessions)

    async def start(self) -> None:
        if self._server:
            return
        await self._prepare()
        self.core.endpoints.clear()
        server = Server(self.core)
        self.configure(server)
        await server.start()
        assert server.bserver
        self._server, self.port = server, server.bserver.port

    def configure(self, server: Server) -> None:
        """Called at each start. A subclass may offer security here."""
        server.set_endpoint(self.url)
        server.set_server_name("Tagwright simulator")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])

    async def stop(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()
            for session in list(self.core._external_sessions.values()):
                await session.close_session()
            await asyncio.sleep(0)  # asyncua closes its listener on the loop's next turn

    def address(self, name: str) -> str:
        """What a tag gives as its `address`."""
        return format_address(1, name, ["", self.namespace])

    def node(self, name: str) -> ua.NodeId:
        return ua.NodeId(name, self._namespace_index)

    async def add(self, name: str, value: Any, data_type: str | None = None, *, writable: bool = True) -> str:
        """Add a variable and return its address.

        `data_type` is an OPC UA name such as `Int16` or `Float`. Without it a bool is a Boolean, an int an
        Int64, a float a Double and a str a String. A list makes an array.
        """
        await self._prepare()
        if name in self._types:
            raise Conflict(f"there is a variable {name} already")
        variant = _variant(value, ua.VariantType[data_type] if data_type else None)
        access = ua.AccessLevel.CurrentRead.mask | ua.AccessLevel.CurrentWrite.mask * writable
        variable = ua.AddNodesItem(
            ParentNodeId=ua.NodeId(ua.ObjectIds.ObjectsFolder),
            ReferenceTypeId=ua.NodeId(ua.ObjectIds.Organizes),
            RequestedNewNodeId=self.node(name),
            BrowseName=ua.QualifiedName(name, self._namespace_index),
            NodeClass=ua.NodeClass.Variable,
            TypeDefinition=ua.NodeId(ua.ObjectIds.BaseDataVariableType),
            NodeAttributes=ua.VariableAttributes(
                DisplayName=ua.LocalizedText(name),
                Value=variant,
                DataType=ua.NodeId(variant.VariantType.value),
                ValueRank=len(ua.get_shape(value)) or ua.ValueRank.Scalar,
                AccessLevel=access,
                UserAccessLevel=access,
            ),
        )
        [result] = await self.core.isession.add_nodes([variable])
        result.StatusCode.check()
        self._types[name] = variant.VariantType
        return self.address(name)

    async def set(self, name: str, value: Any, status: str = "Good") -> None:
        """Change a variable as the machine would. `status` is a name such as `BadSensorFailure`."""
        variant = _variant(value, self._types[name])
        sample = ua.DataValue(variant, ua.StatusCode(status), SourceTimestamp=datetime.now(UTC))
        (await self.core.aspace.write_attribute_value(self.node(name), ua.AttributeIds.Value, sample)).check()

    def get(self, name: str) -> Any:
        if name not in self._types:
            raise KeyError(name)
        return self.core.read_attribute_value(self.node(name)).to_python()

    async def _prepare(self) -> None:
        if self._namespace_index is None:
            server = Server(self.core)
            await server.init()
            # asyncua's clock is a task that takes a second to stop.
            server.disable_clock()
            server.set_attribute_value_callback(
                ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime),
                lambda *_: ua.DataValue(ua.Variant(datetime.now(UTC))),
            )
            self._namespace_index = await server.register_namespace(self.namespace)
