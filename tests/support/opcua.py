"""An OPC UA server with the faults of real ones, and a driver run by hand as the device actor would."""

import asyncio
import functools
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_session import InternalSession

from support import eventually
from support.relay import Relay
from tagwright.drivers.driver import Host
from tagwright.drivers.opcua import OpcUaDevice
from tagwright.drivers.opcua.certificates import DER, make_identity
from tagwright.drivers.point import Point
from tagwright.drivers.simulators.opcua import OpcUaSimulator
from tagwright.runtime.clock import Clock
from tagwright.runtime.messages import pack, unpack

NAMESPACES = ua.NodeId(ua.ObjectIds.Server_NamespaceArray)
SERVICES = ("read", "write", "create_monitored_items", "create_subscription", "activate_session", "browse")


@functools.cache
def identity(name):
    return make_identity(f"urn:{name}", "localhost")


def refuse(status):
    raise ServiceError(getattr(ua.StatusCodes, status))


class FaultyServer(OpcUaSimulator):
    """`faults[service]` is an async function of the request and of the real service, and stands in for it."""

    def __init__(self):
        super().__init__()
        self.core.create_session = self._create_session
        self.core.user_manager = self
        self._changed = {}
        self._added = []
        self.forget_faults()

    def forget_faults(self):
        self.faults = {}
        self.requests = {service: [] for service in SERVICES}
        self.policies = ["NoSecurity"]
        self.identity = None
        self.users = None
        """Names with their passwords, and certificates with True. None lets anyone in."""
        self.advertised = None
        self.message_limit = 0
        self.core.certificate_validator = None

    async def reset(self):
        """As new, and much quicker than making a new one."""
        await self.stop()
        self.forget_faults()
        self.port = 0
        nodes = [*map(self.node, self._types), *self._added]
        items = [ua.DeleteNodesItem(NodeId=node, DeleteTargetReferences=True) for node in nodes]
        await self.core.isession.delete_nodes(ua.DeleteNodesParameters(items))
        for node, value in self._changed.items():
            await self.core.write_attribute_value(node, value)
        for memory in (self._types, self._added, self._changed):
            memory.clear()

    def configure(self, server):
        super().configure(server)
        server.set_security_policy([ua.SecurityPolicyType[policy] for policy in self.policies])
        self.core.certificate = self.identity and self.identity.certificate
        self.core.private_key = self.identity and self.identity.key
        if self.users is not None:
            server.set_identity_tokens([ua.UserNameIdentityToken, ua.X509IdentityToken])
        server.set_match_discovery_endpoint_url(not self.advertised)
        server.set_match_discovery_client_ip(not self.advertised)
        if self.advertised:
            server.socket_address = (self.host, self.port)
            server.set_endpoint(self.advertised)
        server.limits.max_message_size = self.message_limit
        self.library = server

    async def secure(self, *policies, name="server", users=None):
        await self.stop()
        self.policies, self.identity, self.users = policies, name and identity(name), users
        await self.start()

    def get_user(self, _core, username=None, password=None, certificate=None):
        if self.users is None or self.users.get(username or certificate) == (password if username else True):
            return User(UserRole.User)

    @property
    def certificate(self):
        return self.identity.certificate.public_bytes(DER)

    @property
    def subscriptions(self):
        return list(self.core.subscription_service.subscriptions.values())

    @property
    def writes(self):
        return [write.Value for request in self.requests["write"] for write in request.NodesToWrite]

    async def set_standard(self, node, variant):
        self._changed.setdefault(node, self.core.read_attribute_value(node))
        await self.core.write_attribute_value(node, ua.DataValue(variant))

    async def set_namespaces(self, *uris):
        standard = self.core.read_attribute_value(NAMESPACES).to_python()[:2]
        await self.set_standard(NAMESPACES, ua.Variant([*standard, *uris]))

    async def set_limit(self, name, limit):
        node = ua.NodeId(getattr(ua.ObjectIds, f"Server_ServerCapabilities_OperationLimits_{name}"))
        await self.set_standard(node, ua.Variant(limit, ua.VariantType.UInt32))

    async def set_attribute(self, name, attribute, value, builtin=None):
        sample = ua.DataValue(ua.Variant(value, builtin and ua.VariantType[builtin]))
        await self.core.write_attribute_value(self.node(name), sample, ua.AttributeIds[attribute])

    async def put(self, name, variant, status=0):
        """Set a variable to anything at all."""
        self.core.aspace[self.node(name)].attributes[ua.AttributeIds.Value].value = None
        await self.core.write_attribute_value(self.node(name), ua.DataValue(variant, ua.StatusCode(status)))

    async def remove(self, name):
        await self.library.get_node(self.node(name)).delete()
        del self._types[name]

    async def add_at(self, node, value):
        await self.library.nodes.objects.add_variable(node, node.to_string(), value)
        self._added.append(node)

    async def add_type(self, name, parent, layout=None):
        """Unlike asyncua's own way, this registers nothing in the process."""
        created = await self.library.get_node(parent).add_data_type(self.node(name), name)
        if layout:
            await created.write_data_type_definition(layout)
        self._added.append(created.nodeid)
        return created.nodeid

    def _create_session(self, name, external):
        core = self.core
        session = InternalSession(core, core.aspace, core.subscription_service, name, external=external)
        for service in SERVICES:
            setattr(session, service, functools.partial(self._serve, service, getattr(session, service)))
        return session

    async def _serve(self, service, real, request, *more, **named):
        self.requests[service].append(request)
        real = functools.partial(real, request, *more, **named)
        return await (self.faults[service](request, real) if service in self.faults else real())


@functools.cache
def _spare_server(_number):
    return FaultyServer()


@asynccontextmanager
async def faulty_server(number=0):
    """Filling a server's standard nodes takes most of a second, so tests share them."""
    server = _spare_server(number)
    await server.start()
    try:
        yield server
    finally:
        await server.reset()


class Cable(Relay):
    """A relay that keeps what crossed it."""

    def __init__(self, target_port):
        super().__init__(target_port)
        self.carried = bytearray()

    @property
    def url(self):
        return f"opc.tcp://127.0.0.1:{self.port}"

    async def cut(self):
        """End the connections that are open. New ones work."""
        for writer in self._writers:
            writer.transport.abort()

    async def _copy(self, reader, writer, era):
        async def read(size):
            data = await reader.read(size)
            self.carried += data
            return data

        await super()._copy(SimpleNamespace(read=read), writer, era)


def device(url="opc.tcp://127.0.0.1:4840", **fields):
    defaults = {"kind": "opcua", "name": "packer", "security": "none", "publishMs": 10, "timeoutMs": 10_000}
    return OpcUaDevice.model_validate(defaults | {"url": url} | fields)


class Client:
    """`latest` has each tag's value, quality and reason."""

    def __init__(self, spec, tags, folder, shared):
        tags = tags if isinstance(tags, dict) else {name: {} for name in tags}
        self.points = {
            path: Point.model_validate({"path": path, "address": f"nsu=urn:packer;s={path}"} | fields)
            for path, fields in tags.items()
        }
        self.readings, self.latest, self.losses = [], {}, []
        self.has_room = asyncio.Event()
        self.has_room.set()
        host = Host(Clock(), folder, self._take, self.has_room.wait, self.losses.append, shared)
        self.driver = spec.driver(list(self.points.values()), host)

    def _take(self, readings):
        assert repr(unpack(pack(readings))) == repr(tuple(readings))  # so they are frozen
        self.readings += readings
        self.latest |= {path: tuple(rest) for path, *rest in readings}

    def value(self, path):
        value, quality, reason = self.latest[path]
        assert quality == "good", reason
        return value

    def fault(self, path):
        value, quality, reason = self.latest[path]
        assert (value, quality) == (None, "bad")
        return reason

    def history(self, path):
        return [value for each, value, *_ in self.readings if each == path]

    async def sees(self, path, value, quality="good"):
        with suppress(TimeoutError):
            await eventually(lambda: self.latest[path][:2] == (value, quality))
        assert self.latest[path][:2] == (value, quality)

    async def write(self, path, value):
        held = await self.driver.write(self.points[path], value)
        self._take([(path, held, "good", None)])
        return held


@asynccontextmanager
async def connected(server, tags, folder, shared=None, **fields):
    """`server` is anything with a `url`. `tags` are names in `urn:packer`, or paths with their fields."""
    client = Client(device(server.url, **fields), tags, folder, {} if shared is None else shared)
    try:
        await client.driver.connect()
        client.listening = asyncio.create_task(client.driver.listen())
        try:
            yield client
        finally:
            client.listening.cancel()
            await asyncio.gather(client.listening, return_exceptions=True)
    finally:
        await client.driver.close()
