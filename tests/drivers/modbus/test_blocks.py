import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.modbus import point
from tagwright.drivers.modbus.blocks import Block, plan
from tagwright.drivers.modbus.slot import slot_of


def slot(offset, type="uint16", table="holding", **fields):
    return slot_of(point(f"{table}:{offset}", type, **{"path": f"{table}{offset}{type}"} | fields))


def spans(slots, max_registers=125, max_bits=2000, max_gap=0):
    blocks = plan(slots, max_registers=max_registers, max_bits=max_bits, max_gap=max_gap)
    return [(block.address.offset, block.count) for block in blocks]


def test_gaps_are_bridged_only_when_asked():
    slots = [slot(11177), slot(11174), slot(11176)]
    assert spans(slots) == [(11174, 1), (11176, 2)]
    assert spans(slots, max_gap=1) == [(11174, 4)]


def test_a_value_at_the_size_limit_moves_whole_to_the_next_request():
    assert spans([*map(slot, range(124)), slot(124, "float32")]) == [(0, 124), (124, 2)]


@pytest.mark.parametrize(("table", "type", "limit"), [("input", "int16", 125), ("coil", "bool", 2000)])
def test_size_limits(table, type, limit):
    assert spans([slot(at, type, table) for at in range(limit + 1)]) == [(0, limit), (limit, 1)]


def test_a_word_a_float_and_a_bit_on_one_address_each_decode_alone():
    block = Block([slot(0), slot(0, "float32"), slot(0, "bool", bit=1)])
    assert [each[1] for each in block.changes(bytes.fromhex("42F6 E979"))] == [0x42F6, 123.456, True]


def test_a_repeated_nan_is_no_change():
    block = Block([slot(0, "float32"), slot(2)])
    assert block.changes(bytes.fromhex("7FC0 0000 0000"))[0][1:] == (None, "bad", "the device reports NaN")
    assert block.changes(bytes.fromhex("7FC0 0000 0001")) == [("holding2uint16", 1, "good", None)]


def test_the_padding_of_a_coil_reply_is_no_coil():
    block = Block([slot(at, "bool", "coil") for at in (5, 6, 7)])
    assert [each[1] for each in block.changes(b"\xfd")] == [True, False, True]
    assert block.changes(b"\x05") == []


places = st.tuples(st.integers(0, 40), st.sampled_from(["uint16", "int32", "uint64"]))
registers = st.lists(places, min_size=1, unique=True).map(lambda found: [slot(*each) for each in found])
others = st.lists(st.integers(0, 40).map(lambda at: slot(at, "bool", "coil")))


@given(registers, others, st.integers(4, 20), st.integers(0, 3))
def test_a_plan_reads_each_tag_once_whole_and_within_the_limits(registers, coils, limit, max_gap):
    blocks = plan(registers + coils, max_registers=limit, max_bits=limit + 1, max_gap=max_gap)
    assert sorted(id(each) for block in blocks for each in block.slots) == sorted(map(id, registers + coils))
    for block in blocks:
        assert {each.address.table for each in block.slots} == {block.address.table}
        assert block.count <= limit + block.address.table.holds_bits
        used = {at for each in block.slots for at in range(each.address.offset, each.end)}
        read = range(block.address.offset, block.address.offset + block.count)
        assert (min(used), max(used)) == (read[0], read[-1])
        assert "-" * (max_gap + 1) not in "".join("x" if at in used else "-" for at in read)


@given(registers)
def test_halving_ends_with_one_span_in_each_block(slots):
    pending, leaves = [Block(slots)], []
    for block in pending:
        pending += block.halves()
        leaves += [] if block.halves() else [block]
    assert sorted(block.slots[0].path for block in leaves) == sorted(each.path for each in slots)


@given(registers, st.lists(st.tuples(st.integers(0, 87), st.integers(0, 2)), max_size=20))
def test_exactly_the_tags_that_changed_are_reported(slots, edits):
    block, memory, before = Block(slots), bytearray(88), {}
    for at, byte in [(0, 0), *edits]:
        memory[at] = byte
        now = {
            each.path: each.codec.decode(bytes(memory[each.address.offset * 2 : each.end * 2]))
            for each in slots
        }
        readings = block.changes(bytes(memory[block.address.offset * 2 :][: block.count * 2]))
        assert {path: value for path, value, *_ in readings} == dict(now.items() - before.items())
        before = now
