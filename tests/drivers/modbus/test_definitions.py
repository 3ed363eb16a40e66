"""Addresses, tags and devices as people type them, and what they are told when it cannot work."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from support.modbus import device, point
from tagwright.drivers.modbus.address import Address, Table, parse_address
from tagwright.runtime.errors import BadField


@pytest.mark.parametrize(
    ("text", "table", "offset"),
    [
        ("40001", Table.HOLDING, 0),
        ("400001", Table.HOLDING, 0),
        ("holding:0", Table.HOLDING, 0),
        ("465536", Table.HOLDING, 65535),
        ("00001", Table.COIL, 0),
        ("010001", Table.COIL, 10000),
        ("10001", Table.DISCRETE, 0),
        ("30775", Table.INPUT, 774),
        ("input:30775", Table.INPUT, 30775),
        ("holding:40001", Table.HOLDING, 40001),
        (" Holding: 0x1F ", Table.HOLDING, 31),
        ("discrete:010", Table.DISCRETE, 10),
    ],
)
def test_addresses(text, table, offset):
    assert parse_address(text) == (table, offset)


@given(st.sampled_from(Table), st.integers(0, 65535))
def test_both_forms_in_a_message_can_be_typed_back(table, offset):
    address = Address(table, offset)
    assert [parse_address(form.strip("()")) for form in str(address).split()] == [address, address]


@pytest.mark.parametrize(
    ("fields", "at", "advice"),
    [
        ({"address": None}, "address", "holding register 40001"),
        ({"address": "40000"}, "address", "from 40001 (holding:0) to 465536 (holding:65535)"),
        ({"address": "465537"}, "address", "outside its table"),
        ({"address": "holding:65536"}, "address", "outside its table"),
        ({"address": "holding:65535", "type": "float32"}, "address", "fits is 465535 (holding:65534)"),
        ({"address": 1}, "address", '"00001" for coil number 1'),
        ({"address": "775"}, "address", "40775 (holding:774) for holding register number 775, holding:775"),
        ({"address": "0"}, "address", "holding:0"),
        ({"address": "20001"}, "address", "not a Modbus address"),
        ({"address": "%MW100"}, "address", "not a Modbus address"),
        ({"address": "40001.3"}, "address", "address: 40001 and bit: 3"),
        ({"address": "30001", "writable": True}, "writable", "30001 (input:0) is an input"),
        ({"address": "10001", "type": "bool", "writable": True}, "writable", "cannot write"),
        ({"address": "11174"}, "type", "holding:11174"),
        ({"address": "coil:3"}, "type", "type: bool"),
        ({"address": "00001", "type": "bool", "bit": 0}, "bit", "Remove bit"),
        ({"type": None}, "type", "REAL is float32"),
        ({"type": "float"}, "type", "float32, float64"),
        ({"type": "int"}, "type", "int16, uint16"),
        ({"type": "bool"}, "bit", "bit: 0 is the lowest"),
        ({"type": "bool", "bit": 16}, "bit", "0 (the lowest) to 15"),
        ({"type": "bool", "bit": -1}, "bit", "0 (the lowest) to 15"),
        ({"bit": 3}, "type", "type: bool"),
        ({"type": "bool", "bit": 1, "scale": 2}, "scale", "for numbers"),
        ({"type": "string"}, "length", "length: 16"),
        ({"type": "string", "length": 251}, "length", "maxReadRegisters allows 125"),
        ({"type": "string", "length": 248, "writable": True}, "length", "maxWriteRegisters allows 123"),
        ({"length": 2}, "length", "type: string"),
        ({"sentinels": [0x10000]}, "sentinels", "0xFFFF"),
        ({"sentinels": ["FFFF"]}, "sentinels", "0x in front"),
        ({"sentinels": [-999.9], "scale": 0.1}, "sentinels", "before scaling"),
    ],
)
def test_a_tag_that_cannot_work_is_told_what_to_type(fields, at, advice):
    with pytest.raises(BadField) as refusal:
        device(host="127.0.0.1").check_point(point(**fields))
    assert refusal.value.at == (at,)
    assert advice in str(refusal.value)


def test_a_device_with_only_fc6_can_read_a_float_but_not_write_one():
    plc = device(host="127.0.0.1", writeRegistersWith="FC6")
    plc.check_point(point(type="float32"))
    with pytest.raises(BadField, match="writeRegistersWith: fc6 allows 1"):
        plc.check_point(point(type="float32", writable=True))


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "host: 192.168.0.10"),
        ({"host": "127.0.0.1:502"}, "port: 502"),
        ({"serialPort": "/dev/ttyS0"}, "needs framing: rtu"),
        ({"framing": "rtu"}, "serialPort: /dev/ttyUSB0"),
        ({"framing": "rtu", "serialPort": "loop://"}, "serialPort: /dev/ttyUSB0"),
        ({"framing": "rtu", "host": "127.0.0.1"}, "framing: rtuOverTcp"),
        ({"framing": "rtu", "serialPort": "/dev/ttyS0", "unitId": 0}, "broadcast"),
        ({"framing": "rtuOverTcp", "host": "127.0.0.1", "unitId": 0}, "broadcast"),
        ({"host": "127.0.0.1", "localEcho": True}, "only an RTU line"),
        ({"host": "127.0.0.1", "maxReadRegisters": 126}, "125"),
        ({"host": "127.0.0.1", "maxReadBits": 2001}, "2000"),
        ({"host": "127.0.0.1", "maxWriteRegisters": 124}, "123"),
    ],
)
def test_a_device_that_cannot_work_is_told_what_to_type(fields, advice):
    with pytest.raises(ValidationError, match=advice):
        device(**fields)


def test_checking_a_plant_does_not_import_pymodbus():
    script = (
        "import sys; from tagwright.drivers.driver import DEVICE_KINDS;"
        "print('modbus' in DEVICE_KINDS.models, 'pymodbus' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True False\n"
