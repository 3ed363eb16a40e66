import json
from datetime import datetime
from itertools import islice, takewhile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from support.cron import instant, oracle
from support.fuzz import mistyped
from tagwright.actors.cron.calendar import due_times, tally
from tagwright.actors.cron.schedule import parse
from tagwright.actors.cron.words import in_words, warnings
from tagwright.runtime.errors import Refusal

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
DAY_S = 24 * 3600

CHANGES = [
    ("Europe/Brussels", "2027-03-28"),
    ("Europe/Brussels", "2027-10-31"),
    ("Australia/Lord_Howe", "2027-04-03"),  # by half an hour
    ("Australia/Lord_Howe", "2027-10-02"),
    ("America/Santiago", "2027-04-04"),  # from midnight back into the day before
    ("America/Santiago", "2027-09-05"),  # no midnight
    ("America/Havana", "2027-11-07"),  # two midnights
    ("America/Nuuk", "2027-03-28"),  # the last hour of a day is skipped
    ("America/St_Johns", "2010-11-07"),  # from 00:01 back to 23:01
    ("Pacific/Chatham", "2027-09-25"),  # at 02:45
    ("Antarctica/Troll", "2027-10-31"),  # by two hours
    ("Europe/Dublin", "2027-10-31"),  # winter time is its daylight saving
    ("Pacific/Apia", "2011-12-30"),  # a whole day is skipped
    ("Asia/Kathmandu", "2028-02-29"),
]


def upcoming(schedule, zone="UTC", after="2027-01-01T12:00:00Z", count=4):
    times = islice(due_times(parse(schedule), ZoneInfo(zone), instant(after)), count)
    return [datetime.fromtimestamp(time, ZoneInfo(zone)).isoformat() for time in times]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_known_cases(case):
    assert upcoming(case["schedule"], case["timeZone"], case["from"]) == case["times"]


def field(low, high, likely=()):
    number = st.sampled_from([*range(low, high + 1), *likely * 10])
    span = st.tuples(number, number).map(lambda ends: f"{min(ends)}-{max(ends)}")
    stepped = st.builds("{}/{}".format, st.just("*") | span, st.integers(1, high))
    return st.just("*") | st.lists(number.map(str) | span | stepped, min_size=1, max_size=3).map(",".join)


schedules = st.tuples(
    field(0, 59, (0, 30)),
    field(0, 23, (0, 1, 2, 3, 23)),
    st.just("*") | field(1, 31),
    st.just("*") | field(1, 12),
    st.just("*") | field(0, 7),
).map(" ".join)


def agrees(text, zone, after, until):
    expected = oracle(text, zone, after, until)
    schedule, zone = parse(text), ZoneInfo(zone)
    assert list(takewhile(until.__ge__, due_times(schedule, zone, after))) == expected
    assert tally(schedule, zone, after, until) == (
        (expected[0], expected[-1], len(expected)) if expected else None
    )


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@settings(max_examples=15)
@given(text=schedules, shift_s=st.integers(-DAY_S, DAY_S))
def test_it_agrees_with_a_daemon_that_wakes_each_minute(zone, day, text, shift_s):
    try:
        parse(text)
    except Refusal as refusal:
        assume("never comes" not in str(refusal))
    after = instant(f"{day}T00:00:00Z") + shift_s
    agrees(text, zone, after, after + 2 * DAY_S)


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize("text", ["* * * * *", "0-59 0-23 * * *", "0,30 23 * * 6", "0 0,23 * * *"])
def test_busy_schedules_from_each_hour_around_a_change(zone, day, text):
    start = instant(f"{day}T00:00:00Z") - DAY_S
    agrees(text, zone, start, start + 3 * DAY_S)
    expected = oracle(text, zone, start, start + 9 * DAY_S)
    for after in range(start, start + 2 * DAY_S, 1800):
        assert next(due_times(parse(text), ZoneInfo(zone), after)) == next(filter(after.__lt__, expected))


@pytest.mark.parametrize(
    ("typed", "same_as"),
    [
        ("@daily", "0 0 * * *"),
        (" @WEEKLY\n", "0 0 * * 0"),
        ("@annually", "0 0 1 1 *"),
        ("0\t6\u00a0 * * MON-Fri", "0 6 * * 1-5"),
        ("00 06 01 January,sept *", "0 6 1 1,9 *"),
        ("0 22-2 * * *", "0 0,1,2,22,23 * * *"),
        ("0 0 * * fri-mon", "0 0 * * 0,1,5,6"),
        ("0 0 * * sat-sun", "0 0 * * 0,6"),
        ("0 0 * * sun-sun", "0 0 * * 0"),
        ("0 0 * * 0-7", "0 0 * * *"),
        ("0 0 * * 2-7/2", "0 0 * * 2,4,6"),
        ("0 0 * jan-jan/2 *", "0 0 * 1 *"),
        ("10/20 * * * *", "10,30,50 * * * *"),
    ],
)
def test_spellings(typed, same_as):
    assert upcoming(typed, count=40) == upcoming(same_as, count=40)


def test_a_rare_day_is_found():
    assert upcoming("0 0 29 2 */7", count=3) == [
        f"{year}-02-29T00:00:00+00:00" for year in (2032, 2060, 2088)
    ]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "five fields"),
        ("0 0 * *", "this has 4"),
        ("0 0 0 * * *", "no field for seconds"),
        ("60 * * * *", 'the minute must be 0 to 59, not "60"'),
        ("0 24 * * *", 'the hour must be 0 to 23, not "24"'),
        ("0 0 0 * *", "the day of the month must be 1 to 31"),
        ("0 0 L * *", "the day of the month must be 1 to 31"),
        ("0 0 * mon *", 'the month must be 1 to 12, or jan to dec, not "mon"'),
        ("0 0 * * 8", "the day of the week must be 0 to 7"),
        ("0 0 * * 1#2", 'the day of the week "1#2" cannot be read'),
        ("0 0 ? * *", "cannot be read"),
        ("1,,2 * * * *", "cannot be read"),
        ("\u0663 * * * *", "cannot be read"),
        ("r * * * *", "the minute must be"),
        ("*/0 * * * *", "a step of 0"),
        ("0 0 30 2 *", "never comes: there is no day 30 in February"),
        ("0 0 31 apr,jun */2", "never comes: there is no day 31 in April or June"),
        ("@reboot", "startup trigger"),
        ("@dayly", "@daily"),
        ("0," * 600 + "0 * * * *", "1,000 characters"),
    ],
)
def test_refusals_name_the_cause(typed, cause):
    with pytest.raises(Refusal) as refused:
        parse(typed)
    assert cause in str(refused.value)


@given(
    st.lists(st.text("0123456789*/-,jan", min_size=1, max_size=5) | field(1, 7), min_size=5, max_size=5).map(
        " ".join
    )
    | mistyped(
        "*/15 22-6/2 29 feb-Apr fri-mon", "59-0 5/3 31-1/7 12-1/5 7-1/2", "0,5 1 */31 */12 */7", "@daily"
    )
)
def test_any_text_is_refused_or_can_be_planned_and_described(text):
    try:
        schedule = parse(text)
    except Refusal:
        return
    assert next(due_times(schedule, ZoneInfo("UTC"), 0)) > 0
    assert all([in_words(schedule), *warnings(schedule)])


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("* * * * *", "Every minute"),
        ("*/30 * * * *", "Every 30 minutes"),
        ("*/45 * * * *", "At 0 and 45 minutes past the hour"),
        ("*/90 * * * *", "Every hour"),
        ("0 */4 * * *", "Every 4 hours"),
        ("*/15 2 * * *", "Every 15 minutes, between 02:00 and 02:59"),
        ("0 6,14,22 * * mon-fri", "At 06:00, 14:00 and 22:00, Monday through Friday"),
        ("0 23-1 * * *", "At 00:00, 01:00 and 23:00"),
        ("0 0 13 * 5", "At 00:00, on day 13 of the month, or on Friday"),
        ("0 0 1-31 * 5", "At 00:00"),
        ("0 16 */15 * sat", "At 16:00, on day 1, 16, and 31 of the month, if that is a Saturday"),
    ],
)
def test_words_say_what_will_happen(typed, words):
    assert in_words(parse(typed)) == words


def test_warnings():
    assert not list(warnings(parse("*/5 6-22 * * mon-fri")))
    assert "either" in next(warnings(parse("0 0 1-7 * mon")))
    assert "match both" in next(warnings(parse("0 16 */2 * sat")))
    assert "starts again each hour" in next(warnings(parse("*/45 * * * *")))
