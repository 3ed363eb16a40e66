import asyncio
import time
from zoneinfo import ZoneInfo

import pytest

from tagwright.runtime.clock import Clock, rfc3339
from tagwright.runtime.virtual_clock import VirtualClock


@pytest.fixture(params=[Clock, VirtualClock])
def clock(request):
    return request.param()


async def run(clock, work):
    task = asyncio.ensure_future(work)
    await clock.wait_out(task, 30)
    return task.result()


async def test_timers_fire_in_order_never_early_and_not_once_cancelled(clock):
    began, fired = clock.monotonic(), []
    clock.call_later(0.2, fired.append, "late")
    clock.call_later(0.01, fired.append, "cancelled").cancel()
    clock.call_later(-1, fired.append, "overdue")
    await run(clock, clock.sleep(0.2))
    assert fired == ["overdue", "late"]
    assert clock.monotonic() - began >= 0.2


async def test_a_timeout_ends_a_wait_and_leaves_nothing_behind(clock):
    async def limited():
        async with clock.timeout(0.01):
            pass
        await clock.sleep(0.02)
        with pytest.raises(TimeoutError):
            async with clock.timeout(0.01):
                await clock.sleep(1000)

    await run(clock, limited())


async def test_wait_out_gives_up_without_cancelling(clock):
    work = asyncio.Future()
    await clock.wait_out(work, 0.01)
    assert not work.done()


async def test_a_virtual_week_is_exact_and_each_timer_sees_its_own_time():
    clock, seen = VirtualClock("2027-01-01T00:00:00Z"), []

    async def tick():
        while True:
            await clock.sleep(604.8)
            seen.append(clock.monotonic())

    ticking = asyncio.create_task(tick())
    await clock.advance(7 * 86400)
    ticking.cancel()
    assert seen == [count * 6048 / 10 for count in range(1, 1001)]
    assert rfc3339(clock.now()) == "2027-01-08T00:00:00.000Z"


async def test_timers_do_not_notice_a_step_of_the_wall_clock():
    clock, fired = VirtualClock("2027-01-01T00:00:00Z"), []
    clock.call_later(10, lambda: fired.append(rfc3339(clock.now())))
    clock.step_wall(-3600)
    await clock.advance(10)
    assert fired == ["2026-12-31T23:00:10.000Z"]


async def test_virtual_time_stands_still_for_work_in_a_thread():
    clock, finished = VirtualClock(), []
    work = asyncio.ensure_future(asyncio.to_thread(time.sleep, 0.02))
    work.add_done_callback(lambda _: finished.append(clock.monotonic()))
    clock.hold(work)
    await clock.advance(60)
    assert finished == [0]


def test_times_are_shown_to_the_millisecond_and_never_rounded_up():
    assert [rfc3339(1798761600 + count / 1000)[-4:-1] for count in range(1000)] == [
        f"{count:03}" for count in range(1000)
    ]
    assert rfc3339(1798761600.9996, ZoneInfo("Asia/Kolkata")) == "2027-01-01T05:30:00.999+05:30"


async def test_two_advances_at_once_take_turns():
    clock = VirtualClock()
    await asyncio.gather(clock.advance(1), clock.advance(2))
    assert clock.monotonic() == 3
