from tagwright.runtime.virtual_clock import VirtualClock
from tagwright.runtime.wall_timer import WallTimer


class Sleeper:
    def __init__(self, clock):
        self.clock, self.woken = clock, []

    def post(self, message, urgent):
        self.woken.append((self.clock.monotonic(), message[1]))


async def test_alarms_ring_once_and_can_be_moved_and_cancelled():
    clock = VirtualClock()
    timer, (late, soon, cancelled) = WallTimer(clock), [Sleeper(clock) for _ in range(3)]
    timer.set(late, clock.now() + 5)
    timer.set(late, clock.now() + 10)
    timer.set(soon, clock.now() + 0.25)
    timer.set(cancelled, clock.now() + 10)
    timer.cancel(cancelled)
    await clock.advance(60)
    assert (late.woken, soon.woken, cancelled.woken, timer.alarms) == ([(10, 0)], [(0.25, 0)], [], {})


async def test_a_step_is_noticed_within_a_second():
    clock = VirtualClock()
    timer, passed, ahead = WallTimer(clock), Sleeper(clock), Sleeper(clock)
    timer.set(passed, clock.now() + 100)
    timer.set(ahead, clock.now() + 1000)
    clock.step_wall(500)
    await clock.advance(1)
    clock.step_wall(-30)
    await clock.advance(1)
    assert (passed.woken, ahead.woken) == ([(1, 0)], [(2, 30)])
