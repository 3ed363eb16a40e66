import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.modbus import point
from tagwright.drivers.modbus.codec import NUMBER_FORMATS, NoValue
from tagwright.drivers.modbus.slot import slot_of
from tagwright.drivers.point import INTEGER_RANGES
from tagwright.runtime.errors import Refusal

ORDERS = ["ABCD", "CDAB", "BADC", "DCBA"]


def codec(type, **fields):
    return slot_of(point(type=type, **fields)).codec


# Literals, since a round trip would hide a mistake that is made both ways.
@pytest.mark.parametrize(
    ("type", "fields", "value", "wire"),
    [
        ("float32", {}, 123.456, "42F6 E979"),
        ("float32", {"order": "CDAB"}, 123.456, "E979 42F6"),
        ("float32", {"order": "BADC"}, 123.456, "F642 79E9"),
        ("float32", {"order": "dcba"}, 123.456, "79E9 F642"),
        ("float32", {}, 16777216.0, "4B80 0000"),
        ("float32", {}, 3.4028235e38, "7F7F FFFF"),
        ("float64", {}, 123.456, "405E DD2F 1A9F BE77"),
        ("float64", {"order": "CDAB"}, 123.456, "BE77 1A9F DD2F 405E"),
        ("float64", {"order": "BADC"}, 123.456, "5E40 2FDD 9F1A 77BE"),
        ("float64", {"order": "DCBA"}, 123.456, "77BE 9F1A 2FDD 5E40"),
        ("uint64", {}, 2**53 + 1, "0020 0000 0000 0001"),
        ("int64", {"order": "CDAB"}, -2, "FFFE FFFF FFFF FFFF"),
        ("uint32", {"order": "CDAB"}, 0x01020304, "0304 0102"),
        ("int32", {}, -100_000, "FFFE 7960"),
        ("int16", {}, -10, "FFF6"),
        ("uint16", {"order": "CDAB"}, 0x0102, "0102"),
        ("uint16", {"order": "BADC"}, 0x0102, "0201"),
        ("uint16", {"order": "DCBA"}, 0x0102, "0201"),
        ("uint16", {"scale": 0.1}, 2.3, "0017"),
        ("uint16", {"scale": 0.1}, 6.8, "0044"),
        ("uint16", {"scale": 0.1, "offset": -40}, -39.5, "0005"),
        ("float32", {"scale": 10}, 1234.56, "42F6 E979"),
        ("string", {"length": 4}, "ABC", "4142 4300"),
        ("string", {"length": 3, "order": "CDAB"}, "ABC", "4142 4300"),
        ("string", {"length": 3, "order": "BADC"}, "ABC", "4241 0043"),
        ("string", {"length": 4, "order": "DCBA"}, "°C", "B0C2 0043"),
        ("bool", {"bit": 0}, True, "0001"),
        ("bool", {"bit": 15, "order": "CDAB"}, True, "8000"),
        ("bool", {"bit": 0, "order": "BADC"}, True, "0100"),
        ("bool", {"bit": 9, "order": "DCBA"}, True, "0002"),
    ],
)
def test_values_and_their_bytes(type, fields, value, wire):
    decoded = codec(type, **fields).decode(bytes.fromhex(wire))
    assert (decoded, decoded.__class__) == (value, value.__class__)
    assert codec(type, **fields).encode(value) == bytes.fromhex(wire)


def test_a_tags_order_goes_before_its_devices():
    assert slot_of(point(type="uint32"), "CDAB").codec.decode(b"\0\1\0\0") == 1
    assert slot_of(point(type="uint32", order="ABCD"), "CDAB").codec.decode(b"\0\1\0\0") == 65536


@pytest.mark.parametrize(
    ("length", "data", "text"),
    [(6, b"AB\0\xff\xfeZ", "AB"), (4, b"A\xffB\0", "A\ufffdB"), (3, b"ABCD", "ABC"), (2, b"\0A", "")],
)
def test_a_string_ends_at_the_first_nul_and_never_raises(length, data, text):
    assert codec("string", length=length).decode(data) == text


@pytest.mark.parametrize(
    ("type", "fields", "wire", "reason"),
    [
        ("float32", {}, "7FC0 0000", "NaN"),
        ("float32", {"scale": 0.1}, "FFFF FFFF", "NaN"),
        ("float32", {"scale": 0.1}, "7F80 0000", "infinity"),
        ("float64", {}, "FFF0 0000 0000 0000", "infinity"),
        ("float64", {"scale": 10}, "7FEF FFFF FFFF FFFF", "infinity"),
        ("int16", {"sentinels": [0x8000], "scale": 0.1}, "8000", "sentinel"),
        ("int16", {"sentinels": [-32768]}, "8000", "sentinel"),
        ("int16", {"sentinels": ["0x8000"], "order": "DCBA"}, "0080", "sentinel"),
        ("uint32", {"sentinels": [0xFFFFFFFF]}, "FFFF FFFF", "sentinel"),
        ("int32", {"sentinels": [0x80000000], "order": "CDAB"}, "0000 8000", "sentinel"),
        ("float32", {"sentinels": [-999.9]}, "C479 F99A", "sentinel"),
        ("float32", {"sentinels": [0x7F7FFFFF], "order": "BADC"}, "7F7F FFFF", "sentinel"),
    ],
)
def test_what_is_no_measurement_gives_no_value(type, fields, wire, reason):
    with pytest.raises(NoValue, match=reason):
        codec(type, **fields).decode(bytes.fromhex(wire))


def test_a_sentinel_is_matched_before_scaling():
    assert codec("int16", sentinels=[100], scale=0.1).decode((1000).to_bytes(2)) == 100


@pytest.mark.parametrize(
    ("type", "fields", "value", "reason"),
    [
        ("uint16", {}, 70000, "0 to 65535"),
        ("uint16", {}, -1, "0 to 65535"),
        ("uint16", {}, math.nan, "not a number"),
        ("uint16", {}, "abc", "not a number"),
        ("uint16", {}, None, "not a number"),
        ("uint16", {}, 2.5, "not a whole number"),
        ("uint16", {"scale": 0.1}, 6553.6, "0.0 to 6553.5 at this scale"),
        ("uint16", {"sentinels": [65535]}, 65535, "read back as bad"),
        ("uint64", {}, 2**64, "does not fit"),
        ("float32", {}, 1e39, "does not fit"),
        ("float32", {}, math.inf, "not a number"),
        ("float64", {"scale": 0.001}, 1e308, "infinity"),
        ("string", {"length": 3}, "ABCD", "takes 4 bytes"),
        ("string", {"length": 2}, "°C", "takes 3 bytes"),
        ("string", {"length": 4}, "A\0B", "NUL"),
        ("string", {"length": 4}, 12, "not text"),
        ("bool", {"bit": 0}, "false", "not true or false"),
        ("bool", {"bit": 0}, 2, "not true or false"),
    ],
)
def test_what_does_not_fit_is_refused(type, fields, value, reason):
    with pytest.raises(Refusal, match=reason):
        codec(type, **fields).encode(value)


@given(st.sampled_from(list(NUMBER_FORMATS)), st.sampled_from(ORDERS), st.binary(min_size=8, max_size=8))
def test_any_bytes_are_the_number_that_their_order_names(type, order, data):
    layout = struct.Struct(">" + NUMBER_FORMATS[type])
    words = [data[at : at + 2] for at in range(0, layout.size, 2)]
    words = words[::-1] if order in ("CDAB", "DCBA") else words
    wire = b"".join(word[::-1] if order in ("BADC", "DCBA") else word for word in words)
    number = codec(type, order=order)
    if math.isfinite(layout.unpack_from(data)[0]):
        assert layout.pack(number.decode(wire)) == data[: layout.size]
        assert number.encode(number.decode(wire)) == wire
    else:
        with pytest.raises(NoValue):
            number.decode(wire)


@given(st.integers(-999_999, 999_999), st.integers(-20, 20))
def test_a_float32_of_six_digits_is_read_as_it_was_typed(digits, exponent):
    typed = float(f"{digits}e{exponent}")
    assert codec("float32").decode(struct.pack(">f", typed)) == typed


@given(st.integers(*INTEGER_RANGES["int32"]), st.sampled_from([0.1, 0.001, -0.25, 3]), st.integers(-300, 300))
def test_writing_back_a_scaled_reading_changes_nothing(raw, scale, offset):
    number, wire = codec("int32", scale=scale, offset=offset), raw.to_bytes(4, signed=True)
    assert number.encode(number.decode(wire)) == wire
