"""What has happened in a scenario: the facts for its expectations, and a timeline for when one fails."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

from tagwright.actors.expressions import shown
from tagwright.actors.records.shape import (
    DURATION,
    FAILED,
    ID,
    OUTCOME,
    OUTCOME_NAMES,
    OWNER,
    STARTED,
    TRAIL,
    TRIGGER,
    extra_of,
)
from tagwright.runtime.clock import Clock, rfc3339
from tagwright.runtime.store import Record

TIMELINE_LENGTH = 30
MAX_FACTS = 100_000


class Witness:
    def __init__(self, clock: Clock, zone: ZoneInfo) -> None:
        self.facts: dict[str, deque[Any]] = {
            name: deque(maxlen=MAX_FACTS)
            for name in ("writes", "messages", "requests", "published", "emails", "logs", "errors")
        }
        """Each since the last expectation of its kind."""
        self.next_id: Callable[[], int] = int
        """The plant's own, which puts notes and runs in one order even when the clock is set back."""
        self._clock = clock
        self._zone = zone
        self._closed: Counter[tuple[str, int]] = Counter()
        self._open: dict[int, Record] = {}
        self._seen: dict[int, tuple[int, bool]] = {}
        """For each open record: how much of its trail is taken, and whether its failure is."""
        self._recent: deque[Record] = deque(maxlen=TIMELINE_LENGTH)
        self._notes: deque[tuple[int, float, str, tuple[Any, ...]]] = deque(maxlen=TIMELINE_LENGTH)

    def note(self, pattern: str, *values: Any) -> None:
        """The text is put together only if it is ever shown."""
        self._notes.append((self.next_id(), self._clock.now(), pattern, values))

    def saw_write(self, path: str, value: Any) -> None:
        self.facts["writes"].append({path: value})
        self.note("    {} is written: {}", path, value)

    def saw_request(self, request: dict[str, Any]) -> None:
        for name in ("body", "payload"):
            with suppress(KeyError, TypeError, ValueError):
                request[name] = json.loads(request[name])
        self.facts["published" if "topic" in request else "requests"].append(request)
        self.note("    goes out: {}", request)

    def saw_email(self, email: dict[str, Any]) -> None:
        self.facts["emails"].append(email)
        self.note("    e-mail to {}: {}", email["to"], email["subject"])

    def saw_closed(self, records: list[Record]) -> None:
        for record in records:
            if record[OWNER].startswith("journal/"):
                self._recent.append(record)
            elif record[OWNER] != "audit/log":
                self._closed[record[OWNER], record[OUTCOME]] += 1
                self._recent.append(record)
                self._take(record, *self._seen.pop(record[ID], (0, False)))

    def saw_open(self, records: Iterable[Record]) -> None:
        self._open = {record[ID]: record for record in sorted(records, key=lambda record: record[ID])}
        for run_id, record in self._open.items():
            self._take(record, *self._seen.get(run_id, (0, False)))
            self._seen[run_id] = len(record[TRAIL]), record[OUTCOME] == FAILED

    def _take(self, record: Record, taken: int, has_failed: bool) -> None:
        for entry in record[TRAIL][taken:]:
            if entry[0] == " log":
                self.facts["logs"].append(entry[1])
            elif entry[0] in (" message", " request") and "recipients" in entry[1]:
                self.facts["messages"].append(entry[1])
        if record[OUTCOME] == FAILED and not has_failed:
            self.facts["errors"].append(extra_of(record).get("error", ""))

    def runs_of(self, owner: str) -> dict[str, int]:
        """Records since the start, by outcome."""
        counts = Counter(record[OUTCOME] for record in self._open.values() if record[OWNER] == owner)
        totals = {name: self._closed[owner, flag] + counts[flag] for flag, name in OUTCOME_NAMES.items()}
        return {name: count for name, count in totals.items() if count}

    def timeline(self) -> list[str]:
        lines = [(order, at, text.format(*map(shown, values))) for order, at, text, values in self._notes]
        lines += [(run[ID], run[STARTED], _told(run)) for run in (*self._recent, *self._open.values())]
        return [f"{rfc3339(at, self._zone)}  {text}" for _, at, text in sorted(lines)[-TIMELINE_LENGTH:]]


def _told(record: Record) -> str:
    if record[OWNER].startswith("journal/"):
        return f"  alarm {record[OWNER].partition('/')[2]} is {record[TRIGGER]}"
    extra, outcome = extra_of(record), OUTCOME_NAMES[record[OUTCOME]]
    took = f" after {record[DURATION]:g} s" if record[DURATION] else ""
    error = f": {extra['error']}" if extra.get("error") else ""
    logs = "".join(f" [log: {entry[1]}]" for entry in record[TRAIL][:20] if entry[0] == " log")
    return f"  {record[OWNER].replace('/', ' ')} ({record[TRIGGER]}) {outcome}{took}{error}{logs}"
