"""Times, values and errors as they come on the wire."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagwright.drivers.pi.errors import Rejected, Trouble
from tagwright.drivers.pi.replies import Marker, body_of, matched, update_in
from tagwright.drivers.pi.sharing import MAX_QUERY_LENGTH, grouped
from tagwright.drivers.pi.values import decode, quality_of, ticks_of, timestamp_of

AT = "2026-05-21T08:00:00Z"
TICKS = 17793504000000000


@pytest.mark.parametrize("digits", range(8))
def test_zero_to_seven_fractional_digits(digits):
    fraction = "1234567"[:digits]
    timestamp = f"2026-05-21T08:00:00{'.' * bool(digits)}{fraction}Z"
    ticks, fields = decode({"Timestamp": timestamp, "Value": 1})
    assert (ticks, fields["timestamp"]) == (TICKS + int(fraction.ljust(7, "0")), timestamp)


def test_a_time_with_an_offset_is_given_in_utc():
    assert decode({"Timestamp": "2026-05-21T10:00:00+02:00"})[1]["timestamp"] == AT


@given(st.integers(ticks_of("0001-01-01T00:00:00Z"), ticks_of("9999-12-31T23:59:59.9999999Z")))
def test_every_time_survives_being_written(ticks):
    assert ticks_of(timestamp_of(ticks)) == ticks


@pytest.mark.parametrize(
    ("envelope", "value", "quality"),
    [
        ({"Value": 0}, 0, "good"),
        ({"Value": False, "Good": True}, False, "good"),
        ({"Value": [1, 2]}, (1, 2), "good"),
        ({"Value": 1, "Questionable": True}, 1, "uncertain"),
        ({"Value": 1, "Questionable": True, "Good": False}, 1, "bad"),
        ({"Value": {"Name": "On", "Value": 1}}, {"name": "On", "code": 1, "isSystem": False}, "good"),
        (
            {"Value": {"Name": "Pt Created", "Value": 253, "IsSystem": True}, "Good": True},
            {"name": "Pt Created", "code": 253, "isSystem": True},
            "bad",
        ),
        ({"Value": {"Errors": ["no"]}}, None, "bad"),
        ({"Value": 1, "Errors": [{"FieldName": "Value", "Message": ["no"]}]}, 1, "bad"),
        ({"Value": None}, None, "bad"),
        ({"Value": float("inf")}, None, "bad"),
    ],
)
def test_values(envelope, value, quality):
    _, fields = decode({"Timestamp": AT, **envelope})
    assert (fields["value"], quality_of(fields)) == (value, quality)


@pytest.mark.parametrize("envelope", [None, [], {}, {"Timestamp": 5}, {"Timestamp": "2026-13-01T00:00:00Z"}])
def test_a_value_without_a_time_is_trouble(envelope):
    with pytest.raises(Trouble):
        decode(envelope)


@pytest.mark.parametrize(
    ("status", "body", "error", "words"),
    [
        (404, {"Errors": ["No such", "path."]}, Rejected, "404 (No such path.)"),
        (404, {"Message": "No HTTP resource"}, Rejected, "No HTTP resource"),
        (414, b"<html>", Rejected, "414"),
        (502, b"\xff\xfe\xfd", Trouble, "502"),
        (302, b"", Trouble, "302"),
        (200, b"<html>", Trouble, "not JSON"),
        (200, b'{"Items": [', Trouble, "not JSON"),
        (200, b"[" * 100_000, Trouble, "not JSON"),
        (200, [], Trouble, "not JSON"),
        (200, {"Errors": ["Oops"]}, Trouble, "Oops"),
        (200, {"Items": [], "WebException": {"StatusCode": 500, "Errors": ["Cut"]}}, Trouble, "500 (Cut)"),
        (200, {"WebException": {"StatusCode": 409}}, Rejected, "409"),
    ],
    ids=range(12),
)
def test_failures(status, body, error, words):
    with pytest.raises(error) as raised:
        body_of(status, body if isinstance(body, bytes) else json.dumps(body).encode())
    assert words in str(raised.value)


def test_successes():
    assert body_of(204, b"") == {}
    assert body_of(207, b'\xef\xbb\xbf{"WebException": null}') == {"WebException": None}


def test_items_find_their_markers_and_none_is_guessed():
    a, b, c, d, e = (Marker(name, name.upper()) for name in "abcde")
    items = [
        {"Source": "B", "Exception": {"Errors": ["gone"]}},
        {"RequestedMarker": "a", "Source": "C", "LatestMarker": "a2", "Events": None},
        {"Source": "D", "LatestMarker": "d2"},
        {"Source": "D", "LatestMarker": "d3"},
        {"Exception": {"Errors": ["whose?"]}},
    ]
    by = {"RequestedMarker": lambda marker: marker.token, "Source": lambda marker: marker.web_id}
    found = dict(matched([a, b, c, d, e], items, by, update_in))
    assert found.keys() == {a, b}
    assert found[a] == (Marker("a2", "A"), ())
    assert isinstance(found[b], Rejected)


@given(st.lists(st.integers(1, 5000)))
def test_groups_keep_every_key_and_fit_in_a_url(lengths):
    groups = list(grouped(lengths, int))
    assert [length for group in groups for length in group] == lengths
    assert all(len(group) == 1 or 0 < sum(group) <= MAX_QUERY_LENGTH for group in groups)
