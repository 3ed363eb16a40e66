from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from support.cron import instant
from tagwright.actors.cron.ledger import MAX_STRETCHES, Ledger
from tagwright.actors.cron.schedule import parse

UTC = ZoneInfo("UTC")
NOW = instant("2027-01-04T08:00:00Z")
HOUR, DAY = 3600, 86400


def ledger_of(schedule, now=NOW, row=None):
    return Ledger(parse(schedule), UTC, now, row)


def live(ledger, until):
    """Come to each time on the dot. Gives those that were taken."""
    taken = []
    while (due := ledger.next_due()) <= until:
        assert ledger.reckon(due) == (None, due)
        taken.append(due)
    return taken


def test_a_time_is_taken_up_to_a_minute_late_and_never_early():
    assert ledger_of("0 9 * * *").reckon(NOW + HOUR - 0.001) == (None, None)
    assert ledger_of("0 9 * * *").reckon(NOW + HOUR + 60) == (None, NOW + HOUR)
    assert ledger_of("0 9 * * *").reckon(NOW + HOUR + 60.001) == ((NOW + HOUR, NOW + HOUR, 1), None)
    assert ledger_of("* * * * *").reckon(NOW + 120) == ((NOW + 60, NOW + 60, 1), NOW + 120)


def test_after_a_correction_only_recent_claims_hold_it_up():
    ledger = ledger_of("0 * * * *")
    live(ledger, NOW + 10 * DAY)
    ledger.reckon(NOW + 5 * DAY + 1)
    hours = [(due - NOW) // HOUR for due in live(ledger, NOW + 5 * DAY + 3 * HOUR)]
    assert hours == [121, 122, 123]


def test_a_run_under_a_clock_that_was_far_ahead_does_not_push_out_todays():
    ledger = ledger_of("0 9 * * *")
    assert live(ledger, NOW + HOUR) == [NOW + HOUR]
    assert ledger.reckon(NOW + 365 * DAY + HOUR).due == NOW + 365 * DAY + HOUR
    ledger.reckon(NOW)
    assert ledger.next_due() == NOW + DAY + HOUR


def test_downtime_still_counts_after_a_clock_that_was_far_ahead_and_a_boot_in_1970():
    ledger = ledger_of("0 9 * * *", NOW + 1000 * DAY)
    ledger.reckon(NOW)
    live(ledger, NOW + HOUR)
    ledger = ledger_of("0 9 * * *", 20, ledger.row)
    assert ledger.reckon(NOW + 3 * DAY).missed == (NOW + DAY + HOUR, NOW + 2 * DAY + HOUR, 2)


def test_a_boot_with_last_months_date_misses_only_what_came_after_the_power_cut():
    ledger = ledger_of("0 9 * * *", NOW - 60 * DAY)
    live(ledger, NOW + HOUR)
    ledger = ledger_of("0 9 * * *", NOW - 30 * DAY, ledger.row)
    assert ledger.reckon(NOW + 2 * DAY).missed == (NOW + DAY + HOUR, NOW + DAY + HOUR, 1)


def test_resuming_in_1970_does_not_count_the_pause():
    ledger = ledger_of("0 9 * * *")
    ledger.pause()
    assert ledger_of("0 9 * * *", 20, ledger.row).reckon(NOW + 5 * DAY) == (None, None)


moves = st.tuples(
    st.sampled_from(["live", "step", "restart"]), st.integers(-10 * HOUR, 10 * HOUR) | st.integers(-200, 200)
)


@given(st.sampled_from(["*/10 * * * *", "0 * * * *", "7 9,10 * * *"]), st.lists(moves, max_size=8))
def test_no_time_is_taken_twice_or_missed_after_it_was_taken(schedule, moves):
    now, ledger, taken = NOW, ledger_of(schedule), []
    for move, by_s in moves:
        now += abs(by_s) // 2 if move == "live" else by_s
        if move == "live":
            taken += live(ledger, now)
            continue
        if move == "restart":
            ledger = ledger_of(schedule, now, ledger.row)
        missed, due = ledger.reckon(now, max(0, -by_s), was_down=move == "restart")
        assert missed is None or not {missed.first, missed.last} & set(taken)
        assert due is None or 0 <= now - due <= 60
        taken += [due] if due else []
        assert ledger.next_due() > now
    assert len(taken) == len(set(taken))


def test_its_row_stays_small():
    ledger = ledger_of("* * * * *")
    live(ledger, NOW + 5 * DAY)
    assert len(ledger.row[-1]) == 1
    for minute in range(1, 200):
        ledger = ledger_of("* * * * *", NOW + 5 * DAY + minute * 60, ledger.row)
        ledger.reckon(NOW + 5 * DAY + minute * 60)
    assert len(ledger.row[-1]) == MAX_STRETCHES
