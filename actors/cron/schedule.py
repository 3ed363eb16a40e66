"""Reading a cron expression, with Unix cron's meaning. It knows nothing of time zones."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from tagwright.runtime.errors import Refusal
from tagwright.runtime.model import checked

MAX_LENGTH = 1000
SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ITEM = re.compile(r"(?:\*|(?P<first>[a-z0-9]+)(?:-(?P<last>[a-z0-9]+))?)(?:/(?P<step>[0-9]+))?")


class Column(NamedTuple):
    name: str
    values: range
    names: tuple[str, ...] = ()


_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"
MINUTE, HOUR, DAY, MONTH, WEEKDAY = COLUMNS = (
    Column("minute", range(60)),
    Column("hour", range(24)),
    Column("day of the month", range(1, 32)),
    Column("month", range(1, 13), tuple(_MONTHS.split())),
    Column("day of the week", range(7), tuple(_WEEKDAYS.split())),
)


@dataclass(frozen=True, eq=False, slots=True)
class Schedule:
    fields: tuple[str, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]
    """0 is Sunday."""
    times_s: tuple[int, ...]
    """The times of day, in order, as seconds after midnight."""
    is_wildcard: bool
    """Whether it follows the wall clock through a change of daylight saving."""
    either_day: bool
    """Whether one of the two day fields is enough."""

    def falls_on(self, day: date) -> bool:
        if day.month not in self.months:
            return False
        by_date, by_weekday = day.day in self.days, day.toordinal() % 7 in self.weekdays
        return by_date or by_weekday if self.either_day else by_date and by_weekday


@lru_cache(maxsize=4096)
def parse(text: str) -> Schedule:
    """Raises a `Refusal` for what is no schedule, and for one that never comes."""
    fields = _fields_of(text)
    minutes, hours, days, months, weekdays = map(_values, COLUMNS, fields)
    starred = [field.startswith("*") for field in fields]
    either_day = not (starred[2] or starred[4])
    # Every date that exists falls on each day of the week sooner or later.
    if not either_day and days[0] > max(_LONGEST_MONTHS[month - 1] for month in months):
        names = " or ".join(MONTH.names[month - 1].title() for month in months)
        raise Refusal(f"this never comes: there is no day {days[0]} in {names}")
    times_s, is_wildcard = _times_of_day(hours, minutes), starred[0] or starred[1]
    return Schedule(fields, minutes, hours, days, months, weekdays, times_s, is_wildcard, either_day)


def _fields_of(text: str) -> tuple[str, ...]:
    if len(text) > MAX_LENGTH:
        raise Refusal(f"a schedule may have {MAX_LENGTH:,} characters")
    text = text.strip().lower()
    if text == "@reboot":
        raise Refusal("@reboot is no time: use a workflow with a startup trigger")
    if text.startswith("@") and text not in SHORTHANDS:
        raise Refusal(f'there is no "{text[:60]}"; the shorthands are {", ".join(SHORTHANDS)}')
    fields = tuple(SHORTHANDS.get(text, text).split())
    if len(fields) != len(COLUMNS):
        names = ", ".join(column.name for column in COLUMNS)
        hint = "; there is no field for seconds or years, and a list has no spaces" * (len(fields) > 5)
        raise Refusal(f"a schedule has five fields ({names}), and this has {len(fields)}{hint}")
    return fields


@lru_cache(maxsize=256)
def _times_of_day(hours: tuple[int, ...], minutes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(hour * 3600 + minute * 60 for hour in hours for minute in minutes)


@lru_cache(maxsize=1024)
def _values(column: Column, field: str) -> tuple[int, ...]:
    from croniter import croniter

    fields, index = ["*"] * len(COLUMNS), COLUMNS.index(column)
    fields[index] = ",".join(_for_croniter(column, item) for item in field.split(","))
    values = croniter.expand(" ".join(fields))[0][index]
    return tuple(column.values if "*" in values else sorted(map(int, values)))


def _for_croniter(column: Column, item: str) -> str:
    """One item of a list, checked, and spelled so that croniter reads it as cron does."""
    if (found := _ITEM.fullmatch(item)) is None:
        raise Refusal(
            f'the {column.name} "{item[:60]}" cannot be read: write *, 5, 1-5, */2 or a list such as 1,3'
        )
    if (step := int(found["step"] or 1)) == 0:
        raise Refusal(f'the {column.name} "{item[:60]}" has a step of 0')
    if found["first"] is None:
        return f"*/{step}"
    first = _number(column, found["first"])
    last = _number(column, found["last"]) if found["last"] else None
    if last is None:
        last = max(first, 7 if column is WEEKDAY else column.values[-1]) if found["step"] else first
    # croniter takes a range of one for the whole field, and makes the 7 of a range 0 before it steps.
    if first == last or (column is WEEKDAY and first < last):
        return ",".join(map(str, range(first, last + 1, step)))
    return "0" if column is WEEKDAY and (first, last) == (7, 0) else f"{first}-{last}/{step}"


def _number(column: Column, word: str) -> int:
    low, high = column.values[0], 7 if column is WEEKDAY else column.values[-1]
    if word.isdigit() and low <= int(word) <= high:
        return int(word)
    for number, name in enumerate(column.names, low):
        if len(word) >= 3 and name.startswith(word):
            return number
    names = f", or {column.names[0][:3]} to {column.names[-1][:3]}" if column.names else ""
    raise Refusal(f'the {column.name} must be {low} to {high}{names}, not "{word[:60]}"')


def _is_schedule(text: str) -> str:
    checked(parse, text)
    return text


CronText = Annotated[str, AfterValidator(_is_schedule)]
