"""What has changed in the plant since a reader last looked.

Readers look, and nothing is sent to them. So the plant does no work for a reader, nothing queues up for a
slow one, and of several changes between two looks only the last is seen.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from time import monotonic
from typing import Any

from tagwright.actors.alarm.actor import Alarms
from tagwright.actors.alarm.state import AlarmState
from tagwright.actors.causes import RUNNERS
from tagwright.actors.plant.plant import Plant
from tagwright.actors.records.shape import OWNER
from tagwright.runtime.clock import rfc3339

LOOK_AT_RUNS_EVERY_S = 0.5
MAX_OWNERS_NAMED = 200
NOTICES_KEPT = 8

Event = tuple[str, dict[str, Any]]


def status_of(plant: Plant) -> str:
    return "stopping" if plant.stopping else "degraded" if plant.store.problem else "ok"


class RunNotices:
    """Whose records have changed. Finding out means going through all owners, so readers share it."""

    def __init__(self, plant: Plant) -> None:
        self._store = plant.store
        self._newest: dict[str, Any] = {}
        self._notices: deque[list[str]] = deque(maxlen=NOTICES_KEPT)
        self._count = 0
        self._looked_at = 0.0

    def begin(self) -> int:
        """The position of a new reader."""
        self._look()
        return self._count

    def since(self, position: int) -> tuple[int, set[str], bool]:
        """The next position, the owners, and whether notices were missed."""
        if monotonic() - self._looked_at >= LOOK_AT_RUNS_EVERY_S:
            self._look()
        new = self._count - position
        owners = {owner for notice in list(self._notices)[::-1][:new] for owner in notice}
        return self._count, owners, new > NOTICES_KEPT

    def _look(self) -> None:
        history, before = self._store.history, self._newest
        history.seal()
        newest: dict[str, Any] = {owner: pages[-1].records[-1] for owner, pages in history.pages.items()}
        for _, record in self._store.tables["open runs"].items():
            newest[record[OWNER]] = (newest.get(record[OWNER]), record)
        self._newest, self._looked_at = newest, monotonic()
        changed = [owner for owner, record in newest.items() if record != before.get(owner)]
        # Pages that have gone to the disk may have taken a new record with them.
        changed += before.keys() - newest.keys()
        # One more than is named, to tell that there are more.
        if notice := list(
            islice((each for each in changed if each.startswith(RUNNERS)), MAX_OWNERS_NAMED + 1)
        ):
            self._notices.append(notice)
            self._count += 1


class Changes:
    """One reader's view. Its first look gives the present state of its tags, the devices and the health."""

    def __init__(self, plant: Plant, tag_paths: Iterable[str]) -> None:
        self._plant = plant
        self._samples: dict[str, Any] = dict.fromkeys(tag_paths, ())
        self._devices: dict[str, Any] = {}
        self._health: dict[str, Any] = {}
        self._alarms: dict[str, Any] = {}
        self._alarm_changes = 0
        self._runs = plant.service(RunNotices)
        self._run_position = self._runs.begin()

    def look(self) -> Iterator[Event]:
        plant = self._plant
        if (health := {"status": status_of(plant), "problem": plant.store.problem}) != self._health:
            self._health = health
            yield "health", health
        yield from self._device_events()
        yield from self._tag_events()
        yield from self._alarm_events()
        self._run_position, owners, missed = self._runs.since(self._run_position)
        if owners:
            more = missed or len(owners) > MAX_OWNERS_NAMED
            yield "run", {"owners": sorted(owners)[:MAX_OWNERS_NAMED], "more": more}

    def _device_events(self) -> list[Event]:
        before = self._devices
        self._devices = {name: device.describe() for name, device in self._plant.devices.items()}
        changes = {
            name: now for name, now in self._devices.items() if _state(now) != _state(before.get(name))
        }
        changes |= dict.fromkeys(before.keys() - self._devices.keys(), _REMOVED_DEVICE)
        return [("device", {"name": name, **state}) for name, state in changes.items()]

    def _alarm_events(self) -> list[Event]:
        alarms, before = self._plant.service(Alarms), self._alarms
        if alarms.changes == self._alarm_changes:
            return []
        self._alarm_changes = alarms.changes
        self._alarms = {key: each.state for key, each in alarms.actors.items() if each.state.needs_attention}
        changed = (key for key in before | self._alarms if before.get(key) != self._alarms.get(key))
        states = {key: self._alarms.get(key, AlarmState()) for key in changed}
        return [
            ("alarm", {"id": key, "active": state.active, "acknowledged": state.acknowledged})
            for key, state in states.items()
        ]

    def _tag_events(self) -> Iterator[Event]:
        tags = self._plant.tags
        for path, seen in self._samples.items():
            sample = tags[path].sample if path in tags else _NO_TAG
            if sample != seen:
                self._samples[path] = value, quality, at, _, reason = sample
                fields = {"path": path, "value": value, "quality": quality, "reason": reason}
                yield "tag", fields | {"timestamp": at and rfc3339(at)}


def _state(device: dict[str, Any] | None) -> Any:
    return device and (device["online"], device["reason"], device["since"])


_NO_TAG = (None, "bad", None, None, "there is no such tag")
_REMOVED_DEVICE = {"online": False, "reason": "it was removed", "since": None}
