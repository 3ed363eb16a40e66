"""Positions, paging and the seam, on a stream that is a list."""

from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwright.drivers.pi.position import Position, Seam, page_of, page_size, up_to


def event(ticks, value=None, action="Add"):
    return ticks, {"value": value, "action": action}


def read(archive, position, wanted):
    reply = [value for value in archive if value[0] >= position.ticks][: page_size(position, wanted)]
    return page_of(reply, position, wanted)


times = st.lists(st.integers(0, 1), max_size=30).map(lambda steps: list(accumulate(steps, initial=1)))


@pytest.mark.parametrize(
    ("ticks", "action", "expected"),
    [
        (6, "Add", (6, 1)),
        (5, "Add", (5, 3)),
        (4, "Insert", (5, 2)),
        (5, "Update", (5, 2)),
        (6, "Update", (6, 1)),
        (5, "Remove", (5, 1)),
        (6, "Remove", (5, 2)),
        (6, "Refresh", (5, 2)),
    ],
)
def test_what_moves_a_position(ticks, action, expected):
    assert Position(5, 2).after(event(ticks, action=action)) == expected


@given(times, st.integers(0, 31), st.integers(1, 4))
def test_paging_gives_each_value_once_even_if_all_are_equal(ticks, done, wanted):
    archive = [event(each) for each in ticks]
    position, got, is_last = Position(0).after_all(archive[:done]), [], False
    while not is_last:
        _, fresh, is_last = read(archive, position, wanted)
        got += fresh
        position = position.after_all(fresh)
    assert got == archive[done:]


@settings(max_examples=500)
@given(times, st.integers(1, 4), st.data())
def test_the_seam_loses_and_repeats_nothing_however_archive_and_polls_interleave(ticks, wanted, data):
    stream = [event(each, number) for number, each in enumerate(ticks)]

    def later(than):
        return data.draw(st.integers(than, len(stream)))

    done = later(0)
    archived = registered = later(done)
    first_live = None
    position, seam, got, is_last = Position(0).after_all(stream[:done]), Seam(), [], False
    while not is_last:
        archived = later(archived)
        if registered < len(stream) and data.draw(st.booleans()):
            first_live = stream[registered]
        known, fresh, is_last = up_to(read(stream[:archived], position, wanted), first_live)
        seam.open(position, known)
        for value in fresh:
            seam.cover(value)
        got += fresh
        position = position.after_all(fresh)
    got += [value for value in stream[registered:] if not seam.repeats(value)]
    assert got == stream[done:]


def test_the_seam_lets_corrections_and_late_values_through():
    seam = Seam()
    seam.open(Position(1), [])
    for ticks in (2, 3, 5):
        seam.cover(event(ticks, ticks))
    live = [
        (event(3, 3, "Insert"), True),
        (event(4, 4, "Insert"), False),
        (event(5, 5, "Remove"), False),
        (event(5, 5), False),
        (event(6, 6), False),
        (event(2, 2, "Insert"), True),
        (event(2, 2, "Insert"), False),
    ]
    assert [(each, seam.repeats(each)) for each, _ in live] == live


def test_the_seam_remembers_a_bounded_number_and_what_waiting_events_need():
    seam, waiting = Seam(), [event(3, 3, "Insert")]
    seam.open(Position(0), [])
    for ticks in range(1, 1000):
        seam.cover(event(ticks, ticks))
        seam.trim(10, waiting)
    assert not seam.repeats(event(1000, 1000))
    assert [seam.repeats(event(ticks, ticks, "Insert")) for ticks in (3, 4, 998)] == [True, False, True]
    seam.forget()
    assert not seam.repeats(event(997, 997, "Insert"))
