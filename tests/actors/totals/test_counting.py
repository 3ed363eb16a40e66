import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagwright.actors.totals.counting import Counting, Dial

WORD = Dial(65536)


def total(dial, *events):
    """A number is a reading, and a pair is seconds watched and seconds blind."""
    counting, counted = Counting(), 0
    for event in events:
        if isinstance(event, tuple):
            counting.pass_time(*event)
        else:
            counted += counting.take(event, dial)[0]
    return counted


@pytest.mark.parametrize(
    ("dial", "events", "expected"),
    [
        (WORD, [40000], 0),
        (WORD, [65530, 4], 10),
        (WORD, [65535, 0], 1),
        (WORD, [40000, 3], 3),
        (WORD, [64000, 0, 5], 5),
        (WORD, [5000, 4999, 5001], 2),
        (WORD, [40000, 0, 40002], 2),
        (WORD, [3, 0, 4], 4),
        (WORD, [32767, -32768, -32760], 9),
        (WORD, [-1, 2], 3),
        (WORD, [-20000, 0, 1], 1),
        (WORD, [60000, (0, 7200), 5000], 10536),
        (WORD, [60000, (0, 7200), 0], 0),
        (WORD, [54990, 55000, (60, 0), (0, 120), 7], 17),
        (WORD, [39400, 40000, (60, 0), (0, 3600), 10000], 600 + 35536),
        (WORD, [940, 1000, (60, 0), (0, 900), 800], 60 + 800),
        (WORD, [39400, 40000, (60, 0), (86400, 0), 2], 602),
        (Dial(65536, 100), [65000, 3], 3),
        (Dial(65536, 100), [65000, (0, 600), 3], 539),
        (Dial(65536, 100), [30000, 9000], 0),
        (Dial(10000), [9998, 1], 3),
        (Dial(100), [50, 0], 0),
        (Dial(None), [65535, 2], 2),
        (Dial(None), [False, True, False, True, True], 2),
    ],
)
def test_falls(dial, events, expected):
    assert total(dial, *events) == expected


@given(st.integers(0, 65535), st.lists(st.tuples(st.integers(1, 600), st.booleans()), max_size=100))
def test_a_counter_within_its_rate_is_followed_exactly(count, stretches):
    events, first = [count], count
    for seconds, is_blind in stretches:
        count += 50 * (seconds if is_blind else 1)
        events += (0, seconds) if is_blind else (1, 0), count % 65536
    assert total(Dial(65536, 3000), *events) == count - first
