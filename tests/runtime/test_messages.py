import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import MAX_INT, MIN_INT, freeze, pack, thaw, unpack
from tagwright.runtime.secrets import SecretName, reveal

json_data = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(MIN_INT, MAX_INT)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(json_data)
def test_json_data_survives_freezing_packing_and_thawing(data):
    assert unpack(pack(freeze(data))) == freeze(data)
    assert repr(thaw(freeze(data))) == repr(data)


def nested(depth, width):
    value = []
    for _ in range(depth):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [float("nan")], "not a finite number"),
        (lambda: MAX_INT + 1, "64 bits"),
        (lambda: {"\ud800": 1}, "broken Unicode"),
        (lambda: b"bytes", "not JSON data"),
        (lambda: "é" * 600_000, "too large"),
        (lambda: nested(64, 1), "nested more than 64"),
        (lambda: nested(60, 1000), "too large"),
    ],
)
def test_what_no_message_could_carry_is_refused(make, message):
    with pytest.raises(Refusal, match=message):
        freeze(make())


def test_a_secret_comes_from_its_variable_or_else_its_file(tmp_path, monkeypatch):
    name = SecretName(secret="PUMP")
    with pytest.raises(Refusal, match="TAGWRIGHT_SECRET_PUMP"):
        reveal(name, tmp_path)
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets" / "PUMP").write_bytes("from file \r\n".encode("utf-8-sig"))
    assert reveal(name, tmp_path) == "from file "
    monkeypatch.setenv("TAGWRIGHT_SECRET_PUMP", "from variable")
    assert reveal(name, tmp_path) == "from variable"
