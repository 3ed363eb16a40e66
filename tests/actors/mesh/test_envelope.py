import random
from contextlib import suppress

import msgpack
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from tagwright.actors.mesh.envelope import MARK, Answer, Dropped, Letter, Ping, Pong, Receipt, seal, unseal
from tagwright.actors.mesh.identity import Identity
from tagwright.actors.mesh.keys import key_text, parse_key
from tagwright.runtime.errors import Refusal
from tagwright.runtime.messages import freeze, pack, round_trip

A, B, C = (Identity(Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32)) for n in (1, 2, 3))
ID = b"i" * 16
VALUE = freeze({"lot": 7, "parts": [1.5, None, {"é": True}]})
LETTER = Letter(ID, ID, 5000, "lot/closed", VALUE, "workflow/w", "W", 1, 1, False, 100, (ID,))
BODIES = [LETTER, Ping(ID, ID), Pong(ID, ID, 5), Receipt(ID, 1, "workflow/w"), Answer(ID, 1, VALUE)]


def why(data, recipient=B):
    with pytest.raises(Dropped) as dropped:
        unseal(recipient, {A.key}, data)
    return dropped.value.why


def signed(body):
    data = MARK + A.key + B.key + body
    return data + A.sign(data)


@pytest.mark.parametrize("body", BODIES)
def test_a_body_arrives_as_it_was_sent(body):
    assert unseal(B, {A.key}, seal(A, B.key, body)) == body


def test_no_byte_can_be_changed_added_or_cut_off():
    data = seal(A, B.key, LETTER)
    changed = [why(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]) for at in range(len(data))]
    assert changed == ["unsigned"] * 4 + ["unpaired"] * 32 + ["misaddressed"] * 32 + ["altered"] * (
        len(data) - 68
    )
    assert {why(data[:at]) for at in range(len(data))} == {"unsigned", "altered"}
    assert why(data + b"\0") == "altered"


def test_an_envelope_is_for_one_recipient_and_from_one_sender():
    data = seal(A, B.key, LETTER)
    assert why(data, C) == "misaddressed"
    assert why(data.replace(B.key, C.key), C) == "altered"
    assert why(seal(C, B.key, LETTER)) == "unpaired"
    assert why(seal(C, B.key, LETTER).replace(C.key, A.key)) == "altered"


@pytest.mark.parametrize(
    "value",
    [
        b"\x91" * 100_000 + b"\xc0",
        b"\x91" * 65 + b"\xc0",
        b"\xdd\xff\xff\xff\xff",
        b"\x81\x80\x01",
        b"\xa1\xff",
        *map(msgpack.packb, (float("nan"), b"bytes", msgpack.ExtType(1, b"x"), msgpack.Timestamp(1))),
        msgpack.packb("x" * (1 << 20)),
    ],
    ids=lambda value: value[:6].hex(),
)
def test_a_value_that_is_not_json_data_within_the_limits_is_dropped(value):
    assert why(signed(b"\x94" + pack("answer") + pack(ID) + b"\x01" + value)) == "malformed"


def test_fuzzed_bodies_under_a_good_signature_are_dropped_or_well_formed():
    dice, taken = random.Random(8), 0
    for _ in range(3000):
        body = bytearray(pack(dice.choice(BODIES)))
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(body) + 1)
            body[at : at + dice.choice((0, 1, 1, 1, 9))] = dice.randbytes(dice.choice((0, 1, 1, 1, 5)))
        with suppress(Dropped):
            found = unseal(B, {A.key}, signed(bytes(body)))
            value = getattr(found, "value", None)
            assert len(found.id) == 16 and round_trip((value,)) == (freeze(value),)
            taken += 1
    assert 100 < taken < 2900


@given(st.sampled_from([b"", MARK, MARK + A.key + B.key]), st.binary(max_size=300))
def test_noise_is_dropped(start, noise):
    assert why(start + noise) in ("unsigned", "misaddressed", "altered")


@given(st.binary(min_size=32, max_size=32))
def test_a_key_survives_being_copied(key):
    text = key_text(key)
    assert parse_key(text) == parse_key(f" {text[:30]}\r\n {text[30:].upper()}\n") == key


def test_a_mistyped_key_is_refused():
    text = key_text(A.key)
    for at in range(len(text)):
        with pytest.raises(Refusal, match=r"is wrong|tagwright identity"):
            parse_key(text[:at] + "ab"[text[at] == "a"] + text[at + 1 :])
