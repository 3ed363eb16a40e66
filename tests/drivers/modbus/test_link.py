"""Gateways, RTU lines, and what they do wrong."""

import asyncio
import contextlib
import gc
import time

import psutil
import pytest

from support import eventually
from support.modbus import FaultyPlc, connected, exception, point
from tagwright.drivers.driver import Offline
from tagwright.drivers.modbus.turns import MAX_WRITES_IN_A_ROW, Turns
from tagwright.runtime.errors import Refusal

TAGS = {"a": point("holding:100", writable=True), "b": point("holding:200")}
VALUES = {"a": 100, "b": 200}


def with_values(plc):
    for path, value in VALUES.items():
        plc.set(TAGS[path].address, value)
    return plc


@pytest.fixture
async def plc():
    async with FaultyPlc() as plc:
        yield with_values(plc)


@pytest.fixture
async def line():
    async with FaultyPlc(rtu=True) as plc:
        yield with_values(plc)


@pytest.mark.parametrize("code", [None, 10, 11])
async def test_a_dead_unit_leaves_its_neighbour_and_their_one_connection_alone(plc, code):
    plc.fault = lambda request: None if request[0] == 1 else exception(request, code) if code else b""
    shared = {}
    async with connected(plc, TAGS, shared) as alive:
        for _ in range(7):
            async with connected(plc, TAGS, shared, unitId=2, timeoutMs=250 if code else 20) as dead:
                with pytest.raises(Offline, match=f"exception {code}" if code else "no reply from unit 2"):
                    await dead.poll()
            assert await alive.poll() == VALUES
    assert len(alive.readings) == 2
    assert len(plc.connections) == 1
    assert sum(request[0] == 2 for request in plc.requests) == 7


async def test_a_late_tcp_reply_does_not_become_another_tags_value(plc):
    late = []

    async def first_is_late(request, reply, transaction, writer):
        late.append(plc.frame(reply, transaction))
        if len(plc.requests) > 1:
            writer.write(b"".join(late))

    plc.deliver = first_is_late
    shared = {}
    async with (
        connected(plc, {"a": TAGS["a"]}, shared, timeoutMs=50) as impatient,
        connected(plc, {"b": TAGS["b"]}, shared) as patient,
    ):
        with pytest.raises(Offline):
            await impatient.poll()
        assert await patient.poll() == {"b": 200}
    assert len(plc.connections) == 1


async def test_a_half_open_socket_is_replaced_though_a_unit_still_holds_the_link(plc):
    async def first_socket_is_dead(request, reply, transaction, writer):
        if len(plc.connections) > 1:
            writer.write(plc.frame(reply, transaction))

    plc.deliver = first_socket_is_dead
    shared = {}
    async with connected(plc, TAGS, shared, unitId=2) as seldom_polled:
        for _ in range(3):
            async with connected(plc, TAGS, shared, timeoutMs=30) as unit:
                with pytest.raises(Offline):
                    await unit.poll()
        assert await seldom_polled.poll() == VALUES


async def test_units_on_one_line_must_agree_on_its_settings(plc):
    shared = {}
    async with connected(plc, TAGS, shared, name="first") as first:
        with pytest.raises(Offline, match='"first", whose framing is tcp'):
            async with connected(plc, TAGS, shared, framing="rtuOverTcp"):
                pass
        assert await first.poll() == VALUES


@pytest.mark.parametrize("timeouts_late", [1.5, 2.2, 2.8])
@pytest.mark.parametrize("every_reply", [False, True])
async def test_a_late_rtu_reply_does_not_become_another_tags_value(line, timeouts_late, every_reply):
    """The serial server passes what the line says to whoever is connected by then."""
    timeout_s, slow_until, replies = 0.1, time.monotonic() + 0.7, asyncio.Queue()

    async def speak():
        while True:
            due, reply = await replies.get()
            await asyncio.sleep(due - time.monotonic())
            for writer in [writer for writer in line.connections if not writer.is_closing()]:
                writer.write(line.frame(reply))

    async def queue_up(request, reply, transaction, writer):
        is_late = time.monotonic() < slow_until if every_reply else len(line.requests) == 1
        replies.put_nowait((time.monotonic() + (timeouts_late * timeout_s if is_late else 0.02), reply))

    line.deliver, speaker, shared, seen = queue_up, asyncio.create_task(speak()), {}, set()
    for path in "ababababab":
        async with connected(line, {path: TAGS[path]}, shared, framing="rtuOverTcp", timeoutMs=100) as unit:
            with contextlib.suppress(Offline):
                await unit.poll()
            seen |= unit.values.items()
        if len(seen) > 1:
            break
    speaker.cancel()
    assert seen == VALUES.items()


@pytest.mark.parametrize("is_shared", [False, True])
async def test_a_reload_during_an_rtu_read_neither_mixes_up_replies_nor_idles_the_line(line, is_shared):
    async def slowly(request, reply, transaction, writer):
        await asyncio.sleep(0.05)
        writer.write(line.frame(reply))

    line.deliver, shared, settings = slowly, {}, {"framing": "rtuOverTcp", "timeoutMs": 60_000}
    neighbour = connected(line, {}, shared, unitId=2, **settings)
    async with asyncio.timeout(10), neighbour if is_shared else contextlib.nullcontext():
        async with connected(line, {"a": TAGS["a"]}, shared, **settings) as old:
            poll = asyncio.create_task(old.poll())
            await eventually(lambda: line.requests)
            poll.cancel()
        async with connected(line, {"b": TAGS["b"]}, shared, **settings) as new:
            assert await new.poll() == {"b": 200}


async def test_a_reply_with_a_wrong_checksum_is_asked_for_again_and_logs_nothing(line, caplog):
    async def third_is_spoiled(request, reply, transaction, writer):
        frame = line.frame(reply)
        writer.write(frame[:3] + b"\x66" + frame[4:] if len(line.requests) == 3 else b"\x00" + frame)

    line.deliver = third_is_spoiled
    async with connected(line, TAGS, framing="rtuOverTcp", timeoutMs=300) as unit:
        await unit.poll()
        await unit.poll()
    assert (unit.values, len(unit.readings), len(line.requests)) == (VALUES, 2, 5)
    assert caplog.records == []


@pytest.mark.parametrize("rtu", [False, True])
async def test_the_wrong_framing_gives_no_value(rtu):
    async with (
        FaultyPlc(rtu=rtu) as plc,
        connected(plc, TAGS, framing="tcp" if rtu else "rtuOverTcp", timeoutMs=50) as unit,
    ):
        with pytest.raises(Offline, match="no reply"):
            await unit.poll()


async def test_an_echo_is_not_taken_for_the_confirmation_of_a_write(line):
    async def echo(request, reply, transaction, writer):
        for byte in line.frame(request) + (line.frame(reply) if reply else b""):
            writer.write(bytes([byte]))
            await asyncio.sleep(0)

    line.deliver = echo
    line.fault = lambda request: exception(request, 3) if request[1] == 6 else None
    async with connected(line, TAGS, framing="rtuOverTcp") as unit:
        with pytest.raises(Offline, match="localEcho: true"):
            await unit.poll()
    async with connected(line, TAGS, framing="rtuOverTcp", localEcho=True) as unit:
        assert await unit.poll() == VALUES
        with pytest.raises(Refusal, match="exception 3"):
            await unit.write("a", 1)


async def test_the_delay_after_connecting_and_the_gap_between_requests(plc):
    times = [time.monotonic()]
    plc.fault = lambda request: times.append(time.monotonic())
    async with connected(plc, TAGS, connectDelayMs=120, requestGapMs=60) as unit:
        await unit.poll()
    assert times[1] - times[0] >= 0.12
    assert times[2] - times[1] >= 0.06


async def test_a_flood_of_writes_does_not_starve_reads_and_a_cancelled_turn_is_passed_on():
    turns, served = Turns(), []

    async def use(name):
        await turns.take(to_write=name == "write")
        served.append(name)
        turns.give_back()

    await turns.take(to_write=False)
    tasks = [asyncio.create_task(use(name)) for name in ["write", "write", "read", *["write"] * 20]]
    await asyncio.sleep(0)
    tasks[0].cancel()  # while it waits
    turns.give_back()
    tasks[1].cancel()  # as its turn comes
    await asyncio.wait(tasks)
    assert (len(served), served.index("read")) == (21, MAX_WRITES_IN_A_ROW - 2)


async def test_200_reconnects_leak_no_socket_or_task(plc):
    async def life(number):
        plc.fault = lambda request: b"" if number % 4 == 1 else None
        async with connected(plc, TAGS, shared, timeoutMs=5 if number % 4 == 1 else 3000) as unit:
            assert await unit.poll() == VALUES
            if number % 4 == 2:
                await plc.stop()
                await unit.poll()

    def held():
        return psutil.Process().num_fds(), len(asyncio.all_tasks())

    gc.collect()
    gc.disable()  # it would close a forgotten socket, and hide it
    try:
        before, shared, outages = held(), {}, 0
        for number in range(200):
            try:
                await life(number)
            except Offline:
                outages += 1
            if number % 4 == 3:  # which found the device down
                await plc.start()
        assert outages == 150
        await eventually(lambda: held() == before)
    finally:
        gc.enable()
