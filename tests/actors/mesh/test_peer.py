"""Freshness and presence, between two `Peer`s whose clocks have nothing in common."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagwright.actors.mesh.envelope import Dropped, Goodbye
from tagwright.actors.mesh.keys import key_text
from tagwright.actors.mesh.peer import SILENT, TWINS, Peer, new_token
from tagwright.actors.mesh.spec import PeerSpec
from tagwright.runtime.clock import Clock

SPEC = PeerSpec(name="Other", key=key_text(bytes(32)))


class Line:
    def __init__(self, lead_s=500):
        self.time_s = 0
        self.sender, self.receiver = self.boot(1000), self.boot(lead_s)

    def boot(self, lead_s):
        clock = Clock()
        clock.monotonic = lambda: self.time_s + lead_s
        return Peer(SPEC, clock)

    def greet(self, delay_s=0):
        pong = self.receiver.pong(self.sender.ping())
        self.time_s += delay_s
        self.sender.take_pong(pong)
        return pong

    def timed(self):
        return Goodbye(new_token(), self.sender.session, self.sender.deadline_ms(3))


def why(take, body):
    try:
        take(body)
    except Dropped as dropped:
        return dropped.why


@given(st.integers(0, 10**9), st.lists(st.integers(0, 6), min_size=1, max_size=5), st.integers(0, 10))
def test_whatever_the_clocks_and_delays_a_letter_counts_once_and_never_after_its_time(lead_s, delays, held_s):
    line = Line(lead_s)
    for delay_s in delays:
        line.greet(delay_s)
    body = line.timed()
    line.time_s += held_s
    assert why(line.receiver.admit, body) == (None if held_s + min(delays[-3:]) < 3 else "late")
    for _ in range(5):
        line.receiver.age()
        assert why(line.receiver.admit, body) in ("replayed", "late")
        line.time_s += 1
    assert not line.receiver._seen


def test_a_restart_voids_letters_even_if_the_clock_reads_the_same():
    line = Line()
    line.greet()
    body, line.receiver = line.timed(), line.boot(500)
    assert why(line.receiver.admit, body) == "replayed"
    line.greet()
    assert why(line.receiver.admit, line.timed()) is None


def test_old_pongs_neither_keep_a_peer_online_nor_bring_back_its_earlier_life():
    line = Line()
    held_back = line.receiver.pong(line.sender.ping())
    line.receiver = line.boot(0)
    pong = line.greet()
    assert why(line.sender.take_pong, held_back) == "late"
    line.time_s += 8
    assert why(line.sender.take_pong, pong) == "replayed"
    line.sender.age()
    assert (line.sender.reason, line.sender.session) == (SILENT, pong.session)


@pytest.mark.parametrize(("later_s", "reason"), [(2, TWINS), (8, None)])
def test_two_appliances_with_one_key_are_noticed(later_s, reason):
    line = Line()
    ping = line.sender.ping()
    for twin in (line.receiver, line.boot(9)):
        line.sender.take_pong(twin.pong(ping))
    line.time_s += later_s
    line.greet()
    assert line.sender.reason == reason
