"""Cron as its daemon does it: wake each minute, look at the wall clock, and compare."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)


def instant(text):
    return int(datetime.fromisoformat(text).timestamp())


def _allows(field, value, low, high):
    for item in field.split(","):
        span, _, step = item.partition("/")
        first, _, last = f"{low}-{high}".partition("-") if span == "*" else span.partition("-")
        if value in range(int(first), int(last or first) + 1, int(step or 1)):
            return True
    return False


def oracle(schedule, zone, after, until):
    """The due times in (after, until], for a schedule of numbers only. It shares no code with the product."""
    minute, hour, day, month, weekday = schedule.split()
    minutes = {value for value in range(60) if _allows(minute, value, 0, 59)}
    hours = {value for value in range(24) if _allows(hour, value, 0, 23)}

    def matches(wall):
        if wall.minute not in minutes or wall.hour not in hours or not _allows(month, wall.month, 1, 12):
            return False
        by_date = _allows(day, wall.day, 1, 31)
        by_weekday = any(_allows(weekday, n, 0, 7) for n in (wall.isoweekday(), wall.isoweekday() % 7))
        return by_date and by_weekday if "*" in (day[0], weekday[0]) else by_date or by_weekday

    zone, found, latest = ZoneInfo(zone), [], None
    for moment in range(int(after) // 60 * 60 - 4 * 3600, int(until) + 1, 60):
        wall = datetime.fromtimestamp(moment, zone).replace(tzinfo=None)
        latest = latest or wall - MINUTE
        is_due = False
        while latest < wall:
            latest += MINUTE
            is_due = is_due or matches(latest)
        if (matches(wall) if "*" in (minute[0], hour[0]) else is_due) and moment > after:
            found.append(moment)
    return found


PLANT = """
timeZone: Europe/Brussels
devices: [{name: plc, kind: standIn}]
tags:
  - {path: Press.Parts, device: plc, type: int, writable: true}
  - {path: Press.Alarm, device: plc, type: bool, writable: true}
  - {path: Press.Speed, device: plc, type: int}
  - {path: Count, type: int, initial: 7}
  - {path: Lot, type: string, initial: ""}
  - {path: Failed, type: bool, initial: false}
workflows:
  - name: Slow
    triggers: [{kind: calledByWorkflow}]
    steps: [{kind: delay, ms: 150000}]
"""
ZERO = {"kind": "write", "path": "Count", "value": 0}
ZERO_PARTS = ZERO | {"path": "Press.Parts"}
SLOW = {"kind": "workflow", "workflow": "slow"}


def script(source):
    return {"kind": "script", "script": source}


def job(schedule="* * * * *", action=ZERO, name="Zero", **fields):
    return {"name": name, "schedule": schedule, "action": action, **fields}


async def start_with(plant, *jobs, at="2027-01-04T08:00:30Z"):
    await plant.start(PLANT, at=at)
    for each in jobs:
        await plant.api("POST", "/cron/jobs", each)


async def history(plant, key="zero"):
    """Each record in short, oldest first: its outcome, its trigger and the time of day that it was for."""
    return [
        (run["outcome"], run["trigger"], run["scheduledFor"] and run["scheduledFor"][11:16])
        for run in await plant.runs(job=key)
    ]
