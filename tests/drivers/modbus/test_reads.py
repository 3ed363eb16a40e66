import asyncio

import pytest

from support.modbus import FaultyPlc, connected, exception, point, span
from tagwright.drivers.driver import Offline


@pytest.fixture
async def plc():
    async with FaultyPlc() as plc:
        yield plc


def words(offsets):
    return {str(at): point(f"holding:{at}") for at in offsets}


def refuse(illegal, code=2):
    def fault(request):
        start, count = span(request)
        return exception(request, code) if start <= illegal < start + count else None

    return fault


async def test_all_four_tables(plc):
    tags = {"c": point("00002", None), "d": point("10003", "bool"), "i": point("30004"), "h": point("40005")}
    for address, value in {"00002": True, "10003": True, "30004": 3, "40005": 4}.items():
        plc.set(address, value)
    async with connected(plc, tags) as unit:
        assert await unit.poll() == {"c": True, "d": True, "i": 3, "h": 4}
    assert plc.reads == [(1, 1, 1), (2, 2, 1), (4, 3, 1), (3, 4, 1)]


async def test_only_what_changed_is_reported(plc):
    async with connected(plc, words(range(300))) as unit:
        await unit.poll()
        assert plc.reads == [(3, 0, 125), (3, 125, 125), (3, 250, 50)]
        await unit.poll()
        plc.set("holding:200", 9)
        await unit.poll()
        assert unit.readings[300:] == [("200", 9, "good", None)]


async def test_a_device_may_have_smaller_limits(plc):
    coils = {f"c{at}": point(f"coil:{at}", "bool") for at in range(10)}
    async with connected(plc, words(range(5)) | coils, maxReadRegisters=3, maxReadBits=8) as unit:
        await unit.poll()
    assert plc.reads == [(1, 0, 8), (1, 8, 2), (3, 0, 3), (3, 3, 2)]


async def test_each_poll_rate_reads_only_its_own_tags(plc):
    async with connected(plc, {"slow": point("40001"), "fast": point("40002", pollMs=50)}) as unit:
        assert [poll.period_s for poll in unit.driver.polls] == [0.05, 1]
        await unit.driver.polls[0].read()
        assert (unit.values, plc.reads) == ({"fast": 0}, [(3, 1, 1)])


@pytest.mark.parametrize("code", [2, 3])
async def test_a_bridged_gap_that_is_illegal_splits_the_block_for_good(plc, code):
    plc.fault = refuse(11175, code)
    async with connected(plc, words([11174, 11176, 11177]), maxGap=1) as unit:
        assert await unit.poll() == {"11174": 0, "11176": 0, "11177": 0}
        plc.requests.clear()
        await unit.poll()
    assert plc.reads == [(3, 11174, 1), (3, 11176, 2)]


async def test_an_illegal_address_spoils_only_its_tag_and_only_while_it_is_illegal(plc):
    plc.fault = refuse(37)
    async with connected(plc, words(range(100))) as unit:
        assert await unit.poll() == dict.fromkeys(words(range(100)), 0) | {"37": None}
        assert "40038 (holding:37) with exception 2 (illegal data address)" in unit.reasons["37"]
        plc.requests.clear()
        await unit.poll()
        assert len(plc.reads) <= 8

        plc.fault = lambda request: None
        assert (await unit.poll())["37"] == 0
        plc.requests.clear()
        await unit.poll()
        assert plc.reads == [(3, 0, 100)]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("01 83 01", "exception 1 (illegal function)"),
        ("01 83 04", "exception 4 (device failure)"),
        ("01 83 06", "exception 6 (device busy)"),
        ("01 03 02 0009", "2 bytes of data, not 4"),
        ("01 03 06 0009 0009 0009", "6 bytes of data, not 4"),
        ("01 03 02 0009 0009", "a byte count of 2, not 4"),
        ("01 03 04 0009", "2 bytes of data, not 4"),
    ],
)
async def test_a_wrong_answer_makes_tags_bad_until_a_right_one_comes(plc, reply, reason):
    async with connected(plc, words([0, 1])) as unit:
        await unit.poll()
        plc.fault = lambda request: bytes.fromhex(reply)
        assert await unit.poll() == {"0": None, "1": None}
        assert reason in unit.reasons["1"]
        plc.fault = lambda request: None
        assert await unit.poll() == {"0": 0, "1": 0}
    assert len(plc.connections) == 1


@pytest.mark.parametrize("first_reply", ["", "01 83 06", "01 83 0B"])
async def test_a_read_gets_a_second_try(plc, first_reply):
    async with connected(plc, words([0]), timeoutMs=300) as unit:
        await unit.poll()
        plc.set("40001", 5)
        plc.fault = lambda request: bytes.fromhex(first_reply) if len(plc.requests) == 2 else None
        await unit.poll()
        assert [reading[1] for reading in unit.readings] == [0, 5]


@pytest.mark.parametrize("tags", [words([0]), {}])
async def test_accepting_a_connection_is_not_being_online(plc, tags):
    plc.fault = lambda request: b""
    async with connected(plc, tags, timeoutMs=50) as unit:
        with pytest.raises(Offline, match="no reply from unit 1 within 50 ms"):
            await unit.poll()


async def test_a_device_without_tags_is_online_even_if_it_refuses_the_probe(plc):
    plc.fault = refuse(0)
    async with connected(plc, {}) as unit:
        assert await unit.poll() == {}
    assert plc.reads == [(3, 0, 1)]


async def test_a_half_open_socket_is_replaced_and_the_wait_is_bounded(plc):
    async with connected(plc, words([0]), timeoutMs=300) as unit:
        await unit.poll()
        plc.fault = lambda request: b""
        with pytest.raises(Offline, match="no reply"):
            await unit.poll()
    assert (len(plc.requests), len(plc.connections)) == (3, 2)


async def test_a_dropped_socket_fails_the_request_at_once(plc):
    async def hang_up(request, reply, transaction, writer):
        writer.close()

    plc.deliver = hang_up
    async with asyncio.timeout(10), connected(plc, words([0]), timeoutMs=60_000) as unit:
        with pytest.raises(Offline, match="connection was closed"):
            await unit.poll()


async def test_a_device_that_closes_idle_connections_stays_online(plc):
    async with connected(plc, words([0])) as unit:
        await unit.poll()
        plc.connections.pop().close()
        plc.set("40001", 5)
        assert await unit.poll() == {"0": 5}


@pytest.mark.parametrize("unit_id", [0, 1, 255])
async def test_replies_to_anything_else_are_discarded(plc, unit_id):
    async def strays_first(request, reply, transaction, writer):
        wrong = reply[:3] + b"\x66\x66"
        writer.write(plc.frame(wrong, transaction + 1) + plc.frame(wrong, 0))
        writer.write(plc.frame(b"\x07" + wrong[1:], transaction))
        writer.write(plc.frame(wrong[:1] + b"\x04" + wrong[2:], transaction))
        for byte in plc.frame(reply, transaction):
            writer.write(bytes([byte]))
            await asyncio.sleep(0.001)

    plc.set("40001", 5)
    plc.deliver = strays_first
    async with connected(plc, words([0]), unitId=unit_id) as unit:
        assert await unit.poll() == {"0": 5}
    assert plc.requests[0][0] == unit_id


async def test_a_timeout_says_what_came_instead(plc):
    plc.fault = lambda request: bytes.fromhex("FF 03 02 0005")
    async with connected(plc, words([0]), timeoutMs=300) as unit:
        with pytest.raises(Offline, match="only a reply from unit 255"):
            await unit.poll()
