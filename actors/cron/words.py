"""A schedule in words, and what about it may surprise its author."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from tagwright.actors.cron.schedule import COLUMNS, DAY, HOUR, MINUTE, MONTH, WEEKDAY, Column, Schedule

MAX_TIMES_LISTED = 12


@lru_cache(maxsize=4096)
def in_words(schedule: Schedule) -> str:
    """It is made from the values and not from the text, since `*/45` is not "every 45 minutes"."""
    days, weekdays = _spelled(DAY, schedule.days), _spelled(WEEKDAY, schedule.weekdays)
    if schedule.either_day and "*" in (days, weekdays):
        days = weekdays = "*"
    times, months = _times(schedule.minutes, schedule.hours), _spelled(MONTH, schedule.months)
    if schedule.either_day or "*" in (days, weekdays):
        return _described(f"{times} {days} {months} {weekdays}")
    names = " or ".join(WEEKDAY.names[weekday].title() for weekday in schedule.weekdays)
    return f"{_described(f'{times} {days} {months} *')}, if that is a {names}"


def warnings(schedule: Schedule) -> Iterator[str]:
    if schedule.either_day:
        yield "Both day fields are set, so a day that matches either of them is enough."
    elif len(schedule.days) < len(DAY.values) and len(schedule.weekdays) < len(WEEKDAY.values):
        yield "Both day fields are set and one starts with *, so a day must match both."
    for column, field, cycle in zip(COLUMNS, schedule.fields, ("hour", "day", "month", "year"), strict=False):
        step = field.removeprefix("*/")
        if step != field and step.isdigit() and len(column.values) % int(step):
            yield f"{field} starts again each {cycle}, so the times are not always that far apart."


def _times(minutes: Sequence[int], hours: Sequence[int]) -> str:
    if len(minutes) == 1 and len(hours) <= MAX_TIMES_LISTED and (len(hours) <= 3 or not _step(HOUR, hours)):
        return f"{minutes[0]} {','.join(map(str, hours))}"
    # An hour alone would be put as "at 02:00", where "between 02:00 and 02:59" is meant.
    spans = ",".join(f"{run[0]}-{run[-1]}" for run in _runs(hours))
    return f"{_step(MINUTE, minutes) or _spelled(MINUTE, minutes)} {_step(HOUR, hours) or spans}"


def _step(column: Column, values: Sequence[int]) -> str | None:
    """The field as `*/5`, if its values really are that far apart all the way round."""
    step, rest = divmod(len(column.values), len(values))
    if rest or len(values) == 1 or tuple(values) != tuple(column.values[::step]):
        return None
    return "*" if step == 1 else f"*/{step}"


def _spelled(column: Column, values: Sequence[int]) -> str:
    if len(values) == len(column.values):
        return "*"
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(run) for run in _runs(values))


def _runs(values: Sequence[int]) -> Iterator[list[str]]:
    for _, pairs in groupby(enumerate(values), lambda pair: pair[1] - pair[0]):
        yield [str(value) for _, value in pairs]


def _described(expression: str) -> str:
    from cron_descriptor import Options, get_description  # type: ignore[import-untyped]

    return str(get_description(expression, Options(use_24hour_time_format=True, locale_code="en_US")))
