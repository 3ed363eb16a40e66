import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagwright.drivers.mqtt import inbox
from tagwright.drivers.mqtt.fields import parse_field
from tagwright.drivers.mqtt.payloads import Payload, decode, encode
from tagwright.drivers.mqtt.topics import check_topic, within_level
from tagwright.drivers.point import Point
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import pack


def read(payload, **fields):
    point = Point(path="T", **fields)
    data = payload.encode() if isinstance(payload, str) else payload
    return decode(Payload(data), point, parse_field(point.field))


@pytest.mark.parametrize(
    ("payload", "fields", "value"),
    [
        ("21.5", {"type": "float"}, 21.5),
        ("21", {"type": "float"}, 21.0),
        (" +021.50\r\n", {"type": "float"}, 21.5),
        (b"\xef\xbb\xbf21.5\0", {"type": "float"}, 21.5),
        ("5.0", {"type": "int"}, 5),
        ("18446744073709551615", {"type": "uint64"}, (1 << 64) - 1),
        ("68", {"type": "int16", "scale": 0.1}, 6.8),
        ("68", {"scale": 0.1, "offset": 1}, 7.8),
        ("ON", {"type": "bool"}, True),
        ("False", {"type": "bool"}, False),
        ("0", {"type": "bool"}, False),
        ("1.10", {"type": "string"}, "1.10"),
        ("", {"type": "string"}, ""),
        ("running", {}, "running"),
        ("7", {}, 7),
        ('{"a": [1]}', {"type": "json"}, {"a": (1,)}),
        ('{"a": "21.5"}', {"type": "float", "field": "a"}, 21.5),
        ('{"a": NaN, "b": 2}', {"field": "b"}, 2),
        ('{"m": {"p": [{"amps": 3}]}}', {"field": "m.p[0].amps"}, 3),
        ('{"m": {"p": 3}}', {"field": "$.m.p"}, 3),
        ('{"pm2.5": 9}', {"field": '["pm2.5"]'}, 9),
        ('{"switch:0": {"1": true}}', {"field": "switch:0.1"}, True),
        ("[4, 5]", {"field": "[1]"}, 5),
    ],
)
def test_values(payload, fields, value):
    found = read(payload, **fields)
    assert found == value
    assert isinstance(found, type(value))


@pytest.mark.parametrize(
    ("payload", "fields", "reason"),
    [
        ("", {"type": "float"}, "empty"),
        ("", {}, "empty"),
        ("21,5", {"type": "float"}, '"21,5", which is not a number'),
        ("1_0", {"type": "float"}, "not a number"),
        ("true", {"type": "float"}, "not a number"),
        ("nan", {"type": "float"}, "not a number"),
        ("NaN", {"type": "float"}, "NaN"),
        ("NaN", {}, "not a finite number"),
        ("1e999", {"type": "float"}, "Infinity"),
        ("1e300", {"scale": 1e300}, "Infinity"),
        ("9" * 400, {"type": "float"}, "too large"),
        ("9" * 5000, {"type": "int"}, "not a number"),
        ("5.5", {"type": "int"}, "whole number"),
        ("70000", {"type": "uint16"}, "0 to 65535"),
        ("2", {"type": "bool"}, "not true, false"),
        ("[]", {"type": "bool"}, "a list"),
        ("null", {}, "null"),
        ('{"a": 1}', {"type": "float"}, "an object"),
        ('{"a": 1}', {"type": "string", "field": "a"}, "not text"),
        ('{"a": 1}', {"field": "b"}, "no field \"b\": it has 'a'"),
        ('{"a": [1]}', {"field": "a[1]"}, "a list of 1"),
        ('{"a": ', {"field": "a"}, "not JSON"),
        ('"\\ud800"', {}, "broken Unicode"),
        (b"\xff\x00", {"type": "string"}, "UTF-8"),
        ("[" * 100_000, {"type": "json"}, "not JSON"),
        ("[" * 100 + "]" * 100, {}, "nested"),
        ("x" * (1 << 20) + "x", {"type": "string"}, "limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_does_not_fit_says_why(payload, fields, reason):
    with pytest.raises(Refusal, match=reason):
        read(payload, **fields)


DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "b", "\ud800"]), inner),
    max_leaves=5,
)


@given(
    st.binary() | DOCUMENTS.map(json.dumps),
    st.sampled_from([None, "bool", "int16", "float", "string", "json"]),
    st.sampled_from([None, "a", "a.b", "[0]"]),
)
def test_any_payload_gives_a_value_or_a_reason_that_can_be_stored(payload, value_type, field):
    try:
        outcome = read(payload, type=value_type, field=field)
    except Refusal as refusal:
        outcome = str(refusal)
    assert outcome is not None
    assert pack(outcome)


@given(
    st.tuples(st.just("float"), st.floats(allow_nan=False, allow_infinity=False))
    | st.tuples(st.just("int64"), st.integers(-(1 << 63), (1 << 63) - 1))
    | st.tuples(st.just("bool"), st.booleans())
    | st.tuples(st.just("json"), st.text()),
    st.sampled_from([None, "a", "a.b"]),
)
def test_what_is_written_reads_back(typed, field):
    value_type, value = typed
    data = encode(value, Point(path="T", type=value_type), parse_field(field))
    assert read(data, type=value_type, field=field) == value


@given(st.text(st.sampled_from("/+#$%\0\n\x85aé ")))
def test_a_value_stays_within_its_level(text):
    topic = check_topic(f"{within_level(text)}/state")
    assert topic.count("/") == 1
    assert not topic.startswith("$")


@given(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=60))
def test_a_full_inbox_keeps_order_and_each_topics_newest_and_counts_the_rest(events):
    drops, taken, put = [], [], []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inbox, "MAX_MESSAGES", 4)
        box = inbox.Inbox(lambda: drops.append(1))
        for topic in events:
            if topic is not None:
                box.put(topic, b"", False)
                put.append(topic)
            elif arrival := box.take():
                taken.append(arrival)
    left = list(iter(box.take, None))
    assert len(left) <= 4 + 3
    taken += left
    assert taken == sorted(taken)
    assert len(taken) + len(drops) == len(put)
    assert {each.topic: each.number for each in taken} == {topic: at for at, topic in enumerate(put, 1)}


def test_the_inbox_is_bounded_in_bytes_too():
    box = inbox.Inbox(lambda: None)
    for _ in range(100):
        box.put("a", bytes(1 << 20), False)
    assert len(list(iter(box.take, None))) == 17
