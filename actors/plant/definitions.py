"""The running plant's definitions, and changing them. A file owns what it defines; the store, the rest."""

import asyncio
import logging
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from tagwright.actors.causes import Cause
from tagwright.actors.plant.assembly import (
    Assembly,
    Stored,
    as_given,
    stored_definitions,
    stored_pauses,
    with_enabled,
)
from tagwright.actors.plant.known import Known
from tagwright.actors.plant.plant import Plant
from tagwright.actors.plant.problems import Invalid, Problem
from tagwright.actors.plant.saving import save
from tagwright.actors.plant.section import Entry
from tagwright.actors.plant.sections import SECTIONS
from tagwright.actors.suggestions import nearest
from tagwright.runtime.errors import Conflict, NotFound
from tagwright.runtime.messages import freeze, thaw
from tagwright.runtime.secrets import unstarred
from tagwright.runtime.store import Table

log = logging.getLogger(__name__)

COMMON_STATUS_FIELDS = frozenset({"source", "problem"})


class Definitions:
    def __init__(self, plant: Plant, entries: dict[str, dict[str, Entry]]) -> None:
        self.entries = entries
        self._plant = plant
        self._paused = stored_pauses(plant.store)
        self.lock = asyncio.Lock()
        """Held from checking a change until it is applied."""

    def start(self) -> None:
        """Add what the store holds to what the files gave, and start it all."""
        assembly = Assembly(self.entries, Stored.of(self._plant.store), self._plant.settings)
        self._plant.specs.update(assembly.specs)
        self.take_notes_of(assembly)
        for name, section in SECTIONS.items():
            for key, spec in assembly.specs[name].items():
                section.apply(self._plant, key, spec)

    def take_notes_of(self, assembly: Assembly) -> None:
        for warning in assembly.warnings:
            log.warning("%s", warning)
        for row in assembly.spent_pauses:
            self._paused.delete(row)

    def _stored(self, name: str) -> Table:
        return stored_definitions(self._plant.store, name)

    def entry(self, name: str, key: str) -> Entry:
        if key not in self.entries[name]:
            raise NotFound(f'there is no {SECTIONS[name].noun} "{key}"{nearest(key, self.entries[name])}')
        return self.entries[name][key]

    def view(self, name: str, key: str) -> dict[str, Any]:
        """A definition and how it is doing, as JSON data."""
        entry = self.entry(name, key)
        source = {"source": str(entry.origin or "api")}
        if entry.spec is None:
            return {**_without_secrets(self._stored(name).get(key)), **source, "problem": entry.problem}
        return {**entry.spec.model_dump(mode="json"), **source, **SECTIONS[name].status(self._plant, key)}

    def check(self, name: str, data: Any, specs: Mapping[str, Mapping[str, Any]] | None = None) -> Entry:
        """Validate against the running plant, and change nothing."""
        known = Known(specs or self._plant.specs, has_smtp=self._plant.settings.smtp is not None)
        return SECTIONS[name].check(self._definition_in(name, data), known)

    def _definition_in(self, name: str, data: Any) -> Any:
        ignored = SECTIONS[name].status_fields | COMMON_STATUS_FIELDS
        return {key: data[key] for key in data if key not in ignored} if isinstance(data, dict) else data

    async def create(self, name: str, data: Any, cause: Cause) -> str:
        async with self.lock:
            section, entry = SECTIONS[name], self.check(name, data)
            key: str = getattr(entry.spec, section.key_field)
            if (existing := self.entries[name].get(key)) is not None:
                where = f" at {existing.origin}" if existing.origin else ""
                raise Conflict(f'the {section.noun} "{key}" already exists{where}')
            await self._save(name, key, entry, data, cause, "create")
            return key

    async def replace(self, name: str, key: str, data: Any, cause: Cause) -> None:
        async with self.lock:
            section = SECTIONS[name]
            self._check_editable(name, key)
            if isinstance(data, dict):
                data = {section.key_field: key} | data
            if (before := self.entry(name, key).spec) is not None:
                data = unstarred(data, as_given(before))
            entry = self.check(name, data)
            if getattr(entry.spec, section.key_field) != key:
                raise Invalid([Problem(f'cannot be changed from "{key}"', section.key_field)])
            self._check_users(name, key, entry.spec)
            await self._save(name, key, entry, data, cause, "change")

    async def delete(self, name: str, key: str, cause: Cause) -> None:
        async with self.lock:
            self._check_editable(name, key)
            for user, user_key, _ in self._users(name, key):
                raise Conflict(f'the {SECTIONS[user].noun} "{user_key}" uses "{key}"')
            await save(
                self._plant, self._stored(name), key, None, cause, f"{SECTIONS[name].noun}.delete", key
            )
            self.apply(name, key, None)

    async def set_enabled(self, name: str, key: str, enabled: bool, cause: Cause) -> None:
        """Pause or resume, which is allowed for what a file owns too."""
        async with self.lock:
            entry, verb = self.entry(name, key), "resume" if enabled else "pause"
            if entry.spec is not None and entry.spec.enabled == enabled:
                return
            if entry.origin is None:
                data = thaw(self._stored(name).get(key)) | {"enabled": enabled}
                await self._save(name, key, self.check(name, data), data, cause, verb)
            else:
                changed = with_enabled(name, entry, enabled, self._plant.specs)
                action = f"{SECTIONS[name].noun}.{verb}"
                await save(self._plant, self._paused, f"{name}/{key}", enabled, cause, action, key)
                self.apply(name, key, changed)

    def _check_editable(self, name: str, key: str) -> None:
        if (origin := self.entry(name, key).origin) is not None:
            raise Conflict(
                f'the {SECTIONS[name].noun} "{key}" belongs to the plant file: change it at {origin}'
            )

    def _users(self, name: str, key: str) -> Iterator[tuple[str, str, Entry]]:
        for user, entries in self.entries.items():
            yield from (
                (user, user_key, entry) for user_key, entry in entries.items() if (name, key) in entry.uses
            )

    def _check_users(self, name: str, key: str, spec: Any) -> None:
        specs = self._plant.specs | {name: ChainMap({key: spec}, self._plant.specs[name])}
        for user, user_key, entry in self._users(name, key):
            try:
                self.check(user, as_given(entry.spec), specs)
            except Invalid as error:
                raise Conflict(f'the {SECTIONS[user].noun} "{user_key}" would break: {error}') from None

    async def _save(self, name: str, key: str, entry: Entry, data: Any, cause: Cause, verb: str) -> None:
        section = SECTIONS[name]
        stored = freeze(self._definition_in(name, data) | {section.key_field: key})
        await save(self._plant, self._stored(name), key, stored, cause, f"{section.noun}.{verb}", key)
        self.apply(name, key, entry)

    def apply(self, name: str, key: str, entry: Entry | None) -> None:
        """Make the running plant follow a definition that is checked, or its removal."""
        if entry is None:
            del self.entries[name][key]
        else:
            self.entries[name][key] = entry
        specs = self._plant.specs[name]
        if entry is not None and entry.spec is not None:
            specs[key] = entry.spec
            SECTIONS[name].apply(self._plant, key, entry.spec)
        elif specs.pop(key, None) is not None:
            SECTIONS[name].apply(self._plant, key, None)
        elif entry is None and (forget := SECTIONS[name].forget) is not None:
            forget(self._plant, key)


def _without_secrets(data: Any) -> dict[str, Any]:
    """With no model to say which fields are secret, a device's definition is shown by name only."""
    return {key: data[key] for key in ("name", "kind")} if "kind" in data else dict(data)
