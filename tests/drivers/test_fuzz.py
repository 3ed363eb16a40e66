"""Whatever a user types or a device sends gives a value or a reason, and both can be stored."""

import json
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from uuid import UUID

import httpx
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_to_binary
from hypothesis import given
from hypothesis import strategies as st

from support.fuzz import DOCUMENTS, EXTREME_NUMBERS, SCALARS, SCALINGS, damaged, mistyped
from tagwright.drivers.driver import Offline
from tagwright.drivers.modbus import requests
from tagwright.drivers.modbus.address import Address, Table
from tagwright.drivers.modbus.blocks import Block
from tagwright.drivers.modbus.codec import NUMBER_FORMATS
from tagwright.drivers.modbus.slot import slot_of
from tagwright.drivers.modbus.spec import ModbusDevice
from tagwright.drivers.modbus.wire import NoReply, Wire
from tagwright.drivers.mqtt import payloads
from tagwright.drivers.mqtt.fields import parse_field
from tagwright.drivers.mqtt.spec import MqttDevice
from tagwright.drivers.opcua.address import parse_address
from tagwright.drivers.opcua.channel import Channel
from tagwright.drivers.opcua.datatypes import DataTypes, _NewEncoding
from tagwright.drivers.opcua.decoding import read_publication
from tagwright.drivers.opcua.protocol import ua
from tagwright.drivers.opcua.readings import to_reading
from tagwright.drivers.opcua.subscription import _READY
from tagwright.drivers.pi import replies
from tagwright.drivers.pi.client import _moment
from tagwright.drivers.pi.tags import reading_of
from tagwright.drivers.pi.updates import escaped
from tagwright.drivers.pi.values import ticks_of, timestamp_of
from tagwright.drivers.point import Point
from tagwright.runtime.clock import Clock
from tagwright.runtime.errors import BadField, Refusal
from tagwright.runtime.messages import freeze, pack

TYPES = st.sampled_from([None, "bool", "int", "uint16", "float", "float32", "string", "json"])
NUMBERS = st.integers(-(1 << 63), (1 << 64) - 1) | st.floats(allow_nan=False, allow_infinity=False)


@st.composite
def points(draw, types=TYPES, **fields):
    value_type = draw(types)
    scaling = {} if value_type in ("bool", "string", "json") else draw(SCALINGS)
    return Point(path="T", type=value_type, **scaling, **fields)


@contextmanager
def may_be_refused(kinds=Refusal):
    try:
        yield
    except kinds as refusal:
        assert 0 < len(pack(str(refusal))) < 20_000


def typed(**fields):
    """None if it is refused before any driver sees it."""
    with suppress(ValueError):
        return Point(path="T", **fields)


@given(
    mistyped("40001", "465536", "00001", "holding:0x10", "coil : 7", "40001.3", "17"),
    st.sampled_from([None, "bool", "uint16", "float64", "string"]),
    st.fixed_dictionaries({}, optional={"bit": st.integers(-1, 16), "length": st.integers(-1, 300)}),
    st.lists(SCALARS | mistyped("0x8000"), max_size=1),
)
def test_a_modbus_tag(address, value_type, fields, sentinels):
    if point := typed(address=address, type=value_type, sentinels=sentinels, **fields):
        with may_be_refused(BadField):
            ModbusDevice(kind="modbus", name="plc", host="127.0.0.1").check_point(point)
            slot = slot_of(point)
            assert slot.end <= 65536
            assert requests.read(1, slot.address, slot.codec.count)


@given(
    points(st.sampled_from(list(NUMBER_FORMATS)), address="40001"),
    damaged(b"\x7f\x7f\xff\xff" * 2, b"\xff" * 8, b"\x7f\xf0" + bytes(6)),
    NUMBERS,
)
def test_a_modbus_value(point, data, value):
    slot = slot_of(point)
    assert freeze(Block([slot]).changes(data.ljust(8, b"\0")))
    with may_be_refused():
        assert len(slot.codec.encode(value)) == 2 * slot.codec.count


class Line:
    """Answers any request with these pieces."""

    def __init__(self, wire, pieces):
        self.write = lambda _: [wire.data_received(piece) for piece in pieces]
        self.abort = lambda: None


@given(
    st.tuples(st.just("tcp"), damaged(*map(bytes.fromhex, ["0001000000050103020007", "000100000003018302"])))
    | st.tuples(st.just("rtuOverTcp"), damaged(*map(bytes.fromhex, ["0103020007f986", "018302c0f1"]))),
    st.integers(0, 12),
)
async def test_a_modbus_reply(framed, split):
    framing, reply = framed
    wire = Wire(ModbusDevice(kind="modbus", name="plc", host="127.0.0.1", framing=framing), Clock())
    wire._transport, wire.is_open = Line(wire, filter(None, [reply[:split], reply[split:]])), True
    request = requests.read(1, Address(Table.HOLDING, 0), 1)
    with may_be_refused((NoReply, requests.Rejected, requests.WrongReply)):
        data = request.data_of(await wire.ask(request, 0))
        assert len(data) == 2 and data in reply


@given(mistyped("nsu=urn:a;s=Speed", "ns=2;i=7", f"ns=1;g={UUID(int=7)}", "nsu=a%3Bb;b=YWJj"))
def test_an_opc_ua_address(text):
    if typed(address=text):
        with may_be_refused():
            address = parse_address(text)
            index = address.namespace_index(["", "urn:a", "a;b"])
            assert struct_to_binary(ua.ReadValueId(NodeId=ua.NodeId(address.identifier, index)))


def publication(value, *variant_type):
    item = ua.MonitoredItemNotification(1, ua.DataValue(ua.Variant(value, *variant_type)))
    response = ua.PublishResponse()
    response.Parameters.NotificationMessage.NotificationData = [ua.DataChangeNotification([item])]
    return struct_to_binary(response)


def changes_damaged():
    values = [1.5, "text", [[1, 2], [3, 4]], datetime(2027, 1, 4, tzinfo=UTC), ua.NodeId("a", 1), UUID(int=7)]
    whole = [*map(publication, values), publication(3e38, ua.VariantType.Float)]
    return damaged(*whole) | st.builds(with_value, st.integers(0, 255), st.binary(min_size=12, max_size=12))


def with_value(mask, content):
    return publication(b"12345678").replace(b"\x0f\x08\0\0\x0012345678", bytes([mask]) + content)


@given(changes_damaged(), points())
def test_an_opc_ua_publication(message, point):
    channel = type("Channel", (), {"server_url": httpx.URL("opc.tcp://127.0.0.1")})
    changes = []
    with may_be_refused(Offline), Channel.failures_as_offline(channel):
        changes = read_publication(Buffer(message)).changes
    for _, status, value in changes:
        with suppress(Refusal, _NewEncoding):
            plain = value if type(value) in _READY else freeze(DataTypes(None)._opened(value))
            assert pack(to_reading(point, status, plain))


@given(mistyped("hall/climate", "$SYS/a"), mistyped("motor.phases[0].amps", '$["pm2.5"]', "a['b']"))
def test_an_mqtt_tag(topic, field):
    if point := typed(address=topic, field=field):
        with may_be_refused(BadField):
            MqttDevice(kind="mqtt", name="broker", host="127.0.0.1").check_point(point)
            assert not {"+", "#", "\0"} & set(topic)
            assert parse_field(field)


@given(
    DOCUMENTS.map(json.dumps).map(str.encode) | damaged(b'{"a": [1.5e3, "ON"]}', b"-12.5", b"[" * 5000),
    points(),
    st.sampled_from([(), ("a",), ("a", 0), ("a", 1)]),
    NUMBERS,
)
def test_an_mqtt_message(message, point, field, value):
    with may_be_refused():
        assert freeze([payloads.decode(payloads.Payload(message), point, field)]) != (None,)
    with may_be_refused():
        written = json.loads(payloads.encode(value, point, ()))
        assert freeze([written])


def nearly(**fields):
    """An object whose fields may each be missing or something else."""
    mostly = {
        name: st.one_of(*[usual.map(lambda it: it) for _ in range(4)], DOCUMENTS)
        for name, usual in fields.items()
    }
    return st.fixed_dictionaries(mostly) | st.fixed_dictionaries({}, optional=mostly)


PI_TIMES = mistyped("2027-01-04T08:00:00.1234567Z", "0001-01-01T00:00:00+02:00", "9999-12-31T23:59:59-02:00")
PI_STATES = nearly(Name=st.just("Running"), Value=st.integers(), IsSystem=st.booleans())
PI_EVENTS = nearly(
    Timestamp=st.just("2027-01-04T08:00:00Z") | PI_TIMES,
    Value=SCALARS | EXTREME_NUMBERS | PI_STATES,
    UnitsAbbreviation=mistyped("°C"),
    Good=st.booleans(),
    Action=mistyped("Add", "Delete"),
)
PI_ERRORS = nearly(Errors=st.lists(SCALARS, max_size=2), Message=SCALARS, StatusCode=st.integers())
PI_UPDATES = nearly(LatestMarker=mistyped("marker_1"), Events=st.lists(PI_EVENTS, max_size=2))


@given(
    st.sampled_from([200, 200, 200, 404, 500]),
    PI_UPDATES | PI_ERRORS | nearly(WebException=PI_ERRORS) | nearly(Exception=PI_ERRORS) | DOCUMENTS,
)
def test_a_pi_reply(status, body):
    with may_be_refused():
        item = replies.body_of(status, json.dumps(body).encode())
        update = replies.update_in(replies.Marker("marker_0", "F1"), item)
        assert pack(update) and escaped(update.marker.token)


@given(PI_EVENTS, points())
def test_a_pi_event(event, point):
    with may_be_refused():
        [(ticks, fields)] = replies.update_in(
            replies.Marker("", ""), {"LatestMarker": "m", "Events": [event]}
        ).events
        assert ticks_of(fields["timestamp"]) == ticks_of(timestamp_of(ticks)) == ticks
        reading = reading_of(point, fields)
        assert pack((fields, reading))
        assert reading[2] == "bad" or reading[1] is not None
        assert point.type != "string" or isinstance(reading[1], str | None)
        assert "Infinity" not in json.dumps(reading[1])


@given(mistyped("Mon, 04 Jan 2027 08:00:00 GMT", "4 Jan 99999999999 08:00 +9999"))
def test_the_date_of_a_pi_reply(header):
    assert isinstance(_moment(header), float | None)
